"""Writes pictures as a camera's two streams, at the constant bit rates of the quiet scene."""

from contextlib import ExitStack

import av
import cv2

SUB_FPS, SUB_SIZE, SUB_KEY_EVERY = 5, (640, 360), 13
_PARAMETERS = {"libx264": "scenecut=0", "libx265": "scenecut=0:open-gop=0:log-level=none"}


class Recoder(ExitStack):
    """Into a folder's scene.mp4 and sub.mp4."""

    def __init__(self, folder, fps, codec):
        super().__init__()
        self._count, self._step = 0, fps // SUB_FPS
        self._main = self._open(folder / "scene.mp4", codec, fps, "4M", 2 * fps)
        self._sub = self._open(folder / "sub.mp4", codec, SUB_FPS, "256k", SUB_KEY_EVERY)

    def write(self, picture):
        _add(self._main, picture)
        if self._count % self._step == 0:
            _add(self._sub, cv2.resize(picture, SUB_SIZE, interpolation=cv2.INTER_AREA))
        self._count += 1

    def _open(self, path, codec, fps, rate, key_every):
        container = self.enter_context(av.open(str(path), "w"))
        options = dict.fromkeys(("b", "maxrate", "bufsize"), rate)
        options |= {"preset": "ultrafast" if codec == "libx265" else "veryfast"}
        options |= {"g": str(key_every), "bf": "0"}
        options[f"{codec.removeprefix('lib')}-params"] = _PARAMETERS[codec]
        stream = container.add_stream(codec, fps, options)
        self.callback(lambda: container.mux(stream.encode()))
        return stream


def _add(stream, picture):
    if not stream.codec_context.is_open:
        stream.codec_context.height, stream.codec_context.width = picture.shape[:2]
    stream.container.mux(stream.encode(av.VideoFrame.from_ndarray(picture, "rgb24")))
