"""Lets any thread wake one that is waiting on sockets."""

import socket
from contextlib import suppress


class Bell:
    def __init__(self) -> None:
        self._ear, self._button = socket.socketpair()
        self._button.setblocking(False)

    def fileno(self) -> int:
        """Readable from a ring until `clear`."""
        return self._ear.fileno()

    def ring(self) -> None:
        """Never waits or fails: a full bell is ringing already, and nobody hears a closed one."""
        with suppress(OSError):
            self._button.send(b"!")

    def clear(self) -> None:
        """Only once it has rung, or this waits for it to."""
        self._ear.recv(4096)

    def close(self) -> None:
        self._ear.close()
        self._button.close()
