"""Follows faces from frame to frame. Time is an argument, in seconds."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from uuid import uuid4

import numpy as np
from scipy.optimize import linear_sum_assignment

from canthus.models.arrays import Floats
from canthus.models.face.pose import Face
from canthus.models.face.regions import Region
from canthus.models.scoring.evidence import Doubt
from canthus.stream.liveness import Liveness

MOST_TRACKS = 64
GLIMPSE_S, WALKING_S, STANDING_S = 0.7, 2.0, 5.0
"""How long a track is kept without its face: if seen only once, if moving, and if at rest."""
COASTING_S = 1.0
"""How long an unseen face is assumed to keep its speed."""
FASTEST = 25.0
"""Pupil distances a second: a brisk walk across the picture."""
STANDING_SPEED, STANDING_GROWTH = 0.5, 0.08
"""Under this speed and growth a face is at rest: a detector's jitter gives about as much."""
LOST_S = 1.2
"""A face that was unseen for this long had time to change places with another."""
LARGEST_GROWTH, GROWTH_SLACK_PER_S = 1.6, 0.25
"""How many times a face's size may change in a step, and how that widens while it is unseen."""
CROSSING_PUPILS = 2.6
"""A head's width: nearer than this, one face hides part of the other."""
STRAYING_PUPILS = 6.0
"""A new face this near a track may be the one that the track has strayed from."""
HAIR_PUPILS = 2.9
"""How far above a face's centre its hair may reach, and move."""
JITTER_PUPILS = 1.8
"""How far from its expected place a face may be at once: less than a neighbour can be."""
SWERVE_SPEED, SWERVE_SHARE = 2.5, 0.4
"""How far a face may stray in a second: this much by leaning, and this share of its own speed."""
SPEED_MEMORY_S, GROWTH_MEMORY_S = 0.15, 1.0
"""The smoothing of each. Speed has to follow a turn within a step or two; size is noisier."""
MISS_COST, MISSES_COUNTED = 0.15, 3
"""Between two tracks that fit a face, the one that was seen last has the better claim."""
MOST_MISSES = 3
"""After this many, a face is left for the search to find again."""
NO_FIT = 10.0
"""Costlier than any pair that fits, so that the assignment gives up none of those for it."""


@dataclass(eq=False)
class Track:
    face: Face
    seen_s: float
    started_s: float
    id: str = field(default_factory=lambda: uuid4().hex)
    velocity_px: Floats = field(default_factory=lambda: np.zeros(2))
    sightings: int = 1
    best_score: float = 0.0
    missed: int = 0
    """How many attempts to find it again have failed in a row."""
    doubt: Doubt = Doubt.NONE
    growth: float = 0.0
    """Of the logarithm of its size, in a second."""
    liveness: Liveness = field(default_factory=Liveness)

    @property
    def speed(self) -> float:
        """In pupil distances a second."""
        return math.hypot(*self.velocity_px) / self.face.pupils_px

    def shift_px(self, time_s: float) -> Floats:
        return self.velocity_px * min(time_s - self.seen_s, COASTING_S)

    def expected(self, time_s: float) -> Face:
        return Face(self.face.points_px + self.shift_px(time_s))

    def sweep(self, time_s: float, since_s: float, sides: float, below: float) -> Region:
        """What the head passed over between two times, with margins in pupil distances."""
        (x0, y0), (x1, y1) = (self.face.centre_px + self.shift_px(t) for t in (since_s, time_s))
        size = self.face.pupils_px
        return Region(
            min(x0, x1) - sides * size,
            min(y0, y1) - HAIR_PUPILS * size,
            max(x0, x1) + sides * size,
            max(y0, y1) + below * size,
        )

    def cost(self, face: Face, time_s: float) -> float:
        """How unlike this track's next step a face is. Above 1 it is someone else."""
        elapsed_s, size = time_s - self.seen_s, max(self.face.pupils_px, face.pupils_px)
        unsure = FASTEST if self.sightings == 1 else SWERVE_SPEED + SWERVE_SHARE * self.speed
        gap = math.hypot(*(face.centre_px - self.face.centre_px - self.shift_px(time_s))) / size
        growth = abs(math.log(face.pupils_px / self.face.pupils_px)) / math.log(LARGEST_GROWTH)
        unseen_s = min(elapsed_s, COASTING_S)
        reach = JITTER_PUPILS + unsure * unseen_s
        return math.hypot(gap / reach, growth / (1 + GROWTH_SLACK_PER_S * unseen_s))

    def move(self, face: Face, time_s: float) -> None:
        elapsed_s = time_s - self.seen_s
        if elapsed_s > 0:
            measured = (face.centre_px - self.face.centre_px) / elapsed_s
            trust = 1.0 if self.sightings == 1 else elapsed_s / (elapsed_s + SPEED_MEMORY_S)
            self.velocity_px = self.velocity_px + trust * (measured - self.velocity_px)
            growth = math.log(face.pupils_px / self.face.pupils_px) / elapsed_s
            self.growth += elapsed_s / (elapsed_s + GROWTH_MEMORY_S) * (growth - self.growth)
        if self.missed > 1:
            self.doubt = max(self.doubt, Doubt.LOST if elapsed_s > LOST_S else Doubt.CROSSED)
        self.face, self.seen_s, self.missed = face, time_s, 0
        self.sightings, self.best_score = self.sightings + 1, max(self.best_score, face.score)

    def halt(self, time_s: float) -> None:
        """Take it to have stood still until this time."""
        self.velocity_px, self.growth, self.seen_s = np.zeros(2), 0.0, max(self.seen_s, time_s)

    def is_over(self, time_s: float) -> bool:
        standing = self.speed < STANDING_SPEED and abs(self.growth) < STANDING_GROWTH
        patience_s = STANDING_S if standing else WALKING_S
        return self.missed > 0 and time_s - self.seen_s > (
            GLIMPSE_S if self.sightings == 1 else patience_s
        )


class Tracker:
    def __init__(self) -> None:
        self.tracks: list[Track] = []
        self._split: list[Track] = []
        """Tracks whose last face was someone else's. They end late, as their own may come back."""
        self._interrupted: list[Track] = []
        """Tracks that have not had a face since a break in the frames, and may be anywhere."""

    def update(
        self,
        faces: Sequence[Face],
        sought: Sequence[Track],
        time_s: float,
        may_start: Callable[[Face], bool] = lambda _: True,
    ) -> list[Track]:
        """Give each face to a track, or start one. Returns the tracks that got a face.

        Those of `sought` that get none have missed once more.
        """
        seen, taken = [], set()
        free = [track for track in self.tracks if track.seen_s != time_s]  # one face a frame
        if faces and free:
            costs = np.array([[track.cost(face, time_s) for face in faces] for track in free])
            claims = np.array([[MISS_COST * min(track.missed, MISSES_COUNTED)] for track in free])
            pairs = linear_sum_assignment(np.where(costs > 1, NO_FIT, costs + claims))
            for row, column in zip(*pairs, strict=True):
                if costs[row, column] <= 1:
                    free[row].move(faces[column], time_s)
                    seen.append(free[row])
                    taken.add(column)
        self._interrupted = [t for t in self._interrupted if t in self.tracks and t not in seen]
        for track in sought:
            track.missed += track not in seen
        for column, face in enumerate(faces):
            if column not in taken and len(self.tracks) < MOST_TRACKS and may_start(face):
                seen.append(self.start(face, time_s))
        for track in seen:
            if any(_crossing(track, other, time_s) for other in self.tracks if other is not track):
                track.doubt = max(track.doubt, Doubt.CROSSED)
        return seen

    def start(self, face: Face, time_s: float) -> Track:
        near = any(
            abs(other.expected(time_s).centre - face.centre)
            < STRAYING_PUPILS * max(face.pupils_px, other.face.pupils_px)
            for other in self.tracks
            if other.started_s != time_s  # it cannot have strayed yet
        )
        doubt = Doubt.CROSSED if near or self._interrupted else Doubt.NONE
        self.tracks.append(Track(face, time_s, time_s, best_score=face.score, doubt=doubt))
        return self.tracks[-1]

    def rivals(self, track: Track) -> list[Track]:
        """The tracks without a face of their own that this one's newest fits, best first.

        One that was split is among them, since its own face may only have been hidden a moment.
        """
        faceless = [*(other for other in self.tracks if other.missed), *self._split]
        costs = {other: other.cost(track.face, track.seen_s) for other in faceless}
        return sorted((other for other in costs if costs[other] <= 1), key=costs.__getitem__)

    def split(self, track: Track, heir: Track | None = None) -> Track:
        """The track's newest face is someone else's. Returns the track that goes on with it."""
        self.tracks.remove(track)
        self._split.append(track)
        if heir and heir in self._split:
            self._split.remove(heir)
            self.tracks.append(heir)
        if heir:
            heir.move(track.face, track.seen_s)
            return heir
        new = self.start(track.face, track.seen_s)
        new.velocity_px, new.doubt = track.velocity_px, Doubt.CROSSED
        return new

    def interrupt(self, time_s: float, doubt: Doubt, stretch: Floats) -> None:
        """Frames go on from this time, after a gap or with their (x, y) sides so stretched.

        Each face is sought where it was, for as long as if it had only now gone out of sight.
        """
        for track in self.tracks:
            track.halt(time_s)
            track.face = Face(track.face.points_px * stretch, track.face.score)
            track.doubt = max(track.doubt, doubt)
        self._interrupted = list(self.tracks)

    def take_ended(self, time_s: float) -> list[Track]:
        """Remove and return the tracks that are over."""
        ended = [track for track in self.tracks if track.is_over(time_s)]
        ended += [track for track in self._split if time_s - track.seen_s > WALKING_S]
        self.tracks = [track for track in self.tracks if track not in ended]
        self._split = [track for track in self._split if track not in ended]
        return ended


def _crossing(track: Track, other: Track, time_s: float) -> bool:
    """Close, and not merely side by side."""
    size = max(track.face.pupils_px, other.face.pupils_px)
    gap = math.hypot(*(track.face.centre_px - other.face.centre_px - other.shift_px(time_s)))
    passing = math.hypot(*(track.velocity_px - other.velocity_px)) > STANDING_SPEED * size
    return passing and gap < CROSSING_PUPILS * size and time_s - other.seen_s < COASTING_S
