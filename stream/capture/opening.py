"""Opens a camera's address as a stream of packets, and says why when it cannot."""

import errno
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from typing import Any, cast

import av

from canthus.gallery.media.video import FRAME_LIMIT
from canthus.gallery.media.video_frame import Framer, VideoFrame
from canthus.models.errors import InputError
from canthus.stream.capture import logins, tls
from canthus.stream.capture.cameras import Camera
from canthus.stream.capture.polling import polled

OPEN_TIMEOUT_S = 8.0
READ_TIMEOUT_S = 5.0
MAX_SNAPSHOT_BYTES = 32_000_000
UDP_BUFFER_BYTES = 1 << 22
"""A key frame comes in one burst, which must fit. The system may allow less."""

type Packets = Iterator[av.Packet[Any]]


class OpenStream:
    """One connection to a camera. One thread may take its packets while another decodes them."""

    def __init__(self, packets: Packets, stream: av.VideoStream, camera: Camera) -> None:
        self.packets, self._framer = packets, Framer(stream, camera.mounting)
        self.decoder = self._described = _limited(stream.codec_context)
        # A container tells its own decoder things, such as a rotation. RTSP tells it only these.
        self._is_renewable = camera.scheme in ("rtsp", "rtsps")
        self.renew_decoder()

    def renew_decoder(self) -> None:
        """Give back the frames that it keeps in a pool, 15 MB at 1080p. A key frame comes next."""
        if self._is_renewable:
            fresh = av.CodecContext.create(self._described.name, "r")
            fresh.extradata = self._described.extradata
            self.decoder = self._framer.decoder = _limited(cast(av.VideoCodecContext, fresh))

    def frame(self, picture: av.VideoFrame, time_s: float) -> VideoFrame:
        """Upright. It converts nothing, so call it for every picture that is decoded."""
        return self._framer.frame(picture, time_s)


def _limited(decoder: av.VideoCodecContext) -> av.VideoCodecContext:
    decoder.thread_count, decoder.options = 1, dict(FRAME_LIMIT)
    return decoder


@contextmanager
def open_stream(camera: Camera, closed: threading.Event, *, insist: bool) -> Iterator[OpenStream]:
    """`closed` cuts short the waits by which a file is played, or a snapshot is asked for."""
    address = camera.secret_address()
    with ExitStack() as stack:
        if camera.is_device:
            container = _open_device(camera)
        elif camera.is_file:
            container = _open(address, {"protocol_whitelist": "file"})
        else:
            with logins.logging_in(address, insist=insist):
                address, options = stack.enter_context(tls.secured(camera, address))
                options |= _network_options(camera)
                container = _open(address, options)
        stack.enter_context(container)
        if not container.streams.video or container.streams.video[0].codec_context is None:
            raise InputError(camera.shown, "it sends no video", "check the stream's path")
        stream = container.streams.video[0]
        packets: Packets = (packet for packet in container.demux(stream) if packet.size)
        if camera.is_file:
            packets = _paced(packets, 1 / float(stream.guessed_rate or 25), closed)
        else:
            packets = _in_time(packets)
        if camera.scheme in ("http", "https") and _is_picture(container):
            packets = polled(camera, packets, partial(_fetch, address, options), closed)
        yield OpenStream(packets, stream, camera)


def _paced(packets: Packets, period_s: float, closed: threading.Event) -> Packets:
    due_s = time.monotonic()
    for packet in packets:
        yield packet
        due_s += float((packet.duration or 0) * (packet.time_base or 0)) or period_s
        closed.wait(due_s - time.monotonic())


def _in_time(packets: Packets) -> Packets:
    """At a timeout FFmpeg hands over the frame that it was holding, and waits all over again."""
    asked_s = time.monotonic()
    for packet in packets:
        if time.monotonic() >= asked_s + READ_TIMEOUT_S:
            raise TimeoutError
        yield packet
        asked_s = time.monotonic()


def _is_picture(container: av.container.InputContainer) -> bool:
    """Whether FFmpeg took it for bare pictures, such as JPEG or PNG, and not for a stream."""
    return container.format.name == "image2" or container.format.name.endswith("_pipe")


def _fetch(address: str, options: dict[str, str]) -> bytes:
    """An answer's bytes. Opening it as a picture would decode it once more."""
    picture, late_s = bytearray(), time.monotonic() + OPEN_TIMEOUT_S + READ_TIMEOUT_S
    with _open(address, options | {"raw_packet_size": str(1 << 16)}, "data") as answer:
        try:
            for piece in answer.demux():
                picture += bytes(piece)
                if len(picture) > MAX_SNAPSHOT_BYTES or time.monotonic() > late_s:
                    raise TimeoutError
        except OSError as error:
            if error.errno != errno.EIO:  # that is how an answer of no stated length ends
                raise
    return bytes(picture)


def _open(
    address: str, options: dict[str, str], kind: str | None = None
) -> av.container.InputContainer:
    timeouts = (OPEN_TIMEOUT_S, READ_TIMEOUT_S)
    return av.open(address, "r", kind, options | FRAME_LIMIT, timeout=timeouts)


def _open_device(camera: Camera) -> av.container.InputContainer:
    address, options = camera.address, {"video_size": camera.size} if camera.size else {}
    if camera.fps:
        options["framerate"] = f"{camera.fps:g}"
    if sys.platform == "darwin":
        return _open(address, {"framerate": "30"} | options, "avfoundation")
    address = f"/dev/video{address}" if address.isdecimal() else address
    if camera.size:  # USB 2 carries a large picture at full rate only if it is compressed
        with suppress(av.ArgumentError):  # the camera has no such format
            return _open(address, options | {"input_format": "mjpeg"}, "v4l2")
    return _open(address, options, "v4l2")


def _network_options(camera: Camera) -> dict[str, str]:
    """No protocol that reads files is allowed, whatever a playlist or a redirect asks for."""
    protocols = "rtsp,rtsps,rtp,http,https,rtmp,rtmps,tcp,tls,crypto"
    if camera.scheme not in ("rtsp", "rtsps"):
        # An escaped password can look like the "%04d" of a numbered run of pictures.
        return {
            "protocol_whitelist": protocols,
            "analyzeduration": "500000",
            "pattern_type": "none",
        }
    transport = "tcp" if camera.scheme == "rtsps" else camera.transport  # UDP is not encrypted
    either = {"rtsp_transport": "tcp+udp", "rtsp_flags": "prefer_tcp"}
    return (either if transport == "auto" else {"rtsp_transport": transport}) | {
        "protocol_whitelist": f"{protocols},udp",
        "buffer_size": str(UDP_BUFFER_BYTES),
        "allowed_media_types": "video",
        # The stream's description says all that is needed, so no pictures are spent on probing.
        "probesize": "32",
        "fpsprobesize": "0",
    }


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
        case OSError(errno=errno.EPROTONOSUPPORT):
            return (
                "it does not offer the transport asked for, TCP or UDP",
                'leave `transport` at "auto"',
            )
        case OSError(errno=errno.EIO):
            fix = "check the host's name, and if it redirects to a secure address, give that one"
            return "it cannot be reached", fix
        case OSError(errno=errno.EBUSY):
            return "it is in use", "a USB camera has one reader, which may be the running service"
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
