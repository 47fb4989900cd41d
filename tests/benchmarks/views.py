"""The share of single looks that are rightly named, by size and pose, at the default rate.

London's people, by folds, in galleries of about 50. A face that cannot be followed is a miss.
"""

import tempfile
from collections import defaultdict

import held_out
import numpy as np
from gallery_rig import report

from canthus.gallery.describe.templates import TemplateMaker
from canthus.gallery.match.recognizer import Recognizer
from canthus.gallery.store.store import Store
from canthus.models.options import Options

POSES = ("profile", "half turned", "front", "half turned", "profile")
SMALLEST_PX = (12, 16, 22, 30, 45)

arguments = held_out.arguments(__doc__)
for name in ("fused", "rgd"):
    named = defaultdict(lambda: defaultdict(list))
    for fold in held_out.FITTED_ON:
        describer = held_out.describer_of(arguments.fits, fold, name)
        london = [
            s for s in held_out.half(arguments.shared, fold) if s.photo.collection == "london"
        ]
        seen, maker = (
            held_out.observed(arguments.shared, arguments.fits, fold, name),
            TemplateMaker(describer),
        )
        with tempfile.TemporaryDirectory() as folder, Store(folder) as store:
            for person, subject in held_out.collection(seen, "london").items():
                held_out.enrol(store, person, maker.templates(subject.enrolled, []))
            recognizer = Recognizer(store, describer, Options())
            said = {
                id(sample): recognizer.sight(one).person
                for sample, one in seen
                if sample.photo.collection == "london"
            }
        for sample in (sample for sample in london if not sample.photo.enrols):
            pose, person = POSES[(int(sample.photo.name[-2:]) - 1) % 5], said.get(id(sample))
            size = max(px for px in SMALLEST_PX if px <= sample.face.pupils_px + 0.01)
            named[pose][size].append(bool(person and person.name == sample.photo.person))
    for pose, sizes in sorted(named.items()):
        shares = {f"from {px} px": round(100 * np.mean(sizes[px])) for px in SMALLEST_PX}
        report(f"{name}, {pose}", fewest_looks=min(map(len, sizes.values())), **shares)
