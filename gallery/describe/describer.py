"""Finds faces and turns each into vectors, in the way that the chosen matcher does."""

import hashlib
import logging
import math
import os
from collections.abc import Collection, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from canthus.gallery import parameters
from canthus.gallery.describe import weights
from canthus.gallery.describe.channels import Appearance, Channel, NetworkChannel
from canthus.gallery.describe.embedder import Embedder, published_embedders
from canthus.gallery.describe.haar import HaarEyes, HaarFinder
from canthus.gallery.describe.tight_crops import face_that_fills
from canthus.gallery.describe.yunet import YuNet
from canthus.models.arrays import Arrays, Floats
from canthus.models.endocanthions import find_endocanthions
from canthus.models.errors import CanthusError
from canthus.models.face.appearance import sharpness
from canthus.models.face.condition import Condition, ConditionReader, condition_features, grain
from canthus.models.face.frames import Frame, Still
from canthus.models.face.frontal import Frontal, Frontaliser
from canthus.models.face.landmarks import Landmarker
from canthus.models.face.pose import Face, average_face
from canthus.models.face.regions import Finder, Region, merge_faces, same_place
from canthus.models.options import MatcherName, Options
from canthus.models.rgd import RayFace, error_vector, fit_model
from canthus.models.scoring.evidence import APPEARANCE, NETWORK, RAYS
from canthus.models.scoring.look import Look, Origin
from canthus.models.scoring.population import Population
from canthus.models.scoring.ray_training import ray_face
from canthus.models.scoring.whitening import view_terms

SMALLEST_PUPILS_PX = 12.0
MOST_FACES = 64
MOST_STEADYING = 0.5
"""In pupil distances. Points that move further than this have left the face."""
MOST_ROLL_DEG = 50.0
"""A head that leans further is on its side, and the finders' points are then unsure."""
TEMPLATE_VERSION = 3
"""Raise it when a change to the code makes stored templates stale. They are then rebuilt."""
BOTH_SIDES = (1, -1)
"""Worth twice the cost in a template."""
_FIRST_SEARCH_PX = 224
_SEARCH_SECONDS = 12
"""A photo may cost as much searching as this many seconds of video."""

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Observation:
    """What is measured on one face."""

    face: Face
    frontal: Frontal
    endocanthions_px: Floats
    """In the frontal picture."""
    detail_px: float
    raw: dict[str, Floats]
    """Each channel's vector, before whitening."""
    fit: float
    """The landmarker's belief that the five points are on a face."""
    origin: Origin = Origin.PHOTO
    grain: float = 0.0
    is_in_frame: bool = True
    """False if an eye, the nose or a corner of the mouth lies beyond the picture's edge."""

    @property
    def condition_features(self) -> Floats:
        return condition_features(self.frontal.grey, self.raw[APPEARANCE], self.fit)

    @cached_property
    def rays(self) -> RayFace:
        return ray_face(self.frontal.grey, self.endocanthions_px, self.frontal.parallax)


class Describer:
    """Not for sharing between threads. Its parts are loaded when they are first used."""

    def __init__(
        self,
        networks: weights.Weights | None,
        own_embedder: Path | None = None,
        fitted: parameters.Fitted = parameters.load,
    ) -> None:
        self.name = MatcherName.FUSED if networks else MatcherName.RGD
        self.own_embedder, self.fitted, self._networks = own_embedder, fitted, networks
        self.channels: list[Channel] = [Appearance(fitted)]
        if own_embedder:
            signed = os.environ.get("CANTHUS_EMBEDDER_INPUT") == "signed"
            self.channels.append(
                NetworkChannel(NETWORK, Embedder(own_embedder, signed=signed), None)
            )
        elif networks:
            self.channels += [
                NetworkChannel(*pair, fitted) for pair in published_embedders(networks).items()
            ]

    def copy(self) -> Describer:
        """For another thread."""
        return Describer(self._networks, self.own_embedder, self.fitted)

    @classmethod
    def load(cls, options: Options, fetch: bool = False) -> Describer:
        """With `fetch`, weights that are missing are downloaded."""
        if options.matcher == MatcherName.RGD:
            return cls(None)
        networks = weights.locate(fetch)
        if networks is None and options.matcher == MatcherName.FUSED:
            raise CanthusError(
                f"the fused matcher's weights are not in {weights.folder()}; "
                "run `canthus models fetch`, or use --matcher rgd"
            )
        if networks is None:
            _log.warning(_NO_WEIGHTS)
            return cls(None)
        own = os.environ.get("CANTHUS_EMBEDDER")
        return cls(networks, Path(own) if own else None)

    @cached_property
    def template_keys(self) -> dict[str, str]:
        """For each channel and the rays, a name for everything that its templates depend on."""
        geometry = parameters.fingerprint("shape", "landmarks", "eyes", "condition")
        parts = {channel.name: channel.fingerprint() for channel in self.channels}
        return {
            name: f"{self.name}/{name}-{TEMPLATE_VERSION}-{_digest(geometry + fingerprint)}"
            for name, fingerprint in (parts | {RAYS: parameters.fingerprint(RAYS)}).items()
        }

    @cached_property
    def key(self) -> str:
        """Two describers with one key make the same vectors."""
        return f"{self.name}-{_digest(' '.join(self.template_keys.values()).encode())}"

    @cached_property
    def finder(self) -> Finder:
        return YuNet(self._networks.detector) if self._networks else self._haar

    def faces(self, frame: Frame, *, main_only: bool = False) -> list[Face]:
        """Every face in a picture, largest first. `main_only` spares the search for far smaller
        ones once a face is found."""
        height, width = frame.grey.shape
        margin = 0.12 * min(height, width)  # a tightly cropped face needs room around it
        region = Region(-margin, -margin, width + margin, height + margin)
        finder = self.finder
        affordable = math.sqrt(_SEARCH_SECONDS * finder.SEARCH_PIXELS_PER_S / region.area)
        finest = min(1.3 * finder.SEARCH_PUPILS_PX / SMALLEST_PUPILS_PX, affordable)
        scale = min(finest, _FIRST_SEARCH_PX / max(region.width, region.height))
        faces: list[Face] = []
        while True:
            for found in finder.search(frame, region, scale)[:MOST_FACES]:
                if not any(same_place(found, face) for face in faces):
                    again = finder.confirm(frame, found)
                    faces += [again] if again and again.score >= finder.PHOTO_SCORE else []
            if main_only and faces:
                largest = max(face.pupils_px for face in faces)
                finest = min(finest, 2 * finder.SEARCH_PUPILS_PX / largest)
            if scale >= finest:
                break
            scale = min(finest, 4 * scale)
        if not faces and (tight := face_that_fills(frame, self._haar)):
            return [tight]
        return sorted(merge_faces(faces), key=lambda face: -face.pupils_px)[:MOST_FACES]

    def steadied(self, frame: Frame, face: Face) -> Face:
        """YuNet's points wander, and fall short on a profile. The landmarker's do less so."""
        if not self._networks:
            return face
        fitted = self._landmarker.judge(frame, self._landmarker.refine(frame, face))
        gap = np.hypot(*(fitted.points_px - face.points_px).T).mean()
        agrees = fitted.score > 0.2 and gap < MOST_STEADYING * face.pupils_px
        return Face(fitted.points_px, face.score) if agrees else face

    def observe(
        self, frame: Frame, found: Face, sides: Sequence[int] = (1,), skip: Collection[str] = ()
    ) -> Observation:
        """`sides` are as in `NetworkChannel.read`. The channels named in `skip` are not read."""
        face = self.steadied(frame, found)
        frontal = self._frontalise(frame, face)
        corners = find_endocanthions(frontal.grey, self.eyes, self.fitted("eyes")["steps"])
        # The appearance is always read, since the face's condition is told from it.
        wanted = [c for c in self.channels if c.name == APPEARANCE or c.name not in skip]
        raw = {channel.name: channel.read(frame, face, frontal, sides) for channel in wanted}
        slope, offset = self.fitted("eyes")["detail"]
        detail_px = min(face.pupils_px, math.exp(slope * sharpness(frontal.grey) + offset))
        fit = self._landmarker.judge(frame, face).score
        inside = bool(((face.points_px >= 0) & (face.points_px < frame.grey.shape[::-1])).all())
        noise = grain(frame.grey, face, frontal.grey)
        return Observation(
            face, frontal, corners, detail_px, raw, fit, grain=noise, is_in_frame=inside
        )

    def look(self, seen: Observation) -> Look:
        face, terms = seen.face, view_terms(seen.face, seen.detail_px)
        read = [channel for channel in self.channels if channel.name in seen.raw]
        vectors = {channel.name: channel.whiten(seen.raw[channel.name], terms) for channel in read}
        return Look(
            vectors, seen.detail_px, face.yaw_deg, face.turn_deg, self.condition(seen), seen.origin
        )

    def condition(self, seen: Observation) -> Condition:
        condition = ConditionReader(**self.fitted("condition"))(seen.condition_features)
        if seen.origin == Origin.SCAN:  # it was posed here, and a bald head can pass for a cap
            return Condition(condition.above_deg)
        condition = replace(condition, grain=seen.grain)
        if not seen.is_in_frame:
            condition = replace(condition, covered=1 - condition.tilted)
        return replace(condition, tilted=1.0) if seen.face.roll_deg > MOST_ROLL_DEG else condition

    @cached_property
    def population(self) -> Population:
        """In the channels that it was fitted for, which a user's own embedder is not."""
        arrays = self.fitted("population")
        own = NETWORK if self.own_embedder else None
        return Population.from_arrays({name: a for name, a in arrays.items() if name != own})

    def shipped_calibration(self) -> Arrays:
        """For these channels, or with a user's own embedder for SFace in its place."""
        return self.fitted(f"calibration_{('rgd', 'sface', 'fused')[len(self.channels) - 1]}")

    def warm_up(self) -> None:
        """Load and compile everything now, so that the first face does not wait for it."""
        frame = Still.from_rgb(np.full((128, 128, 3), 128, np.uint8))
        face = average_face(np.array([64.0, 64.0]), 24)
        networks = {c.name: c.embedder for c in self.channels if isinstance(c, NetworkChannel)}
        # Networks load without Python's lock, and so beside the compiled kernels, which hold it.
        with ThreadPoolExecutor(1, "load") as thread:
            loads = [thread.submit(embedder.load) for embedder in networks.values()]
            seen, mean = self.observe(frame, face, skip=networks), parameters.mean_surface()
            error_vector(seen.rays, fit_model(mean, mean, seen.rays))
            self.finder.warm_up(frame)
        for load in loads:
            load.result()
        self.finder.follow(frame, face)
        self.finder.glance(frame, face)
        self.look(self.observe(frame, face))

    @cached_property
    def eyes(self) -> HaarEyes:
        return HaarEyes()

    @cached_property
    def _haar(self) -> HaarFinder:
        return HaarFinder(self._landmarker)

    @cached_property
    def _landmarker(self) -> Landmarker:
        return Landmarker(**self.fitted("landmarks"))

    @cached_property
    def _frontalise(self) -> Frontaliser:
        return Frontaliser(parameters.mean_surface())


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:16]


_NO_WEIGHTS = (
    "using the rgd matcher, since the fused one's weights are not here; "
    "`canthus models fetch` gets them, and more people are then recognised"
)
