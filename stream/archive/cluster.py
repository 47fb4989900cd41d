"""Runs a replay's pieces on a Dask cluster, each through a pipeline of its own."""

from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path

from canthus.gallery.describe.describer import Describer
from canthus.gallery.store.database import GALLERY_FILE
from canthus.models.errors import CanthusError, InputError
from canthus.models.options import Options
from canthus.stream.archive.checkpoints import PieceResult
from canthus.stream.archive.pipeline import Advance, Item, Pipeline, Usage
from canthus.stream.processes.control import Finished, Piece, text

CONNECT_TIMEOUT_S = 10
WORKER_WAIT_S = 120


def watch_piece(piece_json: str, gallery: str, options: Options) -> str:
    """The task that runs on the cluster."""
    if not Path(gallery, GALLERY_FILE).exists():  # an empty one would be made, and name nobody
        raise CanthusError(f"{gallery}: a Dask worker has no such gallery; copy it to that path")
    with closing(Pipeline(Path(gallery), options)) as pipeline:
        results = pipeline.run([Piece.model_validate_json(piece_json)], lambda *_: None)
        return PieceResult(items=[item for _, item in results]).model_dump_json()


class Cluster:
    """Stands in for a Pipeline. Every node needs the gallery and the videos at the same paths."""

    def __init__(self, address: str, gallery: Path, options: Options) -> None:
        try:
            from distributed import Client
        except ImportError:
            raise CanthusError("Dask is not installed; install Canthus's `dask` extra") from None
        self._address, self._gallery = address, gallery
        # Settled here, or a node that lacks the weights would quietly name fewer people.
        self._options = replace(options, matcher=Describer.load(options).name)
        try:
            self._client = Client(address, timeout=CONNECT_TIMEOUT_S, set_as_default=False)
        except OSError, ValueError:
            raise InputError(address, "no Dask scheduler answers", "check the address") from None
        try:
            self._client.wait_for_workers(1, timeout=WORKER_WAIT_S)
        except TimeoutError:
            self._client.close()
            raise InputError(address, "the cluster has no workers", "start some") from None
        self.jobs = sum(self._client.nthreads().values())

    def close(self) -> None:
        self._client.close()

    def run(self, pieces: Sequence[Piece], advance: Advance) -> Iterator[tuple[int, Item]]:
        """The scheduler gives the pieces of a worker that dies to another."""
        from concurrent.futures import CancelledError

        from distributed import KilledWorker, as_completed

        pending = {
            self._client.submit(
                watch_piece,
                piece.model_copy(update={"path": piece.path.absolute()}).model_dump_json(),
                str(self._gallery.absolute()),
                self._options,
                pure=False,
                priority=-piece.number,
            ): piece
            for piece in pieces
        }
        for future in as_completed(list(pending), loop=self._client.loop):
            piece = pending.pop(future)
            try:
                items = PieceResult.model_validate_json(future.result()).items
            except KilledWorker:
                cause = "several Dask workers died on it"
                items = [Finished(failure=(text(piece.path), cause, "replay it without --dask"))]
            except CancelledError, OSError:
                fix = "run again, with --checkpoint to keep what is done"
                raise InputError(self._address, "the cluster was lost", fix) from None
            yield from ((piece.number, item) for item in items)

    def usage(self) -> Usage:
        return Usage(matcher=self._options.matcher)
