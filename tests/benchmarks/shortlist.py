"""How often the shortlist leaves out the right person, in a gallery of 10,000.

The visitors are London's people, never fitted on. The rest of the gallery is synthetic: random
vectors with the covariance of the other half's looks.
"""

import tempfile
from collections import Counter

import held_out
import numpy as np
from gallery_rig import report

from canthus.app.fitting.trials import simulated_visits
from canthus.gallery.match.recognizer import Recognizer
from canthus.gallery.store.store import Store
from canthus.models.options import Options
from canthus.models.scoring.evidence import Evidence
from canthus.models.scoring.look import Look
from canthus.models.scoring.scorer import template_of
from canthus.models.scoring.whitening import unit

PEOPLE, VISITS = 10_000, 10


def nobodies(looks, count, rng):
    mixes = rng.standard_normal((count, len(looks)), np.float32)
    tables = {
        name: unit(mixes @ [look.channels[name] for look in looks]) for name in looks[0].channels
    }
    return ([Look({k: table[n] for k, table in tables.items()}, 64, 0, 0)] for n in range(count))


def enrol(store, describer, name, looks):
    parts = {**template_of(Evidence(looks)), "rays": {}}
    return held_out.enrol(store, name, {describer.template_keys[k]: v for k, v in parts.items()})


arguments = held_out.arguments(__doc__)
counts, rng = Counter(), np.random.default_rng(0)
for fold in held_out.FITTED_ON:
    describer = held_out.describer_of(arguments.fits, fold, "fused")
    others = held_out.observed(arguments.shared, arguments.fits, fold, "fused", True)[::4]
    seen = held_out.observed(arguments.shared, arguments.fits, fold, "fused")
    subjects = held_out.collection(seen, "london")
    with tempfile.TemporaryDirectory() as folder, Store(folder) as store:
        store.database.rows("PRAGMA synchronous = OFF")  # only to fill it sooner
        looks = [describer.look(one) for _, one in others]
        for number, made_up in enumerate(nobodies(looks, PEOPLE - len(subjects), rng)):
            enrol(store, describer, f"Nobody {number}", made_up)
        ids = [
            enrol(store, describer, n, map(describer.look, s.enrolled)) for n, s in subjects.items()
        ]
        recognizer = Recognizer(store, describer, Options())
        for id, subject in zip(ids, subjects.values(), strict=True):
            for visit in simulated_visits(subject, VISITS, rng):
                *before, last = map(describer.look, visit)
                found = recognizer.compare(Evidence([*before, last]), {})
                high = found.standing.best >= found.standing.threshold
                nameable = high and found.candidates[0].person.id == id
                lost = id not in recognizer.shortlist(last, Evidence(before))
                counts.update(
                    visits=1, lost=lost, nameable=nameable, nameable_and_lost=nameable and lost
                )
report(f"a gallery of {PEOPLE}", **{name: int(count) for name, count in counts.items()})
