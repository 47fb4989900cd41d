"""The people's ray models that one camera holds, so that each crosses the bus once."""

from collections.abc import Generator
from typing import Any

from canthus.models.arrays import Arrays
from canthus.models.rgd import RayModel
from canthus.stream.messages import MODELS_HELD, AskShortlist, Request, Shortlist


class HeldModels:
    def __init__(self) -> None:
        self._models: dict[str, RayModel] = {}
        self._revision = -1

    def shortlisted(self, track: str, look: Arrays) -> Generator[Request, Any, dict[str, RayModel]]:
        """Ask against whom this look's error vectors are wanted, and return their models."""
        held = self._models if len(self._models) <= MODELS_HELD else {}
        reply: Shortlist = yield AskShortlist(
            track=track, look=look, held=list(held), revision=self._revision
        )
        self._models = held if reply.revision == self._revision else {}
        self._models |= {id: RayModel.from_arrays(arrays) for id, arrays in reply.models.items()}
        self._revision = reply.revision
        return {id: self._models[id] for id in reply.people if id in self._models}
