"""The networks, as the fused matcher runs them."""

import numpy as np

from canthus.gallery.describe.embedder import SFACE_ACTIVATIONS, Embedder
from canthus.gallery.describe.weights import locate


def test_a_mirrored_view_of_a_picture_gives_what_its_copy_gives(weights):
    embed = Embedder(locate(False).embedder, activations=SFACE_ACTIVATIONS)
    for picture in np.random.default_rng(0).integers(0, 256, (8, 112, 112, 3), np.uint8):
        assert np.array_equal(embed(picture[:, ::-1]), embed(picture[:, ::-1].copy()))
