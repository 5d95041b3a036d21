"""The type of a look that is passed on to Matplotlib."""

from typing import Any

Style = dict[str, Any]
"""Keyword arguments, each of which Matplotlib checks itself."""
