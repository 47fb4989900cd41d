"""Reads whatever is offered for enrolment, by its kind."""

from collections.abc import Iterable
from pathlib import Path

from canthus.gallery.describe.scans import SCAN_SUFFIXES, read_scan
from canthus.gallery.describe.templates import TemplateMaker
from canthus.gallery.enrol.sweeps import Sweep, offer_from_frames
from canthus.gallery.enrol.views import Offer, offer_from_photo, offer_from_scan
from canthus.gallery.media.depth_frames import is_depth_picture
from canthus.gallery.media.photos import read_photo
from canthus.gallery.media.video_kinds import VIDEO_SUFFIXES
from canthus.gallery.records import Upload
from canthus.models.face.frames import Frame

type Source = Path | Upload | Iterable[Frame] | Sweep | Offer


def label(source: Source) -> str:
    return str(source) if isinstance(source, Path | Upload) else "camera"


def read_offer(source: Source, maker: TemplateMaker) -> Offer:
    """Raises InputError, with a reason where the trouble is the face."""
    name = label(source)
    if isinstance(source, Sweep | Offer):
        return source.offer(maker) if isinstance(source, Sweep) else source
    if not isinstance(source, Path | Upload):
        return offer_from_frames(name, source, maker)
    if isinstance(source, Path):
        if source.suffix.lower() in SCAN_SUFFIXES or is_depth_picture(source):
            return offer_from_scan(read_scan(source), maker)
        if source.suffix.lower() in VIDEO_SUFFIXES:
            from canthus.gallery.media.video import Recording  # a photo needs no FFmpeg

            with Recording(source) as video:
                return offer_from_frames(
                    name, video.intact_frames(), maker, video.duration_s or 0.0
                )
    return offer_from_photo(name, read_photo(source), maker)
