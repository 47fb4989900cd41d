"""Opens a camera's address as a stream of packets, and says why when it cannot."""

import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from typing import Any

import av

from canthus.gallery.media.video import FRAME_LIMIT
from canthus.gallery.media.video_frame import Framer, VideoFrame
from canthus.models.errors import InputError
from canthus.stream.capture import logins
from canthus.stream.capture.cameras import Camera

OPEN_TIMEOUT_S = 8.0
READ_TIMEOUT_S = 5.0


@dataclass(frozen=True, eq=False)
class OpenStream:
    """One connection to a camera. One thread may take its packets while another decodes them."""

    packets: "Iterator[av.Packet[Any]]"
    decoder: av.VideoCodecContext
    framer: Framer

    def frame(self, picture: av.VideoFrame, time_s: float) -> VideoFrame:
        """Upright. It converts nothing, so call it for every picture that is decoded."""
        return self.framer.frame(picture, time_s)


@contextmanager
def open_stream(camera: Camera, closed: threading.Event, *, insist: bool) -> Iterator[OpenStream]:
    """`closed` cuts short the waits by which a file is played at its own speed."""
    with _open(camera, insist) as container:
        if not container.streams.video or container.streams.video[0].codec_context is None:
            raise InputError(camera.shown, "it sends no video", "check the stream's path")
        stream = container.streams.video[0]
        decoder = stream.codec_context
        decoder.thread_count = 1
        decoder.options = dict(FRAME_LIMIT)
        packets = (packet for packet in container.demux(stream) if packet.size)
        if camera.is_file:
            timed = _paced(packets, 1 / float(stream.guessed_rate or 25), closed)
        else:
            timed = _in_time(packets)
        yield OpenStream(timed, decoder, Framer(stream, camera.mounting))


def _paced(
    packets: "Iterator[av.Packet[Any]]", period_s: float, closed: threading.Event
) -> "Iterator[av.Packet[Any]]":
    due_s = time.monotonic()
    for packet in packets:
        yield packet
        due_s += float((packet.duration or 0) * (packet.time_base or 0)) or period_s
        closed.wait(due_s - time.monotonic())


def _in_time(packets: "Iterator[av.Packet[Any]]") -> "Iterator[av.Packet[Any]]":
    """At a timeout FFmpeg hands over the frame that it was holding, and waits all over again."""
    asked_s = time.monotonic()
    for packet in packets:
        if time.monotonic() >= asked_s + READ_TIMEOUT_S:
            raise TimeoutError
        yield packet
        asked_s = time.monotonic()


def _open(camera: Camera, insist: bool) -> av.container.InputContainer:
    address, kind = camera.secret_address(), None
    options = {"protocol_whitelist": "rtsp,rtsps,rtp,http,https,rtmp,rtmps,tcp,tls,crypto"}
    if camera.is_device:
        options = {}
        if sys.platform == "darwin":
            kind, options = "avfoundation", {"framerate": "30"}
        else:
            kind, address = "v4l2", f"/dev/video{address}" if address.isdecimal() else address
    elif camera.is_file:
        options = {"protocol_whitelist": "file"}
    elif address.startswith("rtsp"):
        # The stream's description says all that is needed, so no pictures are spent on probing.
        options |= {"rtsp_transport": "tcp", "allowed_media_types": "video"}
        options |= {"probesize": "32", "fpsprobesize": "0"}
    else:
        options |= {"analyzeduration": "500000"}
    timeouts = (OPEN_TIMEOUT_S, READ_TIMEOUT_S)
    with logins.logging_in(address, insist=insist) if camera.scheme else nullcontext():
        return av.open(address, "r", kind, options | FRAME_LIMIT, timeout=timeouts)


def explained(error: Exception, *, opened: bool) -> tuple[str, str]:
    """The cause and the fix, in our own words: PyAV's errors hold the password."""
    match error:
        case InputError():
            return error.cause, error.fix
        case av.HTTPUnauthorizedError() | av.HTTPForbiddenError() | logins.Withheld():
            fix = "check them, since these are tried only twice in half an hour"
            return "the user name or password was refused", fix
        case av.HTTPNotFoundError():
            return "there is no stream at that path", "check the path in the camera's manual"
        case ConnectionRefusedError():
            return "the connection was refused", "check the port, and that streaming is turned on"
        case FileNotFoundError():
            return "there is no such device", "check that it is plugged in"
        case PermissionError():
            return "permission was denied", "add this user to the group that owns it"
        case av.ExitError() | TimeoutError():
            cause = "it stopped sending" if opened else "it does not answer"
            return cause, "check the camera and the network"
        case OSError(errno=int(), strerror=str(text)):
            return f"it cannot be reached ({text.lower()})", "check the address and the network"
        case _:
            return "it sent no usable video", "check that the address plays in a video player"
