"""Chooses views from a video or a camera: the best of each pose that the head passes through."""

import hashlib
import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from canthus.gallery.describe.templates import TemplateMaker
from canthus.gallery.enrol.views import Offer, cropped_view, main_face, offered_view
from canthus.gallery.records import View
from canthus.models.errors import InputError, Reason
from canthus.models.face.frames import Frame
from canthus.models.face.sides import Side

FRAMES, SECONDS, SHORTEST_STEP_S = 90, 60.0, 0.12
"""How many frames of a video are searched, of how much of it, and how close together at most."""
POSE_STEP_DEG = 15.0
CROWDED_SHARE = 0.25
STRETCHES = 6
"""Each of these parts of a sweep gives a view. So a head that hardly turns still gives several
expressions, and a second person in it is noticed."""


@dataclass(frozen=True, eq=False)
class _Find:
    view: View
    worth: float
    pose: tuple[int, tuple[Side, ...]]


class Sweep:
    """Gathers views frame by frame. Until its offer is enrolled, they are in memory only."""

    def __init__(self, name: str) -> None:
        self._name, self._content = name, hashlib.sha256()
        self._finds: list[_Find] = []
        """In the order of their frames."""
        self._found = 0
        self._refusals: dict[Reason | None, InputError] = {}
        self._crowded = 0

    @property
    def sides(self) -> tuple[Side, ...]:
        """Those that are done."""
        return tuple(side for side in Side if any(side in f.view.sides for f in self._finds))

    def add(self, frame: Frame, maker: TemplateMaker) -> InputError | None:
        """Returns why the frame is of no use, if it is not."""
        self._content.update(np.ascontiguousarray(frame.grey[::8]).data)
        try:
            view = cropped_view(frame, main_face(self._name, frame, maker.describer), "", "frame")
            self._finds.append(_rated(self._name, view, maker))
        except InputError as error:
            self._refusals.setdefault(error.reason, error.with_traceback(None))
            self._crowded += error.reason == Reason.SEVERAL_FACES
            return error
        self._found += 1
        if len(self._finds) > FRAMES:
            self._finds.remove(self._ranked()[-1])
        return None

    def chosen(self) -> list[View]:
        """The best of each pose, and of each stretch of time."""
        finds = self._finds
        best = self._ranked()[: len({find.pose for find in finds})]
        for part in range(STRETCHES):
            stretch = finds[part * len(finds) // STRETCHES : (part + 1) * len(finds) // STRETCHES]
            if stretch and not any(find in best for find in stretch):
                best.append(max(stretch, key=lambda find: find.worth))
        return [find.view for find in best]

    def offer(self, maker: TemplateMaker) -> Offer:
        """Raises InputError if none of the frames has a face that can be enrolled."""
        if self._crowded > CROWDED_SHARE * self._found:
            raise self._refusals[Reason.SEVERAL_FACES]
        if not self._finds:
            nothing = InputError(self._name, "no frame arrived", "check the source")
            raise max(
                self._refusals.values(),
                key=lambda error: error.reason != Reason.NO_FACE,
                default=nothing,
            )
        digest, chosen = self._content.hexdigest(), self.chosen()
        views = [offered_view(self._name, replace(view, digest=digest), maker) for view in chosen]
        ids = {view.id for view in chosen}
        return Offer(digest, views, in_time=[f.view.id for f in self._finds if f.view.id in ids])

    def _ranked(self) -> list[_Find]:
        """The best of every pose, then the second best of every pose, and so on."""
        finds = sorted(self._finds, key=lambda find: -find.worth)
        poses = [find.pose for find in finds]
        in_turn = sorted(range(len(finds)), key=lambda index: poses[:index].count(poses[index]))
        return [finds[index] for index in in_turn]


def offer_from_frames(
    name: str, frames: Iterable[Frame], maker: TemplateMaker, duration_s: float = 0.0
) -> Offer:
    sweep = Sweep(name)
    for frame in _spaced(frames, min(duration_s, SECONDS) / FRAMES):
        sweep.add(frame, maker)
    return sweep.offer(maker)


def _rated(name: str, view: View, maker: TemplateMaker) -> _Find:
    """Without the networks, which only the chosen views are worth."""
    view, seen = offered_view(name, view, maker, skip=maker.describer.template_keys)
    look = maker.describer.look(seen)
    pose = round(look.yaw_deg / POSE_STEP_DEG), view.sides
    return _Find(view, seen.face.score * look.weight, pose)


def _spaced(frames: Iterable[Frame], step_s: float) -> Iterator[Frame]:
    first_s, next_s = None, -math.inf
    for frame in frames:
        first_s = frame.time_s if first_s is None else first_s
        if frame.time_s > first_s + SECONDS:
            return
        if frame.time_s >= next_s:
            next_s = frame.time_s + max(step_s, SHORTEST_STEP_S)
            yield frame
