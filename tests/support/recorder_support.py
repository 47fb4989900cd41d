"""Videos in the containers of recorders, with their clocks."""

import io
import struct
from datetime import timedelta
from fractions import Fraction

import av
import numpy as np

FPS = 10


def blank(seconds):
    return [np.full((64, 96, 3), 100, np.uint8)] * round(seconds * FPS)


def encoded(pictures, container="mp4", start_s=0, created=None, **layout):
    buffer = io.BytesIO()
    with av.open(buffer, "w", container, container_options=layout) as video:
        video.metadata.update({"creation_time": created} if created else {})
        options = {"preset": "ultrafast", "crf": "18", "g": str(FPS), "sc_threshold": "0"}
        height, width = pictures[0].shape[:2]
        stream = video.add_stream("libx264", FPS, options, width=width, height=height)
        stream.codec_context.thread_count = 1
        for number, picture in enumerate(pictures):
            frame = av.VideoFrame.from_ndarray(picture, "rgb24")
            frame.pts, frame.time_base = start_s * FPS + number, Fraction(1, FPS)
            video.mux(stream.encode(frame))
        video.mux(stream.encode())
    return buffer.getvalue()


def _packets(pictures, start):
    """Each frame's number, bytes, whether it is a key frame, and the time on the clock."""
    with av.open(io.BytesIO(encoded(pictures, "h264")), format="h264") as video:
        for number, packet in enumerate(packet for packet in video.demux() if packet.size):
            yield number, bytes(packet), packet.is_keyframe, start + timedelta(seconds=number / FPS)


def _packed(time, widths):
    fields = (time.year - 2000, time.month, time.day, time.hour, time.minute, time.second)
    return int("".join(f"{n:0{width}b}" for n, width in zip(fields, widths, strict=True)), 2)


def dahua(pictures, start):
    """A DAV file. Each frame's header has the local time."""
    height, width = pictures[0].shape[:2]
    about, parts = struct.pack("<I2H4B", 0x82, width, height, 0x81, 0, 8, FPS), []
    for number, data, is_key, time in _packets(pictures, start):
        size, date = 24 + len(about) + len(data) + 8, _packed(time, (6, 4, 5, 5, 6, 6))
        fields = (0xFD if is_key else 0xFC, number, size, date, number * 1000 // FPS % 65536)
        head = struct.pack("<4s4IHBx", b"DHAV", *fields, len(about))
        parts.append(head + about + data + struct.pack("<4sI", b"dhav", size))
    return b"".join(parts)


def hikvision(pictures, start):
    """A program stream. The map before each key frame has the local time."""
    parts = [b"IMKH".ljust(40, b"\0")]
    for number, data, is_key, time in _packets(pictures, start):
        parts.append(bytes.fromhex("000001ba 440004000401 028f63 f8"))
        if is_key:
            clock = (_packed(time, (8, 4, 5, 5, 6, 6)) << 14).to_bytes(6)
            head, tail = "000001bc 001e e0ff 0010 400e484b0100", "00ffffff 0004 1be00000 00000000"
            parts.append(bytes.fromhex(head) + clock + bytes.fromhex(tail))
        ticks = 90_000 + number * 90_000 // FPS
        stamp = struct.pack(">BHH", 0x21, ticks >> 14 | 1, ticks << 1 & 0xFFFF | 1)
        for at in range(0, len(data), 5000):
            body = (b"\x80\x00\x00" if at else b"\x80\x80\x05" + stamp) + data[at : at + 5000]
            parts.append(b"\x00\x00\x01\xe0" + struct.pack(">H", len(body)) + body)
    return b"".join(parts)


def put(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)
    return path
