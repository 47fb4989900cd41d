"""Each measure yields its figures. Replays and services are the real ones, with their processes."""

import statistics
import subprocess
import sys
import time
import timeit
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from tempfile import mkdtemp

from canthus.app.benchmark.scene import Scene
from canthus.app.benchmark.stages import time_stages
from canthus.gallery import Gallery, parameters
from canthus.gallery.media.photos import read_photo
from canthus.gallery.media.video import Recording, warn_if_partly_read
from canthus.gallery.store.store import Store
from canthus.models.errors import CanthusError
from canthus.models.face.frames import Still
from canthus.models.rgd import error_vector, fit_model
from canthus.stream.archive.replays import replay
from canthus.stream.archive.summary import Summary
from canthus.stream.capture.cameras import Camera
from canthus.stream.events import EventType
from canthus.stream.service import Service, Site

LIVE_S, LIVE_START_S = 15.0, 180.0


@dataclass(frozen=True)
class Figure:
    name: str
    value: float
    unit: str


def replayed(scene: Scene, videos: Sequence[Path], gallery: Path, jobs: int = 1) -> Summary:
    with replay(videos, gallery, scene.matched, jobs=jobs, on_error=warn_if_partly_read) as events:
        for _ in events:
            pass
    del events.summary.peak_mb["parent"]  # here that is the bench itself, with all its props
    return events.summary


def decoding_s(video: Path) -> float:
    with Recording(video) as recording:
        began_s = time.process_time()
        for _ in recording.readable_frames():
            pass
        return time.process_time() - began_s


def speed(scene: Scene) -> Iterator[Figure]:
    run = replayed(scene, [scene.video], scene.gallery)
    yield Figure("replay", run.video_s / run.cpu_s, "cameras per core")
    yield Figure("decoding alone", run.video_s / decoding_s(scene.video), "cameras per core")
    if scene.video.is_file():
        yield Figure("bit rate", scene.video.stat().st_size * 8e-6 / run.video_s, "Mb/s")
    yield Figure("identified", run.events[EventType.IDENTIFIED], "visits")
    yield Figure("first frame", run.first_frame_s or 0, "s")
    for name, megabytes in run.peak_mb.items():
        yield Figure(f"memory of the {name}", megabytes, "MB")


def stages(scene: Scene) -> Iterator[Figure]:
    found = time_stages(scene.video, scene.gallery, scene.matched)
    total_s = sum(stage.cpu_s for stage in found)
    for stage in found:
        each = f"{stage.calls} calls of {1000 * stage.cpu_s / stage.calls:.2f} ms"
        yield Figure(stage.name, 100 * stage.cpu_s / total_s, f"% of the CPU, in {each}")
    frame = Still.from_rgb(read_photo(scene.photo(0)))
    for face in scene.describer.faces(frame)[:1]:
        rays, mean = scene.describer.observe(frame, face).rays, parameters.mean_surface()
        names = {"work": error_vector, "face": rays, "model": fit_model(mean, mean, rays)}
        best_s = min(timeit.repeat("work(face, model)", number=1000, globals=names))
        yield Figure("one error vector", 1000 * best_s, "microseconds")


def empty(scene: Scene) -> Iterator[Figure]:
    run = replayed(scene, [scene.empty_room], scene.gallery)
    yield Figure("empty room", run.cpu_s / decoding_s(scene.empty_room), "times its decoding")


def galleries(scene: Scene, sizes: Sequence[int]) -> Iterator[Figure]:
    folder = scene.scratch / "crowd"
    for size in sorted(sizes):
        with Store(folder) as store:
            scene.fill(store, size)
        run = replayed(scene, [scene.video], folder)
        yield Figure(f"{size} people: replay", run.video_s / run.cpu_s, "cameras per core")
        yield Figure(f"{size} people: identified", run.events[EventType.IDENTIFIED], "visits")
        yield Figure(f"{size} people: first frame", run.first_frame_s or 0, "s")
        yield Figure(f"{size} people: memory", run.peak_mb["classifier"], "MB, classifier")
        yield Figure(f"{size} people: enrolling five photos", _enrolling_s(scene, folder), "s")


def _enrolling_s(scene: Scene, folder: Path) -> float:
    photos = scene.newcomer()
    with Gallery(folder, scene.matched) as gallery:
        for _ in ("loads everything", "is timed"):
            began_s = time.perf_counter()
            gallery.enroll("Synthetic newcomer", *photos)
            spent_s = time.perf_counter() - began_s
            gallery.forget("Synthetic newcomer")
    return spent_s


def start(scene: Scene) -> Iterator[Figure]:
    for arguments in (["--help"], ["list", "--gallery", str(scene.gallery)]):
        command, times_s = [sys.executable, "-m", "canthus.app", *arguments], []
        for _ in range(5):
            began_s = time.perf_counter()
            subprocess.run(command, capture_output=True, check=True)
            times_s.append(time.perf_counter() - began_s)
        yield Figure(f"canthus {arguments[0]}", statistics.median(times_s), "s")


def cores(scene: Scene) -> Iterator[Figure]:
    """Start-up is left out, as it is nothing beside an archive."""
    twin, times_s = scene.scratch / f"again{scene.video.suffix}", []
    twin.symlink_to(scene.video.resolve())
    for jobs in (1, 2):
        began_s = time.perf_counter()
        run = replayed(scene, [scene.video, twin], scene.gallery, jobs)
        times_s.append(time.perf_counter() - began_s - (run.first_frame_s or 0))
    yield Figure("two files on two workers", times_s[0] / times_s[1], "times as fast as on one")


def live(scene: Scene, count: int) -> Iterator[Figure]:
    """In a gallery of its own, since a service writes a journal."""
    folder = Path(mkdtemp(dir=scene.scratch))
    with Store(scene.gallery) as source, Store(folder) as store:
        scene.fill(store, len(source.people()))
    cameras = [Camera(name=f"camera {n}", address=str(scene.video)) for n in range(count)]
    with Service(Site(folder, scene.matched, cameras)) as service:
        deadline_s = time.monotonic() + LIVE_START_S
        while not all(health.frames for health in service.health()):
            if service.failed.wait(0.2) or time.monotonic() > deadline_s:
                raise CanthusError(f"{count} cameras did not all start; try fewer with --cameras")
        time.sleep(2)
        before, delay_s = service.health(), 0.0
        for _ in range(round(LIVE_S / 0.25)):
            time.sleep(0.25)
            delay_s = max(delay_s, *(health.delay_s for health in service.health()))
        pairs = list(zip(before, service.health(), strict=True))
    seen = sum(new.frames - old.frames for old, new in pairs)
    dropped = sum(new.dropped - old.dropped for old, new in pairs)
    yield Figure(f"{count} live cameras: worst delay", delay_s, "s")
    yield Figure(
        f"{count} live cameras: dropped", 100 * dropped / max(seen + dropped, 1), "% of frames"
    )


def measures(sizes: Sequence[int], cameras: int) -> dict[str, Callable[[Scene], Iterator[Figure]]]:
    return {
        "speed": speed,
        "stages": stages,
        "empty": empty,
        "start": start,
        "cores": cores,
        "live": lambda scene: live(scene, cameras),
        "galleries": lambda scene: galleries(scene, sizes),
    }
