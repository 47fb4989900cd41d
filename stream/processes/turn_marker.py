"""Whose turn it is in a worker, kept where its parent can read it after a crash or in a hang."""

import mmap
import tempfile

SIZE = 512
"""Room for any camera's name in UTF-8."""


class TurnMarker:
    def __init__(self, descriptor: int | None = None) -> None:
        """The parent makes one, and the child opens it by the descriptor that it inherits."""
        if descriptor is None:
            self._file = tempfile.TemporaryFile()  # noqa: SIM115 (it lives as long as the marker)
            self._file.truncate(SIZE)
            descriptor = self._file.fileno()
        self.descriptor, self._memory = descriptor, mmap.mmap(descriptor, SIZE)

    @property
    def camera(self) -> str:
        """Empty between turns."""
        return self._memory[:].rstrip(b"\0").decode(errors="replace")

    @camera.setter
    def camera(self, name: str) -> None:
        self._memory[:] = name.encode().ljust(SIZE, b"\0")

    def close(self) -> None:
        """For the parent."""
        self._memory.close()
        self._file.close()
