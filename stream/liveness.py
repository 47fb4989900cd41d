"""Whether one tracked face is alive or a picture, from how it has moved. Time is the frames' own.

Each sample is compared with the one before, which is a step, and with an older one, which is a
span. A head changes gradually, and again and again. A cut, a hand or a key frame is one or two
steps that stand out, and nothing that spans those counts.
"""

import math
from collections import deque
from dataclasses import dataclass
from functools import cache
from itertools import takewhile

import numpy as np

from canthus.models.face.flatness import life_evidence, nose_aside, shift_fields
from canthus.models.face.frames import Frame, Still
from canthus.models.face.patches import PUPILS_PX, SIDE, Crop, Moves, find_moves, to_frame
from canthus.models.face.pose import Face, average_face

SMALLEST_PX = 25.0
"""Between the pupils. On a smaller face, compression moves the patches as much as life does."""
SAMPLE_S, HASTY_SAMPLE_S, IDLE_SAMPLE_S = 0.115, 0.25, 0.39
"""Between samples. Unless a name waits for it, a face that shows little gets fewer: while it is
hasty, and once it has long shown nothing."""
SHORT_S, LONG_S = 0.35, 0.95
"""How long a span is, by turns: for quick movements and for slow ones."""
WINDOW_S = 3.0
"""Evidence is gathered from this long."""
BAR, SIGNS = 6.1, 4
"""The mean of the strongest so many signs must reach this. Under 1% of simulated prints did, of
other people and seeds than tests/benchmarks/liveness.py reports on."""
BAR_GROWTH, BAR_GROWS_S = 0.1, (2.0, 60.0)
"""A print that is shown for longer has more chances, so the bar rises by this power of the time."""
HASTY_SPEED, HASTY_NOISE = 1.5, 1.5
"""An encoder drags the blocks of a moving picture unevenly. At this many pupil distances a second
or more, that makes so many times the evidence of a still one."""
STEP_WORTH = 0.8
"""Beside a span. An encoder's errors come and go, so they show in steps as much as in spans."""
LEAST_FOUND = 0.5
"""With a smaller share of the patches found, two samples say nothing."""
ABRUPT_MISFIT, ABRUPT_RATIO = 0.02, 1.5
"""A step is abrupt if its misfit is more than this much over this many times a usual step's."""
ADRIFT_MISFIT = 0.08
"""After a step that fits worse than this, the face has turned or been missed, and is found anew."""
SWING, SWING_STEPS = 0.25, 4
"""A head that turns too fast for its patches moves its nose aside by this much, in as many steps
that are all adrift. Hands and cuts have misled the finder by half as much."""
PROMISING_SHARE = 0.7
"""Of the bar. A face that has shown this much is neither flat nor given fewer samples."""
FLAT_AFTER_S, CLEAR_MISFIT, CLEAR_PX = 1.5, 0.06, 30.0
"""A flat face has been watched for this long, with steps that fit this well, mostly this large."""
TELLING_PUPILS, TELLING_GROWTH = 1.0, 1.3
"""It has also moved this far or grown this many times, which no head does without a turn."""


@dataclass(frozen=True)
class _Sample:
    time_s: float
    face: Face
    velocity_px: complex = 0j
    """Over its step, by the patches, which are far steadier than a finder's points."""
    step: float = 0.0
    """The evidence since the sample before."""
    misfit: float = 0.0
    """Of that step."""
    span: int = 0
    """How many steps back the older sample was, if there was one."""
    spanned: float = 0.0
    """The evidence since that."""

    @property
    def speed(self) -> float:
        """In pupil distances a second."""
        return abs(self.velocity_px) / self.face.pupils_px


class Liveness:
    def __init__(self, watched_s: float = 0.0) -> None:
        self.verdict: bool | None = None
        """As an event's `live`. False may yet become true."""
        self.strength = 0.0
        """The evidence, as a share of the bar."""
        self.moves: Moves | None = None
        """Of the newest comparison, for drawing."""
        self.examined_s = -math.inf
        self.watched_s = watched_s
        """For how long there have been samples."""
        self._samples: deque[_Sample] = deque()
        self._crops: deque[tuple[float, Crop]] = deque()
        self._strongest, self._is_long_turn = 0.0, False

    @property
    def is_adrift(self) -> bool:
        """Whether the next sample needs a find of its own."""
        return len(self._samples) < 2 or self._samples[-1].misfit > ADRIFT_MISFIT

    def expected(self, time_s: float) -> Face:
        """Where the face should be by now, unless it `is_adrift`."""
        last = self._samples[-1]
        shift_px = last.velocity_px * (time_s - last.time_s)
        return Face(last.face.points_px + np.array([shift_px.real, shift_px.imag]))

    def is_due(self, face: Face, time_s: float, is_urgent: bool = False) -> bool:
        if self.verdict or face.pupils_px < SMALLEST_PX:
            return False
        pause_s = SAMPLE_S
        if self._samples and self.strength < PROMISING_SHARE and not is_urgent:
            if self.verdict is False or self.watched_s > WINDOW_S:
                pause_s = IDLE_SAMPLE_S
            elif self._samples[-1].speed >= HASTY_SPEED and not self.is_adrift:
                pause_s = HASTY_SAMPLE_S
        return time_s - self.examined_s >= pause_s

    def examine(self, frame: Frame, face: Face, is_urgent: bool = False) -> None:
        """Take a sample of the face, which is at about this place, if one is due."""
        if not self.is_due(face, frame.time_s, is_urgent):
            return
        now_s, crop = frame.time_s, Crop.of(frame, face)
        if now_s - self.examined_s > WINDOW_S:
            self._samples.clear()
            self._crops.clear()
        else:
            self.watched_s += now_s - self.examined_s
        self._samples.append(self._compare(now_s, crop) if self._crops else _Sample(now_s, face))
        self._crops.append((now_s, crop))
        self.examined_s = now_s
        while len(self._crops) > 1 and now_s - self._crops[1][0] >= LONG_S:
            self._crops.popleft()
        while len(self._samples) > 2 * SIGNS and now_s - self._samples[0].time_s > WINDOW_S:
            self._samples.popleft()
        if len(self._samples) > 1:
            self._judge()

    def _compare(self, now_s: float, crop: Crop) -> _Sample:
        face, fields = crop.face, shift_fields(crop.face)
        ages_s = [now_s - time_s for time_s, _ in reversed(self._crops)]

        def steps_back(age_s: float) -> int:
            return next((n for n, each_s in enumerate(ages_s, 1) if each_s >= age_s), 0)

        def evidence(steps: int) -> tuple[float, Moves]:
            self.moves = moves = find_moves(crop, self._crops[-steps][1])
            return life_evidence(fields, moves) if moves.found_share > LEAST_FOUND else 0.0, moves

        step, moves = evidence(1)
        was_at = complex(*to_frame(self._crops[-1][1].face, moves.warp[:, 0] / PUPILS_PX))
        self._is_long_turn = not self._is_long_turn
        span = (self._is_long_turn and steps_back(LONG_S)) or steps_back(SHORT_S)
        span, spanned = (span, evidence(span)[0]) if span > 1 else (0, 0.0)
        velocity_px = (face.centre - was_at) / ages_s[0]
        return _Sample(now_s, face, velocity_px, step, moves.misfit, span, spanned)

    def _judge(self) -> None:
        samples = list(self._samples)
        usual = sorted(sample.misfit for sample in samples[1:])[2 * (len(samples) - 1) // 5]
        watched_s = min(max(self.watched_s, BAR_GROWS_S[0]), BAR_GROWS_S[1])
        bar = BAR * (watched_s / BAR_GROWS_S[0]) ** BAR_GROWTH
        self.strength = sum(sorted(_signs(samples, usual))[-SIGNS:]) / SIGNS / bar
        self.strength = max(self.strength, _swing(samples) / SWING)
        self._strongest = max(self._strongest, self.strength)
        if self.strength >= 1:
            self.verdict = True
            self._crops.clear()
        elif self._strongest < PROMISING_SHARE and usual <= CLEAR_MISFIT and _can_tell(samples):
            self.verdict = False


@cache
def warm_up() -> None:
    """Load or compile the kernels now, so that the first face does not wait for it."""
    frame = Still.from_rgb(np.zeros((SIDE, SIDE, 3), np.uint8))
    crop = Crop.of(frame, average_face(np.full(2, SIDE / 2), SMALLEST_PX))
    life_evidence(shift_fields(crop.face), find_moves(crop, crop))


def _signs(samples: list[_Sample], usual_misfit: float) -> list[float]:
    """Each sample's evidence: of three steps in a row, or of its span less any jump within it."""
    steps = [0.0, *(sample.step for sample in samples), 0.0]
    jumps = [max(0.0, b - max(a, c)) for a, b, c in zip(steps, steps[1:], steps[2:], strict=False)]
    abrupt = [s.misfit > ABRUPT_MISFIT + ABRUPT_RATIO * usual_misfit for s in samples]
    signs = []
    for end, sample in enumerate(samples[1:], 2):
        sign = STEP_WORTH * min(steps[end - 2 : end + 1])
        if 0 < sample.span <= end and not any(abrupt[end - sample.span : end]):
            sign = max(sign, sample.spanned - max(jumps[end - sample.span : end]))
        speed = sum(each.speed for each in samples[max(0, end - 3) : end]) / 3
        signs.append(sign / (1 + (HASTY_NOISE - 1) * min(1.0, speed / HASTY_SPEED)))
    return signs


def _swing(samples: list[_Sample]) -> float:
    """How far the nose has gone in the newest run of ill-fitting steps, less the two of a cut."""
    run = list(takewhile(lambda sample: sample.misfit > ADRIFT_MISFIT, reversed(samples)))
    if len(run) < SWING_STEPS:
        return 0.0
    asides = np.array([nose_aside(sample.face) for sample in samples[-len(run) - 1 :]])
    return float(np.ptp(asides) - np.sort(np.abs(np.diff(asides)))[-2:].sum())


def _can_tell(samples: list[_Sample]) -> bool:
    """Whether a head that had moved as these did would have shown its depth."""
    sizes_px = sorted(sample.face.pupils_px for sample in samples)
    if samples[-1].time_s - samples[0].time_s < FLAT_AFTER_S:
        return False
    moved_px = max(abs(sample.face.centre - samples[-1].face.centre) for sample in samples)
    has_grown = sizes_px[-2] >= TELLING_GROWTH * sizes_px[1]  # the extremes may be flukes
    has_moved = moved_px >= TELLING_PUPILS * sizes_px[-1]
    return (has_grown or has_moved) and sizes_px[len(samples) // 2] >= CLEAR_PX
