"""Requests to stop: Ctrl-C, a closed terminal, SLURM's warning before the time limit, and its preemption."""

import signal
from collections.abc import Callable, Iterator
from contextlib import contextmanager

_received: list[int] = []
_deferring = False


class Stopped(BaseException):
    """Not an error: the work can be taken up again."""

    def __init__(self, number: int) -> None:
        self.signal = signal.Signals(number)


def stop_on_signals() -> None:
    """From now on the first such signal raises Stopped. Later ones are ignored, so that the clean-up can finish."""
    _received.clear()
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGUSR2, signal.SIGHUP):
        if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:  # nohup
            signal.signal(number, _handle)


def _handle(number: int, _frame: object) -> None:
    _received.append(number)
    if len(_received) == 1 and not _deferring:
        raise Stopped(number)


@contextmanager
def deferring_signals() -> Iterator[Callable[[], bool]]:
    """Holds Stopped back until the block ends. Yields a function that tells whether a signal has come."""
    global _deferring
    _deferring, before = True, len(_received)
    try:
        yield lambda: len(_received) > before
    finally:
        _deferring = False
    if len(_received) > before:
        raise Stopped(_received[before])
