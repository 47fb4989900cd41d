"""/healthz, /livez and /metrics, for supervisors and Prometheus. No label ever holds a person."""

from collections.abc import Iterator

from fastapi import APIRouter, Response
from fastapi.responses import JSONResponse
from prometheus_client import (
    CONTENT_TYPE_LATEST,
    CollectorRegistry,
    ProcessCollector,
    generate_latest,
)
from prometheus_client.core import CounterMetricFamily as Counter
from prometheus_client.core import GaugeMetricFamily as Gauge
from prometheus_client.core import Metric
from prometheus_client.registry import Collector

from canthus.app.web.context import Context, Shared
from canthus.app.web.permissions import for_anyone, for_viewers

router = APIRouter(tags=["monitoring"])

_PER_CAMERA: list[tuple[type[Counter | Gauge], str, str, str]] = [
    (Gauge, "up", "up", "1 while the camera sends frames."),
    (Gauge, "frames_per_second", "fps", "Frames looked at each second."),
    (Gauge, "delay_seconds", "delay_s", "From a frame's arrival until it is dealt with."),
    (Gauge, "tracks", "tracks", "Faces being followed."),
    (Gauge, "load", "load", "The share of a core that it takes."),
    (Counter, "frames", "frames", "Frames looked at."),
    (Counter, "dropped_frames", "dropped", "Frames passed over to stay up to date."),
]


class _ServiceCollector(Collector):
    def __init__(self, context: Context) -> None:
        self._context = context

    def collect(self) -> Iterator[Metric]:
        service, journal = self._context.service, self._context.journal
        last = journal.last_seq()
        yield Gauge("canthus_healthy", "1 while /healthz answers 200.", service.healthy)
        yield Gauge("canthus_people", "People enrolled.", len(journal.store.people()))
        yield Counter("canthus_events", "Events written to the journal.", last)
        yield Counter(
            "canthus_malformed_messages", "Bus messages dropped.", service.malformed_messages
        )
        cameras = service.health()
        for family, name, field, meaning in _PER_CAMERA:
            metric = family(f"canthus_camera_{name}", meaning, labels=["camera"])
            for camera in cameras:
                metric.add_metric([camera.name], getattr(camera, field) or 0)
            yield metric
        meaning = "1 while only its key frames are decoded, for want of CPU."
        short = Gauge("canthus_camera_key_frames_only", meaning, labels=["camera"])
        for camera in cameras:
            short.add_metric([camera.name], camera.watching == "key_frames")
        yield short
        skipped = Counter("canthus_skipped_faces", "Faces not used.", labels=["camera", "reason"])
        for camera in cameras:
            for reason, count in camera.skipped.items():
                skipped.add_metric([camera.name, reason], count)
        yield skipped
        behind = Gauge("canthus_bridge_backlog", "Events not yet passed on.", labels=["bridge"])
        for bridge, position in journal.positions().items():
            behind.add_metric([bridge], last - position)
        yield behind


@router.get("/healthz")
@for_anyone
async def healthz(shared: Shared) -> Response:
    """200 while the classifier answers and the journal can be written, else 503. Needs no key."""
    healthy = shared.service.healthy
    return JSONResponse({"healthy": healthy}, 200 if healthy else 503)


@router.get("/livez")
@for_anyone
async def livez(shared: Shared) -> Response:
    """503 only when a restart would help. On a full disk it would lose the events being held."""
    alive = shared.service.alive
    return JSONResponse({"alive": alive}, 200 if alive else 503)


@router.get("/metrics", response_class=Response)
@for_viewers
def metrics(shared: Shared) -> Response:
    registry = CollectorRegistry()
    ProcessCollector(registry=registry)
    registry.register(_ServiceCollector(shared))
    return Response(generate_latest(registry), media_type=CONTENT_TYPE_LATEST)
