"""The kinds of vector that a face is turned into. Each has its own key, size and whitening."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from canthus.gallery.describe.embedder import Embedder
from canthus.gallery.parameters import Fitted, fingerprint
from canthus.models.arrays import Floats
from canthus.models.face import framing
from canthus.models.face.appearance import APPEARANCE_SIZE, appearance
from canthus.models.face.frames import Frame
from canthus.models.face.frontal import Frontal
from canthus.models.face.pose import Face
from canthus.models.scoring.evidence import APPEARANCE
from canthus.models.scoring.whitening import Whitening, unit


class Appearance:
    """Gabor magnitudes and gradient histograms of the frontal picture."""

    name, size = APPEARANCE, APPEARANCE_SIZE

    def __init__(self, fitted: Fitted) -> None:
        self._fitted = fitted

    def fingerprint(self) -> bytes:
        return fingerprint(self.name)

    def read(self, frame: Frame, face: Face, frontal: Frontal, sides: Sequence[int]) -> Floats:
        return appearance(frontal.grey, face.yaw_deg)

    def whiten(self, raw: Floats, view_terms: Floats) -> Floats:
        return Whitening.from_arrays(self._fitted(self.name))(raw, view_terms)


class NetworkChannel:
    """A network's embedding. With no `fitted` parameters, as for a user's own, it is left plain."""

    def __init__(self, name: str, embedder: Embedder, fitted: Fitted | None) -> None:
        self.name, self.embedder, self._fitted = name, embedder, fitted

    @cached_property
    def size(self) -> int:
        if self._fitted:
            return int(self._fitted(self.name)["directions"].shape[1])
        return len(self.embedder(np.zeros((*[self.embedder.crop.side] * 2, 3), np.uint8)))

    def fingerprint(self) -> bytes:
        return fingerprint(self.name, "framing") if self._fitted else self.embedder.fingerprint()

    def read(self, frame: Frame, face: Face, frontal: Frontal, sides: Sequence[int]) -> Floats:
        """It sees the face as it is for a 1 in `sides`, and mirrored for a -1."""
        adjusted = self._fitted("framing")[self.name] if self._fitted else framing.USUAL
        picture = framing.crop(frame, face, self.embedder.crop, adjusted)
        return np.asarray(np.mean([self.embedder(picture[:, ::side]) for side in sides], axis=0))

    def whiten(self, raw: Floats, view_terms: Floats) -> Floats:
        if self._fitted is None:
            return unit(raw)
        return Whitening.from_arrays(self._fitted(self.name))(raw, view_terms)


type Channel = Appearance | NetworkChannel
