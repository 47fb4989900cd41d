"""A live camera's one or two streams, and which of their frames its watcher gets."""

import math
import time
from collections.abc import Callable, Iterator
from datetime import UTC, datetime, timedelta

from canthus.gallery.describe.describer import Describer
from canthus.gallery.media.video_frame import VideoFrame
from canthus.models.face.frames import Frame
from canthus.stream.capture.cameras import Camera
from canthus.stream.capture.scout import Scout
from canthus.stream.capture.skimmer import CHECK_S, Skimmer, Unchanged
from canthus.stream.capture.sources import Arrival, LiveSource, SourceDown
from canthus.stream.processes.control import Watching
from canthus.stream.sentry import Sentry
from canthus.stream.watcher import Watcher

SILENT_S = 2.0
"""A stream that has sent nothing for this long leaves the job to the other."""
PATIENCE_S = 1.0
"""A frame that has waited longer than this is dropped."""
GOING_BACK_S = 4.0
"""How long it may take to go over held packets and catch up."""
DAMAGED_SHARE = 0.2
"""Of its frames. One packet that is lost damages fewer."""


class StartedAgain:
    """A file has been played to its end. Each showing has visits of its own."""


class CameraStreams:
    """Call `start`, and then `step` while it `has_work`."""

    def __init__(self, camera: Camera, wake: Callable[[], None]) -> None:
        self.camera, origin_s = camera, time.monotonic()
        self.main = self.lead = LiveSource(camera, wake, origin_s)
        """The lead is the stream whose frames the watcher gets."""
        sub = camera.sub_camera()
        self._sub = LiveSource(sub, wake, origin_s) if sub else None
        self.has_room = True
        """Whether the CPU allows decoding a quiet stream that has no small one to stand for it."""
        self.is_shown = False
        """Whether someone is looking at its picture."""
        self.frames = self.dropped = 0
        """How many have been looked at, in either stream, and how many came too late for that."""
        self._woke_s, self._is_going_back = 0.0, False
        self._round = self._shown_round = 0

    def close(self) -> None:
        for source in self._sources:
            source.close()

    def start(self, watcher: Watcher, describer: Describer) -> None:
        """For each new watcher. It gets no frame that the one before had, or a camera that has
        failed would seem to be back."""
        self._watcher, self._describer = watcher, describer
        done_s = self.skimmer.done_s if self.frames else -math.inf
        self._look_afresh(max(self.lead.now_s - PATIENCE_S, done_s))

    def rezone(self, camera: Camera) -> None:
        """A stream that rests wakes, since a face may be where nobody looked before."""
        self.camera = self.main.camera = camera
        if self._sub and (sub := camera.sub_camera()):
            self._sub.camera = sub
        self._look_afresh(self.skimmer.done_s)
        self._go_back_from_now()

    def _look_afresh(self, done_s: float) -> None:
        self._scout = Scout(self._sub, self.main, self._describer) if self._sub else None
        self._follow(self.lead, done_s)

    def _follow(self, source: LiveSource, done_s: float) -> None:
        self.lead, self._has_more = source, True
        if source.held.can_wait:
            source.held.rewind()
        sentry = Sentry(self._describer, source.camera)
        self.skimmer: Skimmer[Arrival] = Skimmer(source.held, sentry, self._watcher, done_s)

    @property
    def _sources(self) -> list[LiveSource]:
        return [self.main, self._sub] if self._sub else [self.main]

    @property
    def has_work(self) -> bool:
        """A worker asks this of all its cameras at every turn."""
        return self._has_more or self.main.has_news or bool(self._sub and self._sub.has_news)

    @property
    def picture(self) -> VideoFrame | None:
        return self.lead.picture

    @property
    def trouble(self) -> SourceDown | None:
        """Why neither stream is of use, once the watcher has had all that came before."""
        sub_may_serve = self._sub and not self._sub.trouble and not self._is_other_view
        is_done = not (self.lead.held.waiting or sub_may_serve)
        return self.main.trouble if is_done else None

    @property
    def watching(self) -> Watching:
        if self.lead is not self.main or self._is_scouted:
            return "sub_stream"
        return "all_frames" if self.has_room else "key_frames"

    @property
    def warning(self) -> str | None:
        """What is amiss with a camera that is up."""
        if self.lead is not self.main:
            cause = self.main.trouble.cause if self.main.trouble else "it sends no pictures"
            return f"faces are read from the sub stream, since the main one has failed: {cause}"
        if self.main.damaged_share > DAMAGED_SHARE:
            return "its pictures arrive damaged; check the network, or lower the bit rate"
        if self._sub and self._sub.trouble:
            return f"the sub stream has failed: {self._sub.trouble.cause}"
        if self._is_other_view:
            return "the sub stream is not used, since it shows another view; check `sub_address`"
        return None

    @property
    def delay_s(self) -> float:
        """Since the last frame arrived, or since it was wanted if it had been held."""
        return self.lead.now_s - max(self.skimmer.done_s, self._woke_s)

    def clock(self, time_s: float) -> datetime:
        """When the frame of this time reached the machine."""
        return datetime.now(UTC) - timedelta(seconds=self.lead.now_s - time_s)

    def step(self) -> Iterator[Frame | Unchanged | StartedAgain]:
        for source in self._sources:
            source.collect()
        if self.skimmer.is_resting:
            self._go_back_from_now()
        self._choose_lead()
        self._tend_the_other()
        skimmer, lead = self.skimmer, self.lead
        is_scouted = self._is_scouted and not self.is_shown
        skimmer.may_rest = self._flows(lead) and (is_scouted or not self.has_room)
        skimmer.check_s = self._scout.check_s if self._scout and is_scouted else CHECK_S
        done_s = skimmer.done_s
        for sight in skimmer.step():
            if lead is self.main and lead.picture_round != self._shown_round:
                self._shown_round = lead.picture_round
                yield StartedAgain()
            self.frames += 1
            yield sight
        # Only after a frame, so that some are looked at however late it is.
        if not skimmer.is_resting and skimmer.done_s > done_s:
            self._keep_up()
        if skimmer.is_resting and skimmer.check_s > CHECK_S and lead.held.is_past_decoder:
            lead.free_decoder()
        lead.want(every_packet=not skimmer.is_resting)
        if self.main.rounds != self._round:
            self._begin_round()
        others = (source for source in self._sources if source is not lead)
        self._has_more = skimmer.has_work or any(other.held.waiting for other in others)

    def _go_back_from_now(self) -> None:
        self._woke_s, self._is_going_back = self.lead.now_s, True

    def _keep_up(self) -> None:
        held, done_s = self.lead.held, self.skimmer.done_s
        self._is_going_back &= held.waiting > 0 and self.delay_s < GOING_BACK_S
        # The newest frame is never too late.
        late_s = math.nextafter(min(self.lead.now_s - PATIENCE_S, held.newest_s), -math.inf)
        if late_s > done_s and not self._is_going_back:
            self.dropped += held.count(done_s, late_s)
            self.skimmer.give_up_before(late_s)

    def _flows(self, source: LiveSource) -> bool:
        return source.is_up and source.held.newest_s > source.now_s - SILENT_S

    @property
    def _is_other_view(self) -> bool:
        return self._scout is not None and self._scout.is_same_view is False

    @property
    def _is_scouted(self) -> bool:
        is_trusted = self._scout and self._scout.is_same_view and self.lead is self.main
        return bool(is_trusted and self._sub and self._flows(self._sub))

    def _choose_lead(self) -> None:
        main, sub = self.main, self._sub
        if sub is None:
            return
        # One that is still connecting has not failed.
        is_silent = math.isfinite(main.held.newest_s) and main.now_s > main.held.newest_s + SILENT_S
        has_failed = main.trouble or is_silent
        if self.lead is sub and self._flows(main):
            self._follow(main, self.skimmer.done_s)
            sub.want(every_packet=True)
        elif self.lead is main and has_failed and self._flows(sub) and not self._is_other_view:
            self._follow(sub, self.skimmer.done_s)
            self._go_back_from_now()
            main.want(every_packet=True)

    def _tend_the_other(self) -> None:
        if self.lead is not self.main:
            if (held := self.main.held).waiting:  # to learn when it gives pictures again
                held.decode_next()
                held.forget_before(held.newest_s)
        elif self._scout and self._sub and self._sub.held.waiting:
            self._scout.step(self.skimmer)

    def _begin_round(self) -> None:
        self._round = self.main.rounds
        self.skimmer.wake(self.lead.now_s)
        if self._sub and self._sub.camera.is_file:  # never quite as long, it would drift away
            self._sub.restart()
