"""The gallery that a `stage_support.Stage` is played against."""

import pytest


@pytest.fixture(scope="session")
def residents(cast, shared, tmp_path_factory):
    """A `fused` recognizer of synthetic people 1, 2 and 3. Never change its gallery."""
    from canthus.gallery import Gallery

    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("CANTHUS_MODELS", str(shared / "models"))
        gallery = Gallery(tmp_path_factory.mktemp("residents"))
        for number in (1, 2, 3):
            gallery.enroll(cast.name(number), cast.photo(number))
        recognizer = gallery.recognizer()
    with gallery:
        yield recognizer
