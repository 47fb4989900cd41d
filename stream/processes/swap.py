"""A change to the cameras that a host's workers watch."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

from canthus.stream.capture.cameras import Camera
from canthus.stream.processes.placement import Placement


@dataclass(frozen=True)
class Swap:
    """A camera that has to connect again is both `gone` and `fresh`."""

    gone: Sequence[str] = ()
    fresh: Sequence[Camera] = ()
    rezoned: Sequence[Camera] = ()

    @classmethod
    def between(cls, before: Mapping[str, Camera], after: Mapping[str, Camera]) -> Self:
        """A camera that is the same in both is left alone."""
        kept = {n for n in before.keys() & after.keys() if before[n].is_rezoned(after[n])}
        return cls(
            gone=[name for name in before if name not in kept],
            fresh=[camera for name, camera in after.items() if name not in kept],
            rezoned=[after[name] for name in kept if after[name] != before[name]],
        )

    def apply(self, placement: Placement) -> None:
        for name in self.gone:
            placement.remove(name)
        for camera in self.fresh:
            placement.add(camera)
        for camera in self.rezoned:
            placement.rezone(camera)
