"""The on-disk cache of parse tables. If it is missing, read-only or corrupt, tables are recomputed."""

import marshal
import os
import zlib
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from typing import Any


def _get_cache_directory() -> str:
    base_directory = os.environ.get("XDG_CACHE_HOME") or os.path.join(os.path.expanduser("~"), ".cache")
    return os.environ.get("PYOPT_CACHE_DIR") or os.path.join(base_directory, "pyopt")


def _compute_checksum(data: bytes) -> bytes:
    return zlib.crc32(data).to_bytes(4, "little")


@cache
def _hash_source_modules() -> int:
    """Return a checksum of the modules that compute and store tables, which may change within a version."""
    checksum = 0
    directory, extension = os.path.dirname(__file__), os.path.splitext(__file__)[1]
    for module_name in ("grammar", "lark_adapter", "table_cache", "tables"):
        with open(os.path.join(directory, module_name + extension), "rb") as file:
            checksum = zlib.crc32(file.read(), checksum)
    return checksum


def load_or_compute[T](
    name: str, stamp: str, source: Callable[[], str], compute: Callable[[], Any], load: Callable[[Any], T]
) -> T:
    """Return `load(compute())`. `compute` returns plain data that depends only on `name` and `source()`.

    `stamp` is quicker to get than the source, and changes whenever that may have changed. If `load` raises
    for stored data, the data is computed again.
    """
    # Each installation has its own files, or two versions would keep replacing each other's.
    path = os.path.join(_get_cache_directory(), f"{zlib.crc32(os.fsencode(__file__ + name)):08x}.table")
    key = name, _hash_source_modules()
    # Data of the wrong structure can raise any exception. One that is not due to the data recurs below.
    with suppress(Exception):
        with open(path, "rb") as file:
            checksum, payload = file.read(4), file.read()
        if checksum == _compute_checksum(payload):
            stored_key, stored_stamp, stored_source, data = marshal.loads(payload)
            if stored_key == key and (stored_stamp == stamp or stored_source == source()):
                result = load(data)
                if stored_stamp != stamp:
                    _store_entry(path, (key, stamp, stored_source, data))
                return result
    data = compute()
    _store_entry(path, (key, stamp, source(), data))
    return load(data)


def _store_entry(path: str, entry: tuple[Any, ...]) -> None:
    payload = marshal.dumps(entry)
    temporary_path = f"{path}.{os.getpid()}"
    try:
        os.makedirs(_get_cache_directory(), exist_ok=True)
        with open(temporary_path, "wb") as file:
            file.write(_compute_checksum(payload) + payload)
        os.replace(temporary_path, path)
    except OSError:
        with suppress(OSError):
            os.remove(temporary_path)
