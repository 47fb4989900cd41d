"""Examines an installation, and says what to change."""

import shutil
import statistics
from collections.abc import Iterator
from contextlib import closing, suppress
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from canthus.app.arguments import gallery_folder
from canthus.app.settings import Settings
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
from canthus.stream.capture.cameras import Camera
from canthus.stream.keys import Keys, Role
from canthus.stream.service import running_matcher

if TYPE_CHECKING:
    from canthus.gallery.describe.describer import Describer
    from canthus.models.face.frames import Frame

GOOD_PUPILS_PX = 20
TURNED_DEG = 40
DARK_LEVEL = 35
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
    for camera in settings.cameras if describers else ():
        check = f"camera {camera.name}"
        yield from _guarded(check, _camera(camera, describers[0], seconds))
    if not settings.cameras:
        yield Finding("cameras", "ok", "none was named", "to check one, give its address")


Remark = tuple[Literal["ok", "warning", "error"], str, str | None]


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


def _install(describers: "list[Describer]") -> Iterator[Remark]:
    import av
    import cv2
    import zmq

    if not hasattr(cv2, "CascadeClassifier"):
        fix = "uninstall every opencv-* package, then install 'opencv-python-headless<5'"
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
    files = [path for name in (GALLERY_FILE, JOURNAL_FILE) if (path := folder / name).exists()]
    for path in files:
        with closing(Database(path)) as database:
            database.check_whole()
        if path.stat().st_mode & 0o077:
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


def _matcher(folder: Path, wanted: MatcherName, best: "Describer") -> Iterator[Remark]:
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


def _camera(camera: Camera, describer: "Describer", seconds: float) -> Iterator[Remark]:
    from canthus.stream.capture.sources import camera_frames

    frames = camera_frames(camera, seconds, rate=2.0)
    height, width = frames[-1].grey.shape
    yield "ok", f"{camera.shown} sends pictures of {width}x{height}", None
    yield judge_view(frames, describer, camera.min_face_px)


def judge_view(frames: "list[Frame]", describer: "Describer", min_face_px: int) -> Remark:
    """Whether the faces that a camera shows can be recognised."""
    faces = [face for frame in frames for face in describer.faces(frame, main_only=True)[:1]]
    if not faces:
        if statistics.fmean(frame.grey[::8, ::8].mean() for frame in frames) < DARK_LEVEL:
            return "warning", "the picture is nearly black", "add light, or uncover the lens"
        fix = "check again while someone walks past; if they did, use a larger stream or zoom in"
        return "warning", "no face was found", fix
    largest = max(faces, key=lambda face: face.pupils_px)
    size = f"faces reach {largest.pupils_px:.0f} px between the pupils"
    if largest.pupils_px < GOOD_PUPILS_PX:
        width = frames[-1].grey.shape[1] * 1.5 * GOOD_PUPILS_PX / largest.pupils_px
        fix = f"use a stream about {round(width, -1):.0f} px wide, zoom in, or mount it closer"
        return "warning", f"{size}, too small at this resolution", fix
    if largest.pupils_px < min_face_px:
        return (
            "warning",
            f"{size}, and all are passed over",
            f"lower min_face_px from {min_face_px}",
        )
    if (turn_deg := min(face.turn_deg for face in faces)) > TURNED_DEG:
        fix = "mount it lower, facing the way that people come"
        return "warning", f"faces are turned away by {turn_deg:.0f} degrees or more", fix
    return "ok", size, None
