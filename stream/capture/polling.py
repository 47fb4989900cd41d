"""Makes a stream of an address that answers each request with one picture."""

import threading
import time
from collections.abc import Callable, Iterator
from typing import Any

import av

DEFAULT_FPS = 5.0
"""Enough to follow someone who walks, and about what a camera's small web server can give."""
STILL_AFTER = 3
"""A real camera's noise makes each picture differ, so this many alike are one photo."""


class Polled:
    """The packets of a first answer and, if it held just one, of one request after another."""

    def __init__(
        self,
        first: "Iterator[av.Packet[Any]]",
        fetch: Callable[[], bytes],
        fps: float | None,
        closed: threading.Event,
    ) -> None:
        self._first, self._fetch, self._closed = first, fetch, closed
        self._period_s = 1 / (fps or DEFAULT_FPS)
        self._is_still = False

    def is_still(self) -> bool:
        return self._is_still

    def __iter__(self) -> "Iterator[av.Packet[Any]]":
        due_s, count, opening = time.monotonic() + self._period_s, 0, b""
        for packet in self._first:
            packet.is_keyframe, count, opening = True, count + 1, bytes(packet)
            yield packet
        if count != 1:
            return
        has_changed = False
        while not self._closed.wait(due_s - time.monotonic()):
            due_s = time.monotonic() + self._period_s
            if not (picture := self._fetch()):
                return
            # FFmpeg's parser drops whatever follows the end of the first picture.
            count, has_changed = count + 1, has_changed or not picture.startswith(opening)
            self._is_still = count >= STILL_AFTER and not has_changed
            packet = av.Packet(picture)
            packet.is_keyframe = True
            yield packet
