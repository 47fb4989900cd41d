"""Reads a video file in two steps, so that a reader may choose which packets to decode."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import av

from canthus.gallery.media.mounting import Mounting
from canthus.gallery.media.packet_times import LONGEST_PAUSE_S, FrameTimes, PacketClock
from canthus.gallery.media.video_frame import Framer, VideoFrame

_INDEXED = {"mp4", "matroska", "avi"}
"""Containers that are sought by their clock, so that a gap in it is a gap in any player too."""
_DECODING_STAMPS_ONLY = {"avi", "asf"}
"""FFmpeg guesses their presentation stamps, a frame late."""
_ASSUMED_FPS = 25
"""FFmpeg's own guess, for a raw stream that tells of no rate."""
_SHORTFALL_S = 1.0
"""A video that ends this much before its header says was cut off."""
_JOIN_PACKETS = 2
"""Where two transport streams are joined, FFmpeg flags one of this many packets before the join."""


@dataclass(frozen=True, slots=True)
class TimedPacket:
    packet: "av.Packet[av.VideoStream]"
    time_s: float
    """From the start of the recording. With B-frames, these do not come in order."""
    is_keyframe: bool


class VideoReader:
    """The packets and frames of a container's first video, and the damage that they show."""

    def __init__(self, container: av.container.InputContainer, mounting: Mounting | None) -> None:
        self._container, self._stream = container, container.streams.video[0]
        self._framer = Framer(self._stream, mounting)
        self._times, self._run_start_s = FrameTimes(), math.inf
        formats = set(container.format.name.split(","))
        self.is_seekable = bool(self._stream.time_base and _INDEXED & formats)
        self._has_shown_stamps = not _DECODING_STAMPS_ONLY & formats
        self.is_blank = True
        """Whether no frame has been decoded yet."""
        self.damaged_s: tuple[float, float] | None = None
        """The earliest and the latest damage so far."""

    def packets(self, start_s: float, end_s: float) -> Iterator[TimedPacket]:
        """From a key frame at or before `start_s`, until all frames before `end_s` have come."""
        stream = self._stream
        tick_s = float(stream.time_base or 0)
        # A stream that is not sought is timed from its first packet.
        origin = (stream.start_time or 0) if self.is_seekable else None
        if start_s > 0 and self.is_seekable:
            self._container.seek((origin or 0) + int(start_s / tick_s), stream=stream)
        pause_s = math.inf if self.is_seekable else LONGEST_PAUSE_S
        clock = PacketClock(1 / float(stream.guessed_rate or _ASSUMED_FPS), pause_s)
        time_s, flagged = start_s, list[tuple[int, float]]()
        reached_s = start_s
        try:
            for number, packet in enumerate(self._container.demux(stream)):
                if not packet.size:
                    continue
                shown = packet.pts if self._has_shown_stamps else None
                if origin is None:
                    origin = packet.dts if shown is None else shown
                shown_s, decoded_s = (
                    None if stamp is None else (stamp - (origin or 0)) * tick_s
                    for stamp in (shown, packet.dts)
                )
                time_s = clock.time_of(shown_s, decoded_s, is_key=packet.is_keyframe)
                if clock.earliest_to_come_s >= end_s:
                    return
                reached_s = max(reached_s, time_s + (packet.duration or 0) * tick_s)
                if packet.is_corrupt:
                    flagged.append((number, time_s))
                if packet.is_keyframe:
                    flagged.clear()
                elif flagged and flagged[0][0] <= number - _JOIN_PACKETS:
                    self._note_damage(flagged.pop(0)[1])
                yield TimedPacket(packet, time_s, packet.is_keyframe)
        except av.FFmpegError:
            self._note_damage(time_s)
        if flagged:
            self._note_damage(flagged[0][1])
        if reached_s < self._promised_s() - _SHORTFALL_S:
            self._note_damage(reached_s)

    def decode(self, record: TimedPacket | None) -> list[VideoFrame]:
        """The frames that are ready. None gives the rest, and readies it for any key frame."""
        decoder = self._stream.codec_context
        if record:
            self._times.add(record.time_s)
            if record.is_keyframe:
                self._run_start_s = min(self._run_start_s, record.time_s)
        try:
            pictures = decoder.decode(record.packet if record else None)
        except av.FFmpegError:  # the decoder recovers at the next key frame
            pictures = []
            # What comes before a run's first key frame lacks frames that were never given.
            if record and record.time_s >= self._run_start_s:
                self._note_damage(record.time_s)
        times_s = self._times.take(len(pictures), decoder.reorder_depth if record else 0)
        frames = []
        for picture, time_s in zip(pictures, times_s, strict=True):
            if picture.decode_error_flags and time_s >= self._run_start_s:
                self._note_damage(time_s)
            frames.append(self._framer.frame(picture, time_s))
            self.is_blank = False
        if not record:
            decoder.flush_buffers()
            self._times, self._run_start_s = FrameTimes(), math.inf
        return frames

    def _promised_s(self) -> float:
        """How long the header says that the video is, or zero. Sound may run on after it."""
        stream, container = self._stream, self._container
        if not self.is_seekable or (not stream.duration and len(container.streams) > 1):
            return 0.0
        tick_s = float(stream.time_base or 0)
        length_s = (stream.duration or 0) * tick_s or (container.duration or 0) / av.time_base
        return length_s - (stream.start_time or 0) * tick_s  # Matroska's counts from stamp zero

    def _note_damage(self, time_s: float) -> None:
        times_s = (*(self.damaged_s or ()), max(time_s, 0.0))
        self.damaged_s = min(times_s), max(times_s)
