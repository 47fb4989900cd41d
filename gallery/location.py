"""Where the gallery is kept when the user names no folder."""

import os
from pathlib import Path

import platformdirs


def default_folder() -> Path:
    return Path(os.environ.get("CANTHUS_GALLERY") or platformdirs.user_data_dir("canthus", False))
