"""Whether one tracked face is alive or a picture, from how it has moved. Time is the frames' own.

Each sample is compared with the one before, which is a step, and with an older one. A head changes
gradually, and again and again. A cut, a hand or a key frame is one or two steps that stand out, and
nothing that spans those counts.
"""

import math
from collections import deque
from dataclasses import dataclass
from functools import cache

import numpy as np

from canthus.models.arrays import Floats
from canthus.models.face.flatness import life_evidence, shift_fields
from canthus.models.face.frames import Frame, Still
from canthus.models.face.patches import SIDE, Crop, Moves, find_moves
from canthus.models.face.pose import Face, average_face

SMALLEST_PX = 24.0
"""Between the pupils. On a smaller face, compression moves the patches as much as life does."""
SAMPLE_S, IDLE_SAMPLE_S = 0.115, 0.39
"""Between samples, and between those of a face that has long shown next to nothing."""
SHORT_S, LONG_S = 0.35, 0.95
"""How much older the second sample is, by turns: for quick movements and for slow ones."""
WINDOW_S = 3.0
"""Evidence is gathered from this long."""
BAR, SIGNS = 7.6, 4
"""The mean of the strongest so many signs must reach this. tests/benchmarks/liveness.py sets it."""
BAR_GROWTH, BAR_GROWS_S = 0.1, (2.0, 60.0)
"""A print that is shown for longer has more chances, so the bar rises by this power of the time."""
LEAST_FOUND = 0.5
"""With a smaller share of the patches found, two samples say nothing."""
ABRUPT_MISFIT, ABRUPT_RATIO = 0.025, 1.5
"""A step is abrupt if its misfit is more than this much over this many times a usual step's."""
ADRIFT_MISFIT = 0.2
FLAT_SHARE, FLAT_AFTER_S, CLEAR_MISFIT = 0.55, 1.5, 0.06
"""A flat face has stayed under this share of the bar, for this long, in a picture this clear."""
TELLING_PUPILS, TELLING_GROWTH, TELLING_PX = 1.0, 1.3, 30.0
"""It has moved this far or grown this many times, and mostly been this large. No head would have
done so without showing a turn."""


@dataclass(frozen=True)
class _Sample:
    time_s: float
    face: Face
    step: float = 0.0
    """The evidence since the sample before."""
    misfit: float = 0.0
    """Of that step."""
    span: int = 0
    """How many steps back the older sample was, if there was one."""
    spanned: float = 0.0
    """The evidence since that."""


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
        self._most, self._is_long_turn = 0.0, False

    @property
    def is_adrift(self) -> bool:
        """Whether the last step matched so ill that the next sample needs a find of its own."""
        return bool(self._samples) and self._samples[-1].misfit > ADRIFT_MISFIT

    def is_due(self, face: Face, time_s: float, is_urgent: bool = False) -> bool:
        if self.verdict or face.pupils_px < SMALLEST_PX:
            return False
        is_idle = self.verdict is False or self.watched_s > WINDOW_S
        is_idle = is_idle and self.strength < FLAT_SHARE and not is_urgent
        return time_s - self.examined_s >= (IDLE_SAMPLE_S if is_idle else SAMPLE_S)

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
        self._judge()

    def _compare(self, now_s: float, crop: Crop) -> _Sample:
        fields = shift_fields(crop.face)

        def evidence(earlier: Crop) -> tuple[float, float]:
            self.moves = moves = find_moves(crop, earlier)
            is_found = moves.found_share > LEAST_FOUND
            return life_evidence(fields, moves) if is_found else 0.0, moves.misfit

        step, misfit = evidence(self._crops[-1][1])
        self._is_long_turn = not self._is_long_turn
        ages_s = [now_s - time_s for time_s, _ in reversed(self._crops)]
        wanted_s = LONG_S if self._is_long_turn and ages_s[-1] >= LONG_S else SHORT_S
        span = next((n for n, age_s in enumerate(ages_s, 1) if age_s >= wanted_s), 0)
        if span < 2:
            return _Sample(now_s, crop.face, step, misfit)
        return _Sample(now_s, crop.face, step, misfit, span, evidence(self._crops[-span][1])[0])

    def _judge(self) -> None:
        samples = list(self._samples)
        if len(samples) < 2:
            return
        usual = sorted(sample.misfit for sample in samples[1:])[2 * (len(samples) - 1) // 5]
        watched_s = min(max(self.watched_s, BAR_GROWS_S[0]), BAR_GROWS_S[1])
        bar = BAR * (watched_s / BAR_GROWS_S[0]) ** BAR_GROWTH
        self.strength = sum(sorted(_signs(samples, usual))[-SIGNS:]) / SIGNS / bar
        self._most = max(self._most, self.strength)
        is_clear = usual <= CLEAR_MISFIT and samples[-1].time_s - samples[0].time_s >= FLAT_AFTER_S
        if self.strength >= 1:
            self.verdict = True
            self._crops.clear()
        elif self.verdict is None and self._most < FLAT_SHARE and is_clear:
            self.verdict = False if _has_travelled([s.face for s in samples]) else None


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
        sign = min(steps[end - 2 : end + 1])
        if 0 < sample.span <= end and not any(abrupt[end - sample.span : end]):
            sign = max(sign, sample.spanned - max(jumps[end - sample.span : end]))
        signs.append(sign)
    return signs


def _has_travelled(faces: list[Face]) -> bool:
    sizes_px = sorted(face.pupils_px for face in faces)
    centres_px: Floats = np.array([face.centre_px for face in faces])
    has_grown = sizes_px[-2] >= TELLING_GROWTH * sizes_px[1]  # the extremes may be flukes
    has_moved = math.hypot(*np.ptp(centres_px, axis=0)) >= TELLING_PUPILS * sizes_px[-1]
    return (has_grown or has_moved) and sizes_px[len(faces) // 2] >= TELLING_PX
