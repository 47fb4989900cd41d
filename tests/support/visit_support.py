"""Whole visits, for tests that write the journal themselves."""

from datetime import timedelta

from store_support import visit


def stay(person, arrived, seconds, camera="door", **fields):
    """The verdict at `arrived`, and the `departed` that follows."""
    verdict = visit(person, camera, time=arrived, **fields)
    end = {
        "track": verdict.track,
        "time": arrived + timedelta(seconds=seconds),
        "duration": seconds,
    }
    return [verdict, visit(person, camera, type="departed", **fields | end)]
