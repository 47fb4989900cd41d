"""Heads in three dimensions, and a gallery of them."""

import shutil

import pytest

CROWD = 50


@pytest.fixture(scope="session")
def kit(shared):
    from canthus.app.synthetic.facekit import FILE, FaceKit

    return FaceKit.load(shared / "data" / FILE)


@pytest.fixture(scope="session")
def crowd_folder(kit, tmp_path_factory):
    """Synthetic heads 0 to 49, enrolled as `head 0` and so on. Read it; never change it."""
    from scan_support import aligned, enrol_surface

    from canthus.gallery.store.store import Store

    folder = tmp_path_factory.mktemp("crowd") / "gallery"
    with Store(folder) as store:
        for number in range(CROWD):
            enrol_surface(store, f"head {number}", aligned(kit, number))
    return folder


@pytest.fixture
def crowd(crowd_folder, tmp_path):
    """This test's own copy, open."""
    from canthus.gallery import Gallery

    with Gallery(shutil.copytree(crowd_folder, tmp_path / "crowd")) as gallery:
        yield gallery
