"""The fused matcher's networks: found on disk, or fetched from their makers and checked."""

import hashlib
import logging
import os
import queue
import tempfile
import threading
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Self

import platformdirs

from canthus.models.errors import CanthusError, InputError

if TYPE_CHECKING:
    import httpx

PATIENCE_S = 90.0
"""How long a host may stay silent. A mirror that must first fill its cache can take a minute."""
ENROLMENT_PATIENCE_S = 8.0
"""Someone is waiting for an enrolment, which can go on without the weights."""
FIRST_RETRY_S, LAST_RETRY_S = 10.0, 3600.0
"""A network that comes up after boot is met in seconds, and a dead host is asked once an hour."""
LOOK_EVERY_S = 2.0
MAX_BYTES = 50_000_000
"""Several times the largest file, so that a wrong answer cannot fill the disk."""

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Host:
    default: str
    mirror_variable: str

    @property
    def address(self) -> str:
        return (os.environ.get(self.mirror_variable) or self.default).rstrip("/")


@dataclass(frozen=True)
class WeightsFile:
    host: Host
    path: str
    file: str
    sha256: str


HUB = Host("https://huggingface.co", "HF_ENDPOINT")
ZOO = Host("https://storage.openvinotoolkit.org", "CANTHUS_ZOO_ENDPOINT")
_RETAIL_0095 = (
    "repositories/open_model_zoo/2022.1/models_bin/3/face-reidentification-retail-0095/FP16"
)

DETECTOR = WeightsFile(
    HUB,
    "opencv/face_detection_yunet/resolve/main",
    "face_detection_yunet_2023mar.onnx",
    "8f2383e4dd3cfbb4553ea8718107fc0423210dc964f9f4280604804ed2552fa4",
)
EMBEDDER = WeightsFile(
    HUB,
    "opencv/face_recognition_sface/resolve/main",
    "face_recognition_sface_2021dec_int8bq.onnx",
    "fb143eea07838aa532d1c95df5f69899974ea0140e1fba05e94204be13ed74ee",
)
SECOND_EMBEDDER = WeightsFile(
    ZOO,
    _RETAIL_0095,
    "face-reidentification-retail-0095.xml",
    "879662c555c826e7a07683f95bb4387b810ab679a8b8c64cc46e07016bb3da2b",
)
SECOND_EMBEDDER_DATA = WeightsFile(
    ZOO,
    _RETAIL_0095,
    "face-reidentification-retail-0095.bin",
    "4d8cdfa9447ddd6d8b447f76c6eaaa2c9345c1ee0146b94900ee5267ffcb9307",
)
REQUIRED = (DETECTOR, EMBEDDER)
OPTIONAL = (SECOND_EMBEDDER, SECOND_EMBEDDER_DATA)


@dataclass(frozen=True)
class Weights:
    detector: Path
    embedder: Path
    second_embedder: Path | None = None
    """The .xml of Intel's network, with its .bin beside it. `fused` also works without it."""


def folder() -> Path:
    named = os.environ.get("CANTHUS_MODELS")
    return Path(named) if named else platformdirs.user_cache_path("canthus", False) / "models"


def on_disk() -> Weights | None:
    """The files that exist, unchecked. It is cheap enough to ask before each job."""
    if not all(_path(network).is_file() for network in REQUIRED):
        return None
    second = all(_path(network).is_file() for network in OPTIONAL)
    return Weights(_path(DETECTOR), _path(EMBEDDER), _path(SECOND_EMBEDDER) if second else None)


def locate(fetch: bool) -> Weights | None:
    """The checked weights, or None if they are not at hand and may not, or cannot, be fetched."""
    if (found := on_disk()) is None:
        try:
            return download(ENROLMENT_PATIENCE_S) if fetch else None
        except CanthusError as error:
            _log.debug("%s", error)
            return None
    for network in (*REQUIRED, *(OPTIONAL if found.second_embedder else ())):
        if not _is_intact(network):
            cause, fix = "the file is not the published one", "run `canthus models fetch`"
            if network in REQUIRED:
                raise InputError(_path(network), cause, fix)
            _log.warning("%s: %s, so it is left out; %s", _path(network), cause, fix)
            return Weights(found.detector, found.embedder)
    return found


def download(patience_s: float = PATIENCE_S) -> Weights:
    """Fetch whatever is missing or damaged.

    Raises CanthusError if a required file cannot be had, and only warns of the second embedder.
    """
    _fetch_all(REQUIRED, patience_s)
    try:
        _fetch_all(OPTIONAL, patience_s)
    except CanthusError as error:
        _log.warning("going on without the second embedder. %s", error)
        return Weights(_path(DETECTOR), _path(EMBEDDER))
    return Weights(_path(DETECTOR), _path(EMBEDDER), _path(SECOND_EMBEDDER))


class BackgroundFetch:
    """While it is entered, fetches missing weights in a thread, trying less and less often.

    `on_arrival` is called from that thread whenever more of them are usable than before, whether
    they were fetched here, by `canthus models fetch` or by hand. Make it before the matcher is
    loaded, so that no arrival falls between the two.
    """

    def __init__(self, on_arrival: Callable[[Weights], None]) -> None:
        self._on_arrival, self._known = on_arrival, on_disk()
        self._stopping = threading.Event()

    def __enter__(self) -> Self:
        threading.Thread(target=self._run, name="weights", daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        """Does not wait: a download that is cut off leaves nothing that will be used."""
        self._stopping.set()

    def _run(self) -> None:
        retry_s, due_in_s = FIRST_RETRY_S, 0.0
        while not (self._known and self._known.second_embedder):
            if due_in_s <= 0:
                try:
                    _fetch_all((*REQUIRED, *OPTIONAL), PATIENCE_S)
                except CanthusError as error:
                    _log.debug("%s", error)
                due_in_s, retry_s = retry_s, min(2 * retry_s, LAST_RETRY_S)
            self._announce()
            if self._stopping.wait(LOOK_EVERY_S):
                return
            due_in_s -= LOOK_EVERY_S

    def _announce(self) -> None:
        found = on_disk()
        if found is None or found == self._known or self._stopping.is_set():
            return
        wanted = (*REQUIRED, *(OPTIONAL if found.second_embedder else ()))
        if all(map(_is_intact, wanted)):  # a file may still be being copied in
            self._known = found
            self._on_arrival(found)


def _path(network: WeightsFile) -> Path:
    return folder() / network.file


def _is_intact(network: WeightsFile) -> bool:
    path = _path(network)
    return path.is_file() and hashlib.sha256(path.read_bytes()).hexdigest() == network.sha256


def _fetch_all(networks: Sequence[WeightsFile], patience_s: float) -> None:
    for network in networks:
        try:
            if not _is_intact(network):
                _fetch(network, patience_s)
        except OSError as error:
            cause = f"the weights cannot be kept here ({str(error.strerror).lower()})"
            raise InputError(folder(), cause, "name another folder in CANTHUS_MODELS") from None


def _fetch(network: WeightsFile, patience_s: float) -> None:
    import httpx

    address = f"{network.host.address}/{network.path}/{network.file}"
    published = f"{network.host.default}/{network.path}/{network.file}"
    fix = f"try again later, or save {published} into {folder()}"
    if os.environ.get("HF_HUB_OFFLINE", "").lower() in ("1", "on", "true", "yes"):
        raise InputError(network.file, "HF_HUB_OFFLINE forbids downloads", "unset it")
    folder().mkdir(parents=True, exist_ok=True)
    tempfile.TemporaryFile(dir=folder()).close()  # nothing is asked for that cannot be kept
    try:
        data = _get(address, patience_s)
    except httpx.HTTPStatusError as error:
        answer = f"{error.response.status_code} {error.response.reason_phrase}"
        cause = f"{error.request.url.host} answered {answer}"
        if error.response.is_client_error and network.host.address != network.host.default:
            fix = f"check {network.host.mirror_variable}, or save {published} into {folder()}"
        raise InputError(network.file, cause, fix) from None
    except httpx.InvalidURL, httpx.UnsupportedProtocol:
        cause = f"{network.host.mirror_variable} is not a web address"
        raise InputError(network.file, cause, f"write it like {network.host.default}") from None
    except (httpx.ConnectError, httpx.ProxyError, httpx.TimeoutException) as error:
        cause = f"{httpx.URL(address).host} cannot be reached ({error})"
        raise InputError(network.file, cause, fix) from None
    except httpx.HTTPError as error:
        raise InputError(network.file, f"the download broke off ({error})", fix) from None
    if hashlib.sha256(data).hexdigest() != network.sha256:
        raise InputError(network.file, "the download has the wrong SHA-256 and was dropped", fix)
    with tempfile.TemporaryDirectory(dir=folder(), prefix=".fetching-") as scratch:
        Path(scratch, network.file).write_bytes(data)
        Path(scratch, network.file).replace(_path(network))
    _log.info("fetched %s into %s", network.file, folder())


def _get(address: str, patience_s: float) -> bytes:
    import httpx

    timeout = httpx.Timeout(patience_s, connect=patience_s / 2)
    headers = {"user-agent": "canthus"}
    with (
        httpx.Client(timeout=timeout, headers=headers, follow_redirects=True) as client,
        closing(_answer(client, address, patience_s)) as answer,
    ):
        data = bytearray()
        for chunk in answer.raise_for_status().iter_bytes():
            data += chunk
            if len(data) > MAX_BYTES:
                break
        return bytes(data)


def _answer(client: httpx.Client, address: str, patience_s: float) -> httpx.Response:
    """Asks from a thread that can be left behind, since a name lookup heeds no timeout."""
    import httpx

    outcomes: queue.SimpleQueue[httpx.Response | Exception] = queue.SimpleQueue()

    def ask() -> None:
        try:
            outcomes.put(client.send(client.build_request("GET", address), stream=True))
        except Exception as error:  # raised again below
            outcomes.put(error)

    threading.Thread(target=ask, daemon=True).start()
    try:
        outcome = outcomes.get(timeout=patience_s)
    except queue.Empty:
        raise httpx.TimeoutException("timed out") from None
    if isinstance(outcome, Exception):
        raise outcome
    return outcome
