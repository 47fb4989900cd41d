"""The networks, as the fused matcher runs them."""

import cv2
import numpy as np
import pytest

from canthus.gallery.describe import runtime
from canthus.gallery.describe.embedder import SFACE_ACTIVATIONS, Embedder
from canthus.gallery.describe.weights import locate
from canthus.gallery.describe.yunet import FOLLOW_SIDE, GLANCE_SIDE, HEADS, STRIDES, YuNet


def test_a_mirrored_view_of_a_picture_gives_what_its_copy_gives(weights):
    embed = Embedder(locate(False).embedder, activations=SFACE_ACTIVATIONS)
    for picture in np.random.default_rng(0).integers(0, 256, (8, 112, 112, 3), np.uint8):
        assert np.array_equal(embed(picture[:, ::-1]), embed(picture[:, ::-1].copy()))


@pytest.mark.parametrize("side", [GLANCE_SIDE, FOLLOW_SIDE])
def test_the_detector_with_joined_heads_gives_what_its_file_gives(weights, shared, side):
    path = locate(False).detector
    photo = cv2.imread(str(min((shared / "scenes/lobby/people").glob("*/*"))))
    picture = cv2.resize(photo, (side, side), interpolation=cv2.INTER_AREA)
    core = runtime.openvino().Core()
    model = core.read_model(path)
    model.reshape([1, 3, side, side])
    untouched = core.compile_model(model, "CPU", {"INFERENCE_PRECISION_HINT": "f32"})
    outputs = untouched(picture.transpose(2, 0, 1)[None].astype(np.float32))
    expected = np.vstack(
        [np.hstack([outputs[f"{head}_{stride}"][0] for head in HEADS]) for stride in STRIDES]
    )
    assert (expected[:, 0] * expected[:, 1]).max() > 0.5
    rows = YuNet(path)._network(side)(picture[..., ::-1])
    assert rows == pytest.approx(expected, abs=1e-4)
