"""Keeps what each finished piece gave, so that an interrupted replay need not do it again."""

import hashlib
from collections.abc import Iterator, Sequence
from importlib.metadata import version
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import Annotated, Literal

from pydantic import Field

from canthus.gallery.describe import weights
from canthus.gallery.describe.describer import Describer
from canthus.gallery.store.store import Store
from canthus.models.errors import InputError
from canthus.models.options import MatcherName, Options
from canthus.stream.archive.pipeline import Item
from canthus.stream.events import Event
from canthus.stream.processes.control import Finished, Piece, Seam
from canthus.stream.record import Record


class PieceResult(Record):
    """All that a piece gave."""

    format: Literal[1] = 1
    items: list[Annotated[Event | Seam | Finished, Field(union_mode="left_to_right")]]


class Checkpoints:
    """A piece is found again only while its files, the gallery and the matching are unchanged."""

    def __init__(self, folder: Path, store: Store, options: Options) -> None:
        self._folder, self._store = folder, store
        people = [(person.id, person.revision) for person in store.people()]
        # Without weights it is the workers who say so, once.
        describer = Describer.load(options if weights.locate(False) else Options(MatcherName.RGD))
        self._setting = repr((version("canthus"), describer.key, options, store.revision(), people))
        try:
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        except OSError as error:
            raise InputError(folder, str(error.strerror).lower(), "name a new folder") from None

    def _path(self, piece: Piece) -> Path:
        files = sorted(piece.path.rglob("*")) if piece.path.is_dir() else [piece.path]
        stats = [(file.resolve(), file.stat()) for file in files if file.is_file()]
        stamps = [(path, stat.st_size, stat.st_mtime_ns) for path, stat in stats]
        what = (stamps, piece.model_dump(include={"start_s", "end_s", "scope", "skim"}))
        digest = hashlib.sha256(f"{self._setting}{what!a}".encode()).hexdigest()
        return self._folder / f"{digest[:32]}.json"

    def load(self, piece: Piece) -> list[Item] | None:
        try:
            items = PieceResult.model_validate_json(self._path(piece).read_bytes()).items
        except OSError, ValueError:
            return None
        names = self._store.names(i.person.id for i in items if isinstance(i, Event) and i.person)
        return [_renamed(item, names) for item in items]

    def saving(
        self, pieces: Sequence[Piece], results: Iterator[tuple[int, Item]]
    ) -> Iterator[tuple[int, Item]]:
        """Passes the results on, and keeps each piece that ends well."""
        unsaved: dict[int, list[Item]] = {}
        for number, item in results:
            unsaved.setdefault(number, []).append(item)
            if isinstance(item, Finished) and not item.failure:
                self._save(pieces[number], unsaved.pop(number))
            yield number, item

    def _save(self, piece: Piece, items: Sequence[Item]) -> None:
        """Like the journal, it holds ids and no names."""
        result = PieceResult(items=[_renamed(item, {}) for item in items])
        with NamedTemporaryFile(dir=self._folder, suffix=".part", delete=False) as draft:
            draft.write(result.encode())
        Path(draft.name).replace(self._path(piece))


def _renamed(item: Item, names: dict[str, str]) -> Item:
    if not isinstance(item, Event) or item.person is None:
        return item
    person = item.person.model_copy(update={"name": names.get(item.person.id, "")})
    return item.model_copy(update={"person": person})
