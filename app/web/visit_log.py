"""/visits and /attendance: who came and when, in pages and as CSV."""

from collections.abc import Iterator
from datetime import datetime
from functools import cache
from itertools import islice
from typing import Annotated, NamedTuple
from zoneinfo import ZoneInfo, available_timezones

from fastapi import APIRouter, Depends, HTTPException, Query
from fastapi.responses import StreamingResponse
from pydantic import BaseModel

from canthus.app.visit_tables import DAYS, VISITS, Day, Visit, day_json, visit_json
from canthus.app.web.context import Shared
from canthus.app.web.events import MAX_CHOICES, MAX_PAGE, Imported
from canthus.app.web.permissions import for_viewers
from canthus.stream.journal.visits import Outcome, Place, VisitFilters, days, visits

MAX_DAYS = 10_000
_CURSOR = r"^-?[0-9]{1,12}(\.[0-9]{1,20})?_[0-9]{1,18}$"

router = APIRouter(tags=["visits"])
_zone_names = cache(available_timezones)


class VisitPage(BaseModel):
    visits: list[Visit]
    next: str | None
    """Pass it as `before` for the next page."""
    last_seq: int
    """The newest event when this page was read. A stream from it misses nothing."""


class Attendance(BaseModel):
    days: list[Day]
    more: bool
    """Whether `limit` left older rows out."""


class _Search(NamedTuple):
    filters: VisitFilters
    zone: ZoneInfo | None


def _search(
    camera: Annotated[list[str] | None, Query(max_length=MAX_CHOICES)] = None,
    person: Annotated[list[str] | None, Query(max_length=MAX_CHOICES)] = None,
    outcome: Annotated[list[Outcome] | None, Query(max_length=MAX_CHOICES)] = None,
    start: Annotated[datetime | None, Query(description="The earliest arrival.")] = None,
    end: Annotated[datetime | None, Query(description="Arrivals before this.")] = None,
    zone: Annotated[str | None, Query(description="Like Europe/Paris; else the server's.")] = None,
    imported: Imported = None,
) -> _Search:
    if zone is not None and zone not in _zone_names():
        raise HTTPException(422, f"there is no zone {zone[:80]!r}; name it like Europe/Paris")
    local = ZoneInfo(zone) if zone else None

    def in_zone(moment: datetime | None) -> datetime | None:
        if moment is None or moment.tzinfo:
            return moment
        try:
            return moment.replace(tzinfo=local) if local else moment.astimezone()
        except ValueError, OverflowError:
            raise HTTPException(422, f"{moment} has no local time; give its offset") from None

    span = in_zone(start), in_zone(end)
    filters = VisitFilters(camera or (), person or (), outcome or (), *span, imported=imported)
    return _Search(filters, local)


Search = Annotated[_Search, Depends(_search)]


@router.get("/visits")
@for_viewers
def list_visits(
    shared: Shared,
    search: Search,
    before: Annotated[str | None, Query(pattern=_CURSOR, description="A page's `next`.")] = None,
    limit: Annotated[int, Query(ge=1, le=MAX_PAGE)] = 100,
) -> VisitPage:
    """One row a visit, the newest arrival first."""
    last_seq = shared.journal.last_seq()
    arrived_s, _, seq = (before or "").partition("_")
    after = Place(float(arrived_s), int(seq)) if before else None
    found = visits(shared.journal, *search, newest_first=True, after=after)
    page = list(islice(found, limit))
    following = "{:.12f}_{}".format(*page[-1].place) if next(found, None) else None
    return VisitPage(visits=list(map(visit_json, page)), next=following, last_seq=last_seq)


@router.get("/visits.csv", response_class=StreamingResponse)
@for_viewers
def export_visits(shared: Shared, search: Search) -> StreamingResponse:
    """Every match, oldest first."""
    return _download("visits", VISITS.csv_chunks(visits(shared.journal, *search)))


@router.get("/attendance")
@for_viewers
def list_days(
    shared: Shared, search: Search, limit: Annotated[int, Query(ge=1, le=MAX_DAYS)] = 1000
) -> Attendance:
    """First in and last out for each person and day, the newest day first."""
    found = days(visits(shared.journal, *search, newest_first=True))
    page = [day_json(day) for day in islice(found, limit)]
    return Attendance(days=page, more=next(found, None) is not None)


@router.get("/attendance.csv", response_class=StreamingResponse)
@for_viewers
def export_days(shared: Shared, search: Search) -> StreamingResponse:
    """Every person and day, oldest first."""
    return _download("attendance", DAYS.csv_chunks(days(visits(shared.journal, *search))))


def _download(name: str, chunks: Iterator[str]) -> StreamingResponse:
    disposition = {"content-disposition": f'attachment; filename="canthus-{name}.csv"'}
    return StreamingResponse(chunks, media_type="text/csv", headers=disposition)
