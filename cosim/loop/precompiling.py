"""Shortening the first run: a second process compiles the event loop, while this one compiles the rest."""

import atexit
import sys
from functools import cache
from subprocess import DEVNULL, Popen
from threading import Thread
from typing import cast

from cosim_network.compiling import Compiled
from cosim_network.kernel.loop import advance
from cosim_network.memory import signature_of

_EVENT_LOOP = cast(Compiled, advance)


@cache
def compile_ahead() -> None:
    """Start that process if there is work and a core for it. Should it fail, the loop is compiled when it is needed."""
    if _EVENT_LOOP.is_cached:
        return
    from loky import cpu_count

    if cpu_count() > 1:
        process = Popen([sys.executable, "-P", "-m", __name__], stdin=DEVNULL, stdout=DEVNULL, stderr=DEVNULL)
        Thread(target=process.wait, daemon=True).start()
        atexit.register(process.kill)


if __name__ == "__main__":
    _EVENT_LOOP.compile(signature_of(advance).args)
