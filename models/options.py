"""The choices that a user can make about matching. Light to import, for the command line."""

from dataclasses import dataclass
from enum import StrEnum

from canthus.models.errors import CanthusError

FALSE_ALARM_RANGE = (1e-6, 0.5)


class MatcherName(StrEnum):
    AUTO = "auto"
    RGD = "rgd"
    FUSED = "fused"


class EmbeddingName(StrEnum):
    PCA = "pca"
    MDS = "mds"
    ISOMAP = "isomap"
    LLE = "lle"
    LAPLACIAN = "laplacian"


class SvmName(StrEnum):
    ONE_VS_ALL = "one-vs-all"
    PAIRWISE = "pairwise"


class EvidenceName(StrEnum):
    ALL = "all"
    RAYS = "rays"
    """The first paper's error vector alone."""


@dataclass(frozen=True)
class Options:
    """How faces are matched and decided."""

    matcher: MatcherName = MatcherName.AUTO
    false_alarm: float = 0.003
    """The share of strangers' visits that may get a name. Lower names fewer people, and later."""
    embedding: EmbeddingName = EmbeddingName.PCA
    svm: SvmName = SvmName.ONE_VS_ALL
    evidence: EvidenceName = EvidenceName.ALL

    def __post_init__(self) -> None:
        low, high = FALSE_ALARM_RANGE
        if not low <= self.false_alarm <= high:
            raise CanthusError(
                f"the false-alarm rate is {self.false_alarm}; give a share from {low} to {high}"
            )
