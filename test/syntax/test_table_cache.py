"""A missing, corrupt or stale parse table cache does not change results."""

import marshal
import zlib

import pytest

from pyopt.syntax import table_cache
from pyopt.syntax.table_cache import load_or_compute
from pyopt.syntax.tables import _load_grammar


@pytest.fixture
def query_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("PYOPT_CACHE_DIR", str(tmp_path / "cache"))

    def query_cache(stamp="1", source="rules"):
        """Return the cached value, and whether the lookup was a cache miss."""
        calls = []
        value = load_or_compute("name", stamp, lambda: source, lambda: calls.append(1) or (source, 42), tuple)
        return value, bool(calls)

    return query_cache


def test_missing_cache_is_populated(query_cache):
    assert [query_cache(), query_cache()] == [(("rules", 42), True), (("rules", 42), False)]


def test_only_changed_source_is_recomputed(query_cache):
    query_cache()
    assert query_cache("2") == (("rules", 42), False)
    assert query_cache("3", "other") == (("other", 42), True)


@pytest.mark.parametrize("corrupt", [lambda data: b"", lambda data: data[:-3], lambda data: data[:-1] + b"?"])
def test_corrupt_file_is_replaced(query_cache, tmp_path, corrupt):
    query_cache()
    (path,) = (tmp_path / "cache").iterdir()
    path.write_bytes(corrupt(path.read_bytes()))
    assert [query_cache(), query_cache()] == [(("rules", 42), True), (("rules", 42), False)]


def test_unwritable_cache_falls_back_to_recomputation(query_cache, tmp_path):
    # A file at the directory's path blocks writes even for root, which bypasses permissions.
    (tmp_path / "cache").write_text("")
    assert [query_cache(), query_cache()] == [(("rules", 42), True)] * 2


def test_entry_with_stale_code_hash_is_rebuilt(query_cache, monkeypatch):
    query_cache()
    monkeypatch.setattr(table_cache, "_hash_source_modules", lambda: 0)
    assert [query_cache(), query_cache()] == [(("rules", 42), True), (("rules", 42), False)]


def replace_table_field(index, value):
    return lambda entry: (*entry[:-1], (*entry[-1][:index], value, *entry[-1][index + 1 :]))


@pytest.mark.parametrize(
    "corrupt",
    [
        lambda entry: 7,
        lambda entry: (1, 2, 3, 4),
        lambda entry: (*entry[:-1], None),
        lambda entry: (*entry[:-1], entry[-1][1:]),
        *[replace_table_field(index, value) for index in range(6) for value in (None, -5)],
        replace_table_field(0, {}),
        replace_table_field(3, []),
    ],
)
def test_entry_of_wrong_structure_is_rebuilt(corrupt, tmp_path, monkeypatch):
    monkeypatch.setenv("PYOPT_CACHE_DIR", str(tmp_path))
    _load_grammar.__wrapped__("?start: INT", "")
    (path,) = tmp_path.iterdir()
    expected = marshal.loads(path.read_bytes()[4:])
    payload = marshal.dumps(corrupt(expected))
    path.write_bytes(zlib.crc32(payload).to_bytes(4, "little") + payload)
    _load_grammar.__wrapped__("?start: INT", "")
    assert marshal.loads(path.read_bytes()[4:])[:-1] == expected[:-1]
    assert path.read_bytes()[4:] != payload
