"""Everyone's templates in memory, kept in step with the store."""

import logging

import numpy as np

from canthus.gallery.describe.describer import Describer
from canthus.gallery.describe.templates import TemplateMaker, channels_key
from canthus.gallery.records import Person
from canthus.gallery.store.store import Store
from canthus.models.arrays import Arrays, Floats, Ints
from canthus.models.compiled import compiled

_LEVELS = 2047
_log = logging.getLogger(__name__)


class Roster:
    """A row for each person whom a camera can recognise, then one for each look-alike."""

    def __init__(self, store: Store, describer: Describer) -> None:
        self.store, self.maker = store, TemplateMaker(describer)
        self.revision = -1
        self.people: list[Person] = []
        self.rows: dict[str, int] = {}
        """Each person's row, by id."""
        self._key = channels_key(describer)
        self._table: Arrays = {}

    def __len__(self) -> int:
        return len(self._table.get("traits", ()))

    def size(self, channel: str) -> int | None:
        """The length of a channel's vectors, if anyone has one."""
        return self._table[channel].shape[1] if channel in self._table else None

    @property
    def traits(self) -> Floats:
        return self._table["traits"]

    def refresh(self) -> bool:
        """Whether anything had changed. Templates that this matcher lacks are built and stored."""
        revision = self.store.revision()
        if revision == self.revision:
            return False
        people = [person for person in self.store.people() if person.views]
        held = {(person.id, person.revision): row for row, person in enumerate(self.people)}
        kept = [person for person in people if (person.id, person.revision) in held]
        fresh = self._load([p for p in people if (p.id, p.revision) not in held])
        rows = [*fresh.values(), *(one.arrays for one in self.store.lookalikes(self._key))]
        old = [held[person.id, person.revision] for person in kept]
        self._table = {
            name: np.concatenate(
                ([self._table[name][old]] if old else [])
                + ([[row[name] for row in rows]] if rows else [])
            )
            for name in (rows[0] if rows else self._table if old else ())
        }
        self.people = kept + [person for person in people if person.id in fresh]
        self.rows = {person.id: row for row, person in enumerate(self.people)}
        self.revision = revision
        return True

    def similarities(self, channels: dict[str, Floats]) -> dict[str, Floats]:
        """For each channel, the cosine with every row."""
        cosines = {}
        for name, vector in channels.items():
            scale = max(float(np.abs(vector).max()), 1e-9) / _LEVELS
            products = _products(self._table[name], np.rint(vector / scale).astype(np.int16))
            cosines[name] = products * self._table[f"{name}_scale"] * scale
        return cosines

    def _load(self, people: list[Person]) -> dict[str, Arrays]:
        found = dict(self.store.templates(self._key, [person.id for person in people]))
        missing = [person for person in people if person.id not in found]
        if len(missing) > 1:
            _log.info(
                "preparing %d people for the %s matcher", len(missing), self.maker.describer.name
            )
        for person in missing:
            seen = [self.maker.observe(view) for view in self.store.views(person.id)]
            templates = self.maker.templates(seen, self.store.scans(person.id))
            # This roster's key goes last: it marks the person as done.
            for key in sorted(templates, key=self._key.__eq__):
                self.store.put_template(person, key, templates[key])
            if templates:
                found[person.id] = templates[self._key]
        return {person.id: found[person.id] for person in people if person.id in found}


@compiled
def _products(table: Ints, vector: Ints) -> Floats:
    """Whole numbers, since a large gallery is read at the speed of memory."""
    products = np.empty(len(table), np.float32)
    for row in range(len(table)):
        total = np.int32(0)
        for column in range(len(vector)):
            total = np.int32(total + np.int32(table[row, column]) * np.int32(vector[column]))
        products[row] = total
    return products
