"""Stopping cleanly: when Ctrl-C takes effect, and the other signals that count as Ctrl-C."""

import math
import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

ECHO_S = 1.0
"""`timeout`, a batch system or a closing terminal may send its one request several times within this."""

_held_back: list[int] | None = None


@contextmanager
def ending_cleanly() -> Iterator[None]:
    """Let SIGTERM and SIGHUP raise `KeyboardInterrupt`, unless the program handles or, under nohup, ignores them."""
    asked_s = -math.inf

    def interrupt(number: int, frame: object) -> None:
        nonlocal asked_s
        if time.monotonic() - asked_s > ECHO_S:
            asked_s = time.monotonic()
            _interrupt(number, frame)

    endings = (signal.SIGTERM, signal.SIGHUP) if threading.current_thread() is threading.main_thread() else ()
    fatal = [number for number in endings if signal.getsignal(number) == signal.SIG_DFL]
    try:
        for number in fatal:
            signal.signal(number, interrupt)
        yield
    finally:
        for number in fatal:
            if signal.getsignal(number) is interrupt:
                signal.signal(number, signal.SIG_DFL)


@contextmanager
def uninterrupted() -> Iterator[None]:
    """Hold back Ctrl-C until the block has ended, unless it is pressed twice.

    Steps run under this: Numba does not survive an interrupt that arrives as it hands back its results.
    """
    global _held_back
    if threading.current_thread() is not threading.main_thread() or _held_back is not None:
        yield
        return
    received: list[int] = []
    handler = signal.getsignal(signal.SIGINT)
    try:
        _held_back = received
        signal.signal(signal.SIGINT, _interrupt)
        yield
    finally:
        try:
            signal.signal(signal.SIGINT, handler)
        finally:
            _held_back = None
        if signal.SIGINT in received:
            signal.raise_signal(signal.SIGINT)
        elif received:  # not by way of SIGINT, which a script's background jobs ignore
            raise KeyboardInterrupt


def _interrupt(number: int, _: object) -> None:
    if _held_back is None or _held_back:
        raise KeyboardInterrupt
    _held_back.append(number)
