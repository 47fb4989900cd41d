"""Makes a stream of an address that answers each request with one picture."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import chain, islice
from typing import Any

import av

from canthus.models.errors import InputError
from canthus.stream.capture.cameras import Camera

DEFAULT_FPS = 5.0
"""Enough to follow someone who walks, and about what a camera's small web server can give."""
RUN_PICTURES = 4
"""An answer with this many is a stream. A photo may carry a small copy or two of itself."""
STILL_AFTER_S = 3.0
"""A camera's noise makes each picture differ, so one that stays the same this long is a photo."""

_stills: dict[int, int] = {}
"""By the hash of an address, that of the still which it was refused for. It outlasts a connection,
since a picture that is renewed only now and then may change between two."""


def polled(
    camera: Camera,
    first: Iterator[av.Packet[Any]],
    fetch: Callable[[], bytes],
    closed: threading.Event,
) -> Iterator[av.Packet[Any]]:
    """The first answer's pictures if it is a run of them, else those of request after request."""
    head: list[av.Packet[Any]] = []
    with suppress(av.FFmpegError):  # FFmpeg raises at the end of an answer of no stated length
        head.extend(islice(first, RUN_PICTURES))
    if len(head) < RUN_PICTURES:
        pictures = _once_changing(camera, _repeatedly(fetch, camera.fps or DEFAULT_FPS, closed))
        head, first = [], map(av.Packet, pictures)
    for packet in chain(head, first):
        packet.is_keyframe = True
        yield packet


def _repeatedly(fetch: Callable[[], bytes], fps: float, closed: threading.Event) -> Iterator[bytes]:
    due_s = time.monotonic()
    while not closed.wait(due_s - time.monotonic()):
        due_s = time.monotonic() + 1 / fps
        if not (picture := fetch()):
            return
        yield picture


def _once_changing(camera: Camera, pictures: Iterator[bytes]) -> Iterator[bytes]:
    """Nobody arrives in a photo, so a camera is not up until its picture has changed."""
    key, late_s = hash(camera.address), time.monotonic() + STILL_AFTER_S
    still = _stills.get(key)
    for count, picture in enumerate(pictures):
        still = hash(picture) if still is None else still
        if hash(picture) != still:
            _stills.pop(key, None)
            yield picture
            yield from pictures
        elif count and time.monotonic() > late_s:
            _stills[key] = still
            cause = "it gives one still picture that never changes, and not a stream"
            raise InputError(camera.shown, cause, "give a live address, or use `canthus identify`")
