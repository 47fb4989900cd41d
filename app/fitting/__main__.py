"""python -m canthus.app.fitting DATA OUT [odd] [even] [all]

Fits the parameters on the people with odd folder numbers, with even ones, and on everyone, each
into its own folder under OUT. `all` is what ships. Needs the fused matcher's weights.
"""

import logging
import sys
from pathlib import Path

import numpy as np

from canthus.app.fitting.faces import detect, fit_evidence, fit_geometry, observe
from canthus.app.fitting.heads import fit_heads
from canthus.app.fitting.morphable import fit_face_model
from canthus.app.fitting.photos import read_photos
from canthus.app.fitting.samples import make_samples, read_scenery
from canthus.app.fitting.scan_evidence import fit_scan_evidence
from canthus.app.fitting.scan_support import fit_scan_support
from canthus.app.fitting.shape import fit_mean_shape
from canthus.gallery.describe import weights
from canthus.gallery.describe.describer import Describer
from canthus.gallery.describe.yunet import YuNet
from canthus.models.arrays import Arrays

FOLDS = {"odd": {1}, "even": {0}, "all": {0, 1}}
WITHOUT_FOLDS = {
    "shape": fit_mean_shape,
    "morphable": fit_face_model,
    "heads": fit_heads,
    "scan_evidence": fit_scan_evidence,
    "scan_support": fit_scan_support,
}
HALF_PRECISION_FROM = 5000
"""Arrays of this many numbers are stored at half precision, to keep the package small."""


def write(folder: Path, fitted: dict[str, Arrays]) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for name, arrays in fitted.items():
        packed = {
            key: array.astype(np.float16)
            if array.dtype.kind == "f" and array.size >= HALF_PRECISION_FROM
            else array
            for key, array in arrays.items()
        }
        np.savez_compressed(folder / f"{name}.npz", allow_pickle=False, **packed)


def main(data: Path, out: Path, folds: list[str]) -> None:
    networks = weights.download()
    if networks.second_embedder is None:
        sys.exit("fitting needs Intel's network too; run `canthus models fetch`")
    scenery = read_scenery(data)
    samples = list(make_samples(list(read_photos(data, YuNet(networks.detector))), scenery))
    everyone = detect(samples, YuNet(networks.detector))  # no fold changes what it finds
    for fold in folds:
        detected = [one for one in everyone if one[0].photo.number % 2 in FOLDS[fold]]
        fitted = fit_geometry(detected, scenery, networks)
        seen = observe(detected, Describer(networks, fitted=fitted.__getitem__))
        write(out / fold, fitted | fit_evidence(seen, scenery, networks, fitted))
    if "all" in folds:
        for name, fit in WITHOUT_FOLDS.items():
            np.savez_compressed(out / "all" / f"{name}.npz", allow_pickle=False, **fit(data))


if __name__ == "__main__":
    if len(sys.argv) < 3 or not set(sys.argv[3:]) <= set(FOLDS):
        sys.exit(__doc__)
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(message)s")
    main(Path(sys.argv[1]), Path(sys.argv[2]), sys.argv[3:] or list(FOLDS))
