"""Chooses views from a video or a camera: the best of each pose that the head passes through."""

import hashlib
import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from canthus.gallery.describe.describer import Observation
from canthus.gallery.describe.templates import TemplateMaker
from canthus.gallery.enrol.views import Offer, cropped_view, main_face, offered_view
from canthus.gallery.records import View
from canthus.models.errors import InputError, Reason
from canthus.models.face.frames import Frame
from canthus.models.face.sides import ABOVE_DEG

FRAMES, SECONDS, SHORTEST_STEP_S = 90, 60.0, 0.12
"""How many frames of a video are searched, of how much of it, and how close together at most."""
POSE_STEP_DEG = 15.0
FEWEST_VIEWS = 6
"""A head that hardly turns still gives this many, since its expression and light vary."""
CROWDED_SHARE = 0.25


@dataclass(frozen=True)
class _Find:
    view: View
    worth: float
    pose: tuple[int, bool]


def offer_from_frames(
    name: str, frames: Iterable[Frame], maker: TemplateMaker, duration_s: float = 0.0
) -> Offer:
    """Raises InputError if none of the frames has a face that can be enrolled."""
    finds, refusals, content = list[_Find](), list[InputError](), hashlib.sha256()
    for frame in _spaced(frames, min(duration_s, SECONDS) / FRAMES):
        content.update(np.ascontiguousarray(frame.grey[::8]).data)
        try:
            view = cropped_view(frame, main_face(name, frame, maker.describer), "", "frame")
            finds.append(_rated(name, view, maker))
        except InputError as error:
            refusals.append(error)
    crowded = [error for error in refusals if error.reason == Reason.SEVERAL_FACES]
    if len(crowded) > CROWDED_SHARE * len(finds):
        raise crowded[0]
    if not finds:
        nothing = InputError(name, "no frame arrived", "check the source")
        raise max(refusals, key=lambda error: error.reason != Reason.NO_FACE, default=nothing)
    finds.sort(key=lambda find: -find.worth)
    poses = [find.pose for find in finds]
    in_turn = sorted(range(len(finds)), key=lambda index: poses[:index].count(poses[index]))
    chosen = (finds[index].view for index in in_turn[: max(FEWEST_VIEWS, len(set(poses)))])
    views: list[tuple[View, Observation]] = [
        offered_view(name, replace(view, digest=content.hexdigest()), maker) for view in chosen
    ]
    return Offer(content.hexdigest(), views)


def _rated(name: str, view: View, maker: TemplateMaker) -> _Find:
    """Without the networks, which only the chosen views are worth."""
    _, seen = offered_view(name, view, maker, skip=maker.describer.template_keys)
    look = maker.describer.look(seen)
    pose = round(look.yaw_deg / POSE_STEP_DEG), look.condition.above_deg >= ABOVE_DEG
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
