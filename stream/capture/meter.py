"""Running means of what a live camera does and costs. Loads are shares of a core."""

import time

from canthus.stream.capture.camera_streams import CameraStreams

FPS_MEMORY_S, LOAD_MEMORY_S, DECODING_MEMORY_S = 2.0, 20.0, 1.0
"""The load moves cameras between workers, which one visitor should not bring about."""


class Meter:
    def __init__(self, streams: CameraStreams) -> None:
        self._streams, self.read_s = streams, time.monotonic()
        self._counts = (0, 0, 0, 0.0)
        self.fps = 0.0
        self.load = 0.0
        """What it takes, and what it has saved for want of room."""
        self.decoding_load = 0.0
        """What decoding every frame would take."""

    def read(self, spent_s: float) -> None:
        """`spent_s` is the time of all the camera's turns so far."""
        streams, main, now_s = self._streams, self._streams.main, time.monotonic()
        counts = (streams.frames, main.received, main.decoded, spent_s)
        frames, received, decoded, spent_s = (
            now - before for now, before in zip(counts, self._counts, strict=True)
        )
        elapsed_s, self.read_s, self._counts = now_s - self.read_s, now_s, counts

        def rate(mean: float, amount: float, memory_s: float) -> float:
            return mean + (amount - mean * elapsed_s) / max(elapsed_s, memory_s)

        if streams.watching == "key_frames":
            spent_s += (received - decoded) * main.decoding_s
        self.fps = rate(self.fps, frames, FPS_MEMORY_S)
        self.load = rate(self.load, spent_s, LOAD_MEMORY_S)
        self.decoding_load = rate(self.decoding_load, received * main.decoding_s, DECODING_MEMORY_S)
