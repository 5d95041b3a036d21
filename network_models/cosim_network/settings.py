"""The base of every section of a scenario file."""

from pydantic import BaseModel, ConfigDict


class Settings(BaseModel):
    """Validated, immutable settings. A field's docstring is its entry in `cosim init` and the manual."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, use_attribute_docstrings=True)
