"""The signals that stop a command which runs until told to, or have it read its settings again."""

import os
import signal
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass


@dataclass
class Asked:
    """Plain flags, since a signal handler may not take a lock."""

    stop: bool = False
    reload: bool = False

    def take_reload(self) -> bool:
        if was_asked := self.reload:
            self.reload = False
        return was_asked


@contextmanager
def heeding_signals() -> Iterator[Asked]:
    """SIGHUP asks for a reload, unless it means that the terminal was closed without `nohup`."""
    asked = Asked()
    is_tied = _has_terminal() and signal.getsignal(signal.SIGHUP) != signal.SIG_IGN

    def heed(number: int, _: object) -> None:
        if number == signal.SIGHUP and not (is_tied and not _has_terminal()):
            asked.reload = True
        else:
            asked.stop = True

    heeded = [signal.SIGTERM, signal.SIGHUP]
    heeded += [] if signal.getsignal(signal.SIGINT) == signal.SIG_IGN else [signal.SIGINT]
    before = {number: signal.signal(number, heed) for number in heeded}
    try:
        yield asked
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


def _has_terminal() -> bool:
    try:
        os.close(os.open(os.ctermid(), os.O_RDONLY | os.O_NONBLOCK))
    except OSError:
        return False
    return True
