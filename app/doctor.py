"""Examines an installation, and says what to change."""

import shutil
from collections.abc import Iterator
from contextlib import closing, suppress
from dataclasses import dataclass
from importlib.metadata import version
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from canthus.app.arguments import gallery_folder
from canthus.app.settings import Settings, known_cameras
from canthus.gallery.describe import weights
from canthus.gallery.location import require_gallery
from canthus.gallery.store import calibrations
from canthus.gallery.store.database import (
    GALLERY_FILE,
    JOURNAL_FILE,
    Database,
    NoGalleryError,
    StorageError,
)
from canthus.gallery.store.store import Store
from canthus.models.errors import CanthusError, InputError
from canthus.models.options import MatcherName, Options
from canthus.stream.capture import added_cameras
from canthus.stream.capture.cameras import Camera
from canthus.stream.keys import Keys, Role
from canthus.stream.service_lock import running_matcher

if TYPE_CHECKING:
    from canthus.gallery.describe.describer import Describer

LOW_DISK_BYTES = 200_000_000


@dataclass(frozen=True)
class Finding:
    check: str
    status: Literal["ok", "warning", "error"]
    text: str
    fix: str | None = None


def examine(settings: Settings, seconds: float) -> Iterator[Finding]:
    describers: list[Describer] = []
    yield from _guarded("weights", _weights(settings.matcher))
    yield from _guarded("install", _install(describers))
    folder = gallery_folder(settings.gallery)
    yield from _guarded("gallery", _gallery(folder))
    if describers and (folder / GALLERY_FILE).exists():
        yield from _guarded("matcher", _matcher(folder, settings.matcher, describers[0]))
    yield from _guarded("keys", _keys(settings))
    cameras: list[Camera] = []
    yield from _guarded("cameras", _known_cameras(settings, cameras))
    for camera in cameras if describers else ():
        yield from _camera(camera, describers[0], seconds)


type Remark = tuple[Literal["ok", "warning", "error"], str, str | None]


def _guarded(check: str, remarks: Iterator[Remark]) -> Iterator[Finding]:
    try:
        yield from (Finding(check, *remark) for remark in remarks)
    except InputError as error:
        yield Finding(check, "error", f"{error.source}: {error.cause}", error.fix)
    except (CanthusError, OSError) as error:
        text, _, fix = str(error).partition("; ")
        yield Finding(check, "error", text, fix or None)
    except ImportError as error:
        yield Finding(check, "error", str(error), "install Canthus again, in a fresh environment")


def _weights(wanted: MatcherName) -> Iterator[Remark]:
    if wanted is MatcherName.RGD:
        yield "ok", "the rgd matcher needs none", None
    elif (found := weights.locate(fetch=False)) and found.second_embedder:
        yield "ok", f"all three networks are intact in {weights.folder()}", None
    elif found:
        text = f"the optional second embedder is not in {weights.folder()}"
        yield "warning", text, "run `canthus models fetch` to recognise more people"
    elif wanted is MatcherName.FUSED:
        yield "error", f"they are not in {weights.folder()}", "run `canthus models fetch`"
    else:
        text = f"they are not in {weights.folder()}, so the rgd matcher is used"
        yield "warning", text, "run `canthus models fetch` to recognise more people"


def _install(describers: list[Describer]) -> Iterator[Remark]:
    import av
    import cv2
    import zmq

    if not hasattr(cv2, "CascadeClassifier"):
        fix = "uninstall every opencv-* package, then install opencv-contrib-python-headless"
        yield "error", f"OpenCV {cv2.__version__} has no Haar cascades", fix
        return
    if not zmq.has("curve"):
        yield "warning", "ZeroMQ cannot encrypt", "to use several hosts, install pyzmq's wheel"
    from canthus.gallery.describe.describer import Describer

    try:
        fused = weights.locate(fetch=False) is not None
    except InputError:  # already reported
        fused = False
    describer = Describer.load(Options(MatcherName.FUSED if fused else MatcherName.RGD))
    describer.warm_up()
    describers.append(describer)
    libraries = f"OpenCV {cv2.__version__}, PyAV {av.__version__} and ZeroMQ {zmq.zmq_version()}"
    yield (
        "ok",
        f"Canthus {version('canthus')} runs the {describer.name} matcher on {libraries}",
        None,
    )


def _gallery(folder: Path) -> Iterator[Remark]:
    if folder.is_file():
        raise InputError(folder, "this is a file", "name the gallery's folder")
    try:
        require_gallery(folder)
    except NoGalleryError:
        yield "warning", f"there is none in {folder} yet", "make it with `canthus enroll`"
        return
    for path in filter(Path.exists, (folder / GALLERY_FILE, folder / JOURNAL_FILE)):
        with closing(Database(path)) as database:
            database.check_whole()
    for path in (folder / name for name in (GALLERY_FILE, JOURNAL_FILE, added_cameras.FILE)):
        if path.exists() and path.stat().st_mode & 0o077:
            yield "warning", f"other users can read {path}", "run `chmod 600` on it"
    if (free := shutil.disk_usage(folder).free) < LOW_DISK_BYTES:
        yield "warning", f"its disk has only {free / 1e6:.0f} MB left", "free some space"
    with Store(folder) as store:
        people = store.people()
    if unseen := [person.name for person in people if not person.views]:
        text = f"cameras cannot name {len(unseen)} who have no photo, such as {unseen[0]}"
        yield "warning", text, "add one with `canthus enroll NAME PHOTO`"
    if people:
        yield "ok", f"{len(people)} enrolled in {folder}, whose files are whole", None
    else:
        yield "warning", f"nobody is enrolled in {folder}", "run `canthus enroll NAME PHOTO`"


def _matcher(folder: Path, wanted: MatcherName, best: Describer) -> Iterator[Remark]:
    """What this shell could run says nothing of a service with other settings or variables."""
    from canthus.gallery.describe.describer import Describer

    expected = Describer(None) if wanted is MatcherName.RGD else best
    with suppress(StorageError), Store(folder) as store:  # damage is already reported
        if remark := calibrations.outdated(store, expected.key):
            text, _, fix = remark.partition("; ")
            yield "warning", text, fix
        if running := running_matcher(folder):
            text = f"the running service uses the {running} matcher"
            if running == expected.name:
                yield "ok", text, None
            else:
                fix = "compare its `matcher` setting and its CANTHUS_MODELS with those here"
                yield "warning", f"{text}, not {expected.name}", fix


def _keys(settings: Settings) -> Iterator[Remark]:
    keys = Keys.at(settings.keys)
    for endpoint, role in ((settings.listen, Role.WORKER), (settings.publish, Role.SUBSCRIBER)):
        if endpoint and endpoint.startswith("tcp://"):
            if count := sum(entry.role is role for entry in keys.allowed()):
                yield "ok", f"{count} {role} keys may connect to {endpoint}", None
            else:
                fix = f"run `canthus keys allow NAME KEY --role {role}`"
                yield "warning", f"no other host may connect to {endpoint}", fix
    if settings.connect and settings.connect.startswith("tcp://") and not settings.listen:
        if keys.server() == keys.public():
            yield "warning", "no classifier's key is trusted", "run `canthus keys trust KEY`"
        else:
            yield "ok", f"the classifier must hold the key {keys.server().hex()}", None


def _camera(camera: Camera, describer: Describer, seconds: float) -> Iterator[Finding]:
    from canthus.app import camera_check, view_check

    footage = camera_check.film(camera, seconds)
    judged = view_check.judge(footage.frames, describer, camera) if footage.frames else ()
    for remark in chain(footage.remarks, judged):
        yield Finding(f"camera {camera.name}", remark.status, remark.text, remark.fix)


def _known_cameras(settings: Settings, cameras: list[Camera]) -> Iterator[Remark]:
    cameras += settings.cameras  # these are checked even if the others cannot be read
    cameras[:] = known_cameras(settings)
    if not cameras:
        yield "ok", "none was named", "to check one, give its address"
