"""Synthetic heads from ICT-FaceKit's statistical model (Li et al. 2020), for fitting and trials."""

from dataclasses import dataclass
from pathlib import Path
from zipfile import BadZipFile

import numpy as np

from canthus.app.fitting.shape import ENDOCANTHIONS, NOSE_TIP
from canthus.models.arrays import Floats, Ints
from canthus.models.errors import InputError
from canthus.models.shape.meshes import Mesh

FILE = "scans/ict-facekit/ict_facekit.npz"
"""Where the fitting data keeps it."""
KINSHIP = 0.12
"""The share of the variance between faces that the people of one population have in common."""

# How far each blend shape goes at full strength; a name stands for both its sides.
EXPRESSIONS = {
    "smile": {"mouthSmile": 0.9, "cheekSquint": 0.4, "mouthDimple": 0.2},
    "laugh": {"mouthSmile": 1.0, "jawOpen": 0.45, "cheekSquint": 0.6, "eyeSquint": 0.5},
    "random": {},
}


@dataclass(frozen=True)
class FaceKit:
    """A head is `neutral` plus weighted identity and expression modes, in mm, looking along +Z."""

    neutral: Floats
    triangles: Ints
    identity_modes: Floats
    """(modes, vertices * 3)."""
    expression_modes: Floats
    expression_names: list[str]
    landmarks: Ints
    """The vertices of the 68 Multi-PIE points."""

    @classmethod
    def load(cls, path: Path) -> FaceKit:
        try:
            with np.load(path) as file:
                size = file["neutral"].size
                return cls(
                    file["neutral"].astype("f8"),
                    file["triangles"].astype("i8"),
                    file["identity_modes"].astype("f4").reshape(-1, size),
                    file["expression_modes"].astype("f4").reshape(-1, size),
                    [str(name).split("_")[0] for name in file["expression_names"]],
                    file["landmarks68"],
                )
        except OSError, ValueError, KeyError, TypeError, EOFError, BadZipFile:
            fix = "give ict_facekit.npz, or a folder of scans"
            raise InputError(path, "no head model could be read from it", fix) from None

    @property
    def fiducials(self) -> Ints:
        """The vertices of the nose tip and both endocanthions."""
        return self.landmarks[[NOSE_TIP, *ENDOCANTHIONS]]

    def head(self, seed: int, population: int | None = None) -> Mesh:
        """The person with this number, at rest: of all the world, or of one population in it."""
        weights = np.random.default_rng(seed).standard_normal(len(self.identity_modes), "f4")
        if population is not None:
            shared = np.random.default_rng([population, 5]).standard_normal(len(weights), "f4")
            weights = KINSHIP**0.5 * shared + (1 - KINSHIP) ** 0.5 * weights
        return Mesh(self.neutral + (weights @ self.identity_modes).reshape(-1, 3), self.triangles)

    def movement(self, kind: str, rng: np.random.Generator) -> Floats:
        """(vertices, 3) mm by which one of EXPRESSIONS, or a face at "rest", moves the head."""
        count = len(self.expression_names)
        weights = rng.uniform(0, 0.1, count) * (rng.random(count) < 0.3)  # no face holds still
        if kind == "random":
            weights[rng.choice(count, 5, replace=False)] = rng.uniform(0.3, 1.0, 5)
        elif kind != "rest":
            full = np.array([EXPRESSIONS[kind].get(name, 0) for name in self.expression_names])
            weights += full * rng.uniform(0.6, 1.0) * rng.uniform(0.8, 1.0, count)
        moved = np.flatnonzero(weights)
        return np.asarray(weights[moved].astype("f4") @ self.expression_modes[moved]).reshape(-1, 3)

    def pulling(self, head: Mesh, kind: str, rng: np.random.Generator) -> Mesh:
        return head.with_vertices(head.vertices + self.movement(kind, rng))
