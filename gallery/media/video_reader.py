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
_RAGGED_END_S = 0.5
"""A recorder stops in mid-frame, and with B-frames that one is shown up to this before the end."""
_JOIN_PACKETS = 2
"""Where two transport streams are joined, FFmpeg flags one of this many packets before the join."""


@dataclass(frozen=True, slots=True)
class TimedPacket:
    packet: av.Packet[av.VideoStream]
    time_s: float
    """From the start of the recording. With B-frames, these do not come in order."""
    is_keyframe: bool


class VideoReader:
    """The packets and frames of a container's first video, and the damage that they show."""

    def __init__(self, container: av.container.InputContainer, mounting: Mounting | None) -> None:
        self._container, self._stream = container, container.streams.video[0]
        self._framer = Framer(self._stream, mounting)
        self._times, self._run_start_s = FrameTimes(), math.inf
        self._key_s = -math.inf
        self._spoilt_s: float | None = None
        formats = set(container.format.name.split(","))
        self.is_seekable = bool(self._stream.time_base and _INDEXED & formats)
        self._has_shown_stamps = not _DECODING_STAMPS_ONLY & formats
        self.is_blank = True
        """Whether no frame has been decoded yet."""
        self.is_cut_short = False
        """Whether it has ended before its header says."""
        self._flawed_s: tuple[float, float] | None = None
        self._ragged_from_s = math.inf

    @property
    def damaged_s(self) -> tuple[float, float] | None:
        """The earliest and the latest damage so far. A last frame that is unfinished is none."""
        is_damaged = self._flawed_s and self._flawed_s[0] < self._ragged_from_s
        return self._flawed_s if is_damaged else None

    @property
    def is_intact(self) -> bool:
        """Whether nothing has been damaged since the last key frame that was decoded."""
        return self._spoilt_s is None or self._key_s > self._spoilt_s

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
        reached_s, is_partial = start_s, False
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
                if is_partial := packet.is_corrupt:
                    flagged.append((number, time_s))
                if packet.is_keyframe:
                    flagged.clear()
                elif flagged and flagged[0][0] <= number - _JOIN_PACKETS:
                    self._note_damage(flagged.pop(0)[1])
                yield TimedPacket(packet, time_s, packet.is_keyframe)
        except av.FFmpegError:  # there is no telling how much is lost
            self._note_damage(time_s)
            return
        if flagged:
            self._note_damage(flagged[0][1])
        if reached_s < self._promised_s() - _SHORTFALL_S or (is_partial and stream.frames):
            self.is_cut_short = True
            self._note_damage(reached_s)
        else:
            self._ragged_from_s = min(time_s, reached_s - _RAGGED_END_S)

    def decode(self, record: TimedPacket | None) -> list[VideoFrame]:
        """The frames that are ready. None gives the rest, and readies it for any key frame."""
        decoder = self._stream.codec_context
        if record:
            self._times.add(record.time_s)
            if record.packet.is_corrupt:  # `packets` waits to see whether it is only a join
                self._spoil(record.time_s)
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
            self._key_s = time_s if picture.key_frame else self._key_s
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
        # FFmpeg shortens the duration of an AVI file to what is left of it, but not its count.
        ticks = stream.frames if container.format.name == "avi" else stream.duration
        length_s = (ticks or 0) * tick_s or (container.duration or 0) / av.time_base
        return length_s - (stream.start_time or 0) * tick_s  # Matroska's counts from stamp zero

    def _note_damage(self, time_s: float) -> None:
        times_s = (*(self._flawed_s or ()), max(time_s, 0.0))
        self._flawed_s = min(times_s), max(times_s)
        self._spoil(time_s)

    def _spoil(self, time_s: float) -> None:
        self._spoilt_s = max(time_s, self._spoilt_s or 0.0)
