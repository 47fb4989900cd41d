"""Compiled networks are reused only when they are whole, and of the same weights."""

import numpy as np
import pytest

from canthus.gallery.describe import network_cache, runtime
from canthus.gallery.describe.embedder import published_embedders
from canthus.gallery.describe.weights import locate
from canthus.models.scoring.evidence import SECOND_NETWORK

PICTURE = np.random.default_rng(0).integers(0, 255, (128, 128, 3), np.uint8)


@pytest.fixture(autouse=True)
def _own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))


def embed():
    return published_embedders(locate(False))[SECOND_NETWORK](PICTURE)


def test_a_kept_network_gives_the_same_vector_and_a_damaged_one_is_made_again(weights, monkeypatch):
    first = embed()
    (kept,) = network_cache.folder().iterdir()
    with monkeypatch.context() as patch:
        patch.setattr(runtime, "_for_pictures", None)  # so it cannot be compiled
        assert np.array_equal(embed(), first)
    whole = kept.read_bytes()
    for damaged in (b"", whole[:1000], whole[:500_000] + bytes(1000) + whole[501_000:]):
        kept.unlink()
        kept.write_bytes(damaged)
        assert np.array_equal(embed(), first) and kept.read_bytes() != damaged


def test_another_key_finds_nothing():
    network_cache.store("net", b"one", memoryview(b"blob"))
    assert bytes(network_cache.load("net", b"one")) == b"blob"
    assert network_cache.load("net", b"two") is None


def test_a_cache_that_cannot_be_written_is_done_without(weights, tmp_path):
    (tmp_path / "canthus").write_text("a file in the folder's place")
    assert embed().shape == (256,)
