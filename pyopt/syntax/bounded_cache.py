"""The size limit of the parser's and the printer's caches."""

MAX_ENTRIES = 1024


def store_bounded[K, V](entries: dict[K, V], key: K, value: V) -> None:
    """Set `key` to `value` in `entries`, which is cleared first if it has `MAX_ENTRIES` entries."""
    if len(entries) == MAX_ENTRIES:
        entries.clear()
    entries[key] = value
