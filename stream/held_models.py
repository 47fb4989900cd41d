"""The people's ray models that a worker holds, so that each crosses the bus once."""

from collections.abc import Generator
from typing import Any

from canthus.models.arrays import Arrays
from canthus.models.rgd import RayModel
from canthus.stream.messages import MODELS_HELD, AskShortlist, Request, Shortlist


class HeldModels:
    """Cameras may share one, with any number of exchanges in flight."""

    def __init__(self) -> None:
        self._models: dict[str, RayModel] = {}
        self._revision = -1

    def shortlisted(self, track: str, look: Arrays) -> Generator[Request, Any, dict[str, RayModel]]:
        """Ask against whom this look's error vectors are wanted, and return their models."""
        if len(self._models) > MODELS_HELD:
            self._models = {}
        held, revision = self._models, self._revision
        reply: Shortlist = yield AskShortlist(
            track=track, look=look, held=list(held)[:MODELS_HELD], revision=revision
        )
        if reply.revision != self._revision:
            self._models, self._revision = {}, reply.revision
        new = {id: RayModel.from_arrays(arrays) for id, arrays in reply.models.items()}
        self._models |= new
        known = held | new if reply.revision == revision else new
        return {id: known[id] for id in reply.people if id in known}
