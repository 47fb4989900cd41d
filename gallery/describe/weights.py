"""The fused matcher's two networks: found on disk, or fetched once and checked by SHA-256."""

import hashlib
import logging
import os
import tempfile
import threading
from dataclasses import dataclass
from pathlib import Path

import platformdirs

from canthus.models.errors import CanthusError, InputError

ANSWER_WAIT_S = 3.0

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Network:
    repository: str
    file: str
    sha256: str


DETECTOR = Network(
    "opencv/face_detection_yunet",
    "face_detection_yunet_2023mar.onnx",
    "8f2383e4dd3cfbb4553ea8718107fc0423210dc964f9f4280604804ed2552fa4",
)
EMBEDDER = Network(
    "opencv/face_recognition_sface",
    "face_recognition_sface_2021dec_int8bq.onnx",
    "fb143eea07838aa532d1c95df5f69899974ea0140e1fba05e94204be13ed74ee",
)


@dataclass(frozen=True)
class Weights:
    detector: Path
    embedder: Path


def folder() -> Path:
    named = os.environ.get("CANTHUS_MODELS")
    return Path(named) if named else platformdirs.user_cache_path("canthus", False) / "models"


def locate(fetch: bool) -> Weights | None:
    """None if the weights are not at hand and may not, or cannot, be fetched."""
    paths = [folder() / network.file for network in (DETECTOR, EMBEDDER)]
    if not all(path.is_file() for path in paths):
        try:
            return download() if fetch else None
        except CanthusError as error:
            _log.debug("%s", error)
            return None
    for network, path in zip((DETECTOR, EMBEDDER), paths, strict=True):
        if not _is_intact(path, network):
            raise InputError(
                path, "the file is not the published one", "run `canthus models fetch`"
            )
    return Weights(*paths)


def download() -> Weights:
    """Fetch whatever is missing or damaged. Raises CanthusError with the reason if it cannot."""
    for network in (DETECTOR, EMBEDDER):
        if not _is_intact(folder() / network.file, network):
            _fetch(network)
    return Weights(folder() / DETECTOR.file, folder() / EMBEDDER.file)


def _is_intact(path: Path, network: Network) -> bool:
    return path.is_file() and hashlib.sha256(path.read_bytes()).hexdigest() == network.sha256


def _fetch(network: Network) -> None:
    os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"  # read when the library is imported
    os.environ.setdefault("HF_HUB_VERBOSITY", "error")
    from huggingface_hub import hf_hub_download

    fix = f"try again later, or copy it from the hub's {network.repository} into {folder()}"
    if not _hub_offers(network):
        raise InputError(network.file, "the Hugging Face hub cannot be reached", fix)
    _log.info("fetching %s into %s", network.file, folder())
    try:
        folder().mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder(), prefix=".fetching-") as scratch:
            path = Path(
                hf_hub_download(network.repository, network.file, local_dir=scratch, token=False)
            )
            intact = _is_intact(path, network)
            if intact:
                path.replace(folder() / network.file)
    except Exception as error:  # the hub's client lets the errors of several libraries through
        cause = getattr(error, "strerror", None) or type(error).__name__
        raise InputError(network.file, f"the download failed ({cause})", fix) from error
    if not intact:
        raise InputError(network.file, "the download has the wrong SHA-256 and was dropped", fix)


def _hub_offers(network: Network) -> bool:
    """Ask once and briefly: a download retries for minutes, and a name lookup has no timeout."""
    from huggingface_hub import get_hf_file_metadata, hf_hub_url

    answers = []

    def ask() -> None:
        url = hf_hub_url(network.repository, network.file)
        try:
            answers.append(get_hf_file_metadata(url, token=False, timeout=ANSWER_WAIT_S))
        except Exception as error:
            _log.debug("%s: %s", url, error)

    thread = threading.Thread(target=ask, daemon=True)
    thread.start()
    thread.join(ANSWER_WAIT_S + 1)
    return bool(answers)
