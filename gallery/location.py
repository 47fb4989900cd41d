"""Where the gallery is kept when the user names no folder, and whether a folder holds one."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import platformdirs

from canthus.gallery.store.database import GALLERY_FILE, JOURNAL_FILE, NoGalleryError, StorageError


def default_folder() -> Path:
    return Path(os.environ.get("CANTHUS_GALLERY") or platformdirs.user_data_dir("canthus", False))


def require_gallery(folder: Path) -> None:
    """Raise NoGalleryError if there is none, and StorageError if there was one and it is lost."""
    if (folder / GALLERY_FILE).exists():
        return
    if (folder / JOURNAL_FILE).exists():
        fix = "run `canthus restore`, or enrol everyone again"
        raise StorageError(f"{folder}: its events are here, but {GALLERY_FILE} is missing; {fix}")
    fix = "name the folder with --gallery, or start with `canthus enroll`"
    raise NoGalleryError(f"nobody is enrolled in {folder}, which holds no gallery; {fix}")


@contextmanager
def existing_or_empty(folder: Path) -> Iterator[Path]:
    """For work that adds nothing and can do with nobody. It makes no gallery in `folder`."""
    with ExitStack() as stack:
        try:
            require_gallery(folder)
        except NoGalleryError:
            folder = Path(stack.enter_context(TemporaryDirectory(prefix="canthus-nobody-")))
        yield folder
