"""Which calibrations of its own a gallery holds. Their keys begin with their describer's."""

from canthus.gallery.store.store import Store


def keys(store: Store, prefix: str = "") -> list[str]:
    query = "SELECT key FROM settings WHERE key LIKE '%/calibration/%'"
    return [key for (key,) in store.database.rows(query) if key.startswith(prefix)]


def outdated(store: Store, describer_key: str) -> str | None:
    """The cause and the fix, if the gallery was calibrated but not for this describer."""
    if not (held := keys(store)) or keys(store, f"{describer_key}/"):
        return None
    return (
        "the gallery's own calibration was made with other weights or another release, and is not "
        "used; run `canthus eval PATH --recalibrate` again, or "
        f"`canthus eval reset --matcher {held[0].partition('-')[0]}`"
    )
