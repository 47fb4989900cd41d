"""All that is held about one person, as a ZIP file that they can be handed."""

import io
import json
import zipfile
from collections.abc import Callable
from typing import IO
from urllib.parse import quote

import numpy as np
from PIL import Image as Pillow

from canthus.app.results import PersonResult, stamp
from canthus.app.spreadsheet import csv_chunks
from canthus.gallery.records import Person
from canthus.models.arrays import Arrays
from canthus.stream.journal import history
from canthus.stream.journal.journal import Filters, Journal
from canthus.stream.pictures import on_disk


def export(
    journal: Journal, person: Person, target: IO[bytes], held_jpeg: Callable[[str], bytes | None]
) -> None:
    """`held_jpeg` gives the picture that a running service holds of a track, if any."""
    store, theirs = journal.store, Filters(people=[person.id])
    views, entries = store.views(person.id), list(history.search(journal, theirs))
    about = vars(PersonResult.of(person)) | {
        "view_details": [
            {"id": v.id, "kind": v.kind, "sides": v.sides, "points_px": v.points_px.tolist()}
            for v in views
        ],
        "changes": [
            {"time": stamp(change.time), "action": change.action}
            for change in store.changes()
            if change.person_id == person.id
        ],
        # A look-alike's template is someone else's face, so only its date is theirs to see.
        "lookalikes": [
            stamp(one.added_at) for one in store.lookalikes() if one.person_id == person.id
        ],
    }
    pictures = on_disk.of_person(journal, person.id)
    for track in {json.loads(entry.json)["track"] for entry in entries} - {None, *pictures}:
        if jpeg := held_jpeg(track):
            pictures[track] = [jpeg]
    with zipfile.ZipFile(target, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("person.json", json.dumps(about, indent=2, ensure_ascii=False))
        archive.writestr("events.jsonl", "".join(f"{entry.json}\n" for entry in entries))
        archive.writestr("events.csv", "".join(csv_chunks(entries)))
        for view in views:
            with archive.open(f"views/{view.id}.png", "w") as file:
                Pillow.fromarray(view.image).save(file, "PNG")
        for scan in store.scans(person.id):
            arrays = {name: part for name, part in vars(scan.surface).items() if part is not None}
            archive.writestr(f"scans/{scan.id}.npz", _npz(arrays))
        for key in store.template_keys(person.id):
            name = f"templates/{quote(key, safe='')}.npz"
            archive.writestr(name, _npz(store.template(person.id, key) or {}))
        for track, jpegs in pictures.items():
            for number, jpeg in enumerate(jpegs, 1):
                archive.writestr(f"visits/{quote(track, safe='')}-{number}.jpg", jpeg)


def _npz(arrays: Arrays) -> bytes:
    np.savez(buffer := io.BytesIO(), allow_pickle=False, **arrays)
    return buffer.getvalue()
