"""Everyone's templates in memory, kept in step with the store."""

from collections import defaultdict

from canthus.gallery.describe.describer import Describer
from canthus.gallery.records import Person
from canthus.gallery.store.store import Store
from canthus.models.arrays import Arrays
from canthus.models.scoring.evidence import RAYS
from canthus.models.scoring.scorer import Template, TemplateTable


class Roster:
    """The people whom a camera can recognise: those with a picture, and with templates from it."""

    def __init__(self, store: Store, describer: Describer) -> None:
        self.store, self._keys = store, describer.template_keys
        self._population = describer.population
        self.revision = -1
        self.enrolled: dict[str, Person] = {}
        """Everyone in the gallery, by id."""
        self.people: list[Person] = []
        """In the table's order."""
        self.rows: dict[str, int] = {}
        """Each one's place in `people`, by id."""
        self.table: TemplateTable | None = None
        self.unbuilt: list[Person] = []
        """Those who are left out until `TemplateMaker.rebuild` has been to work."""
        self._held: dict[tuple[str, int], Template] = {}

    def load(self) -> None:
        """Read only the templates of people who have changed."""
        self.revision = self.store.revision()
        self.enrolled = {person.id: person for person in self.store.people()}
        pictured = {(p.id, p.revision): p for p in self.enrolled.values() if p.views}
        held = {version: self._held[version] for version in pictured if version in self._held}
        ids = [id for id, revision in pictured if (id, revision) not in held]
        with_rays = self.store.template_owners(self._keys[RAYS]) if ids else set()
        fresh: dict[str, dict[str, Arrays]] = defaultdict(dict)
        for channel in (channels := [name for name in self._keys if name != RAYS]):
            for id, arrays in self.store.templates(self._keys[channel], ids):
                fresh[id][channel] = arrays
        for id in ids:
            if id in with_rays and len(fresh[id]) == len(channels):
                held[id, self.enrolled[id].revision] = fresh[id]
        self._held, self.people = held, [pictured[version] for version in held]
        self.rows = {person.id: row for row, person in enumerate(self.people)}
        self.table = TemplateTable(list(held.values()), self._population) if held else None
        self.unbuilt = [person for version, person in pictured.items() if version not in held]
