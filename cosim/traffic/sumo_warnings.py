"""SUMO's warnings about a user's files: picked from its output in its own process, and shown in ours."""

import os
import re
import warnings

from cosim.errors import CosimWarning

MOST_KINDS = 10
# These come from how the vehicles drive or are steered, not from the files. Teleports are counted in the frames.
_OF_DRIVING = re.compile(
    r"[Tt]eleport|emergency (braking|stop)|collision|is jammed|route replacement|total messages of type"
)
_first_of_kind: dict[tuple[str, str], str] = {}


def _kind(warning: str) -> str:
    return re.sub(r"'.*'|[\d.:]+", "", warning)


class Listener:
    """Reads what SUMO writes to this process's standard error, which must be a file."""

    def __init__(self) -> None:
        self._position = 0
        self._kinds: set[str] = set()

    def news(self) -> list[str]:
        """The first warning of each kind since the last call."""
        found: list[str] = []
        if len(self._kinds) < MOST_KINDS and (unread := os.fstat(2).st_size - self._position):
            output = os.pread(2, unread, self._position)
            self._position += len(output)
            for warning in re.findall(r"Warning: (.*)", output.decode(errors="replace")):
                is_new = _kind(warning) not in self._kinds and len(self._kinds) < MOST_KINDS
                if is_new and not _OF_DRIVING.search(warning):
                    self._kinds.add(_kind(warning))
                    found.append(warning)
        return found


def show(warning: str, scenario: str, fingerprint: str) -> None:
    """Warn in the same words whichever vehicle it names this time, so that many seeds show it only once."""
    text = _first_of_kind.setdefault((fingerprint, _kind(warning)), warning)
    warnings.warn(f"SUMO says of {scenario}: {text}", CosimWarning, stacklevel=1)
