"""The two resource sections: the blobs of `dense_resource` attributes, and external resources."""

from collections.abc import Mapping, Sequence

from pyopt.bytecode.encoding import PADDING, Chunk, Decoder, IndexTable, encode_varint, encode_varints
from pyopt.ir import PyoptError
from pyopt.ir.elements import Resource, iter_hex_chunks
from pyopt.ir.strings import quote_string, unquote_string
from pyopt.ir.symbols import UniqueNameGenerator
from pyopt.limits import MAX_BYTECODE_ALIGNMENT

_BLOB, _BOOLEAN, _STRING = range(3)


def read_resources(
    sizes: Decoder, contents: Decoder, strings: Sequence[str], dialects: Sequence[str]
) -> list[Resource]:
    """Return the builtin resources, as views of `contents`. Store external ones in the source."""

    def read_group() -> list[tuple[str, Decoder, int]]:
        return [
            (sizes.read_element(strings, "string"), contents.split(sizes.read_varint()), sizes.read_byte())
            for _ in range(sizes.read_count())
        ]

    for _ in range(sizes.read_count()):
        resource_group = sizes.source.external_resources.setdefault(sizes.read_element(strings, "string"), {})
        resource_group |= {
            key: _read_external_resource(entry_decoder, resource_kind, strings)
            for key, entry_decoder, resource_kind in read_group()
        }
    resources = []
    while sizes.remaining_byte_count:
        dialect = sizes.read_element(dialects, "dialect")
        for name, entry_decoder, resource_kind in read_group():
            if dialect != "builtin" or resource_kind != _BLOB:
                raise entry_decoder.make_error(
                    f"expected the resource {name!r} to be a blob of the builtin dialect"
                    f", but got kind {resource_kind} of the dialect {dialect!r}"
                )
            resources.append(resource := Resource(name))
            if entry_decoder.remaining_byte_count:
                resource.alignment, resource.data = _read_blob(entry_decoder)
    return resources


def _read_blob(entry: Decoder) -> tuple[int, memoryview]:
    alignment, size = entry.read_varint(), entry.read_varint()
    entry.skip_padding(alignment)
    data = entry.read_view(size)
    entry.expect_end("a resource")
    return alignment, data


def _read_external_resource(entry: Decoder, kind: int, strings: Sequence[str]) -> str:
    """Return the resource in `entry` in the syntax of a `{-# ... #-}` section."""
    if kind == _BOOLEAN:
        return "true" if entry.read_byte() else "false"
    if kind == _STRING:
        return quote_string(entry.read_element(strings, "string"))
    if kind != _BLOB:
        raise entry.make_error(f"unknown resource kind {kind}")
    alignment, data = _read_blob(entry)
    return "".join(iter_hex_chunks([alignment.to_bytes(4, "little"), data]))


class ResourceWriter:
    """Encodes the two resource sections. `contents` references the blobs without copying them."""

    def __init__(self, strings: IndexTable[str]) -> None:
        self.sizes = bytearray()
        self.contents: list[Chunk] = []
        self.alignment = 1
        self._strings = strings
        self._offset = 0

    def write_external_resources(self, groups: Mapping[str, Mapping[str, str]]) -> None:
        """Write `groups`, whose values are in the syntax of a `{-# ... #-}` section."""
        self.sizes += encode_varint(len(groups))
        for owner, entries in groups.items():
            self.sizes += encode_varints(self._strings[owner], len(entries))
            for key, text in entries.items():
                if text in ("true", "false"):
                    self._write_entry(key, _BOOLEAN, bytes([text == "true"]))
                elif blob := _parse_blob(text):
                    self._write_blob(key, int.from_bytes(blob[:4], "little"), memoryview(blob)[4:])
                else:
                    self._write_entry(key, _STRING, encode_varint(self._strings[unquote_string(text)]))

    def write_builtin_resources(self, dialect_index: int, resources: Sequence[Resource], elide: bool) -> None:
        """Write `resources`, or only their names if `elide`."""
        if not resources:
            return
        self.sizes += encode_varints(dialect_index, len(resources))
        name_generator = UniqueNameGenerator({resource.name for resource in resources})
        used_names: set[str] = set()
        for resource in resources:
            # Merged files may each have a different blob with this name.
            name = (
                name_generator.generate_name(resource.name) if resource.name in used_names else resource.name
            )
            used_names.add(name)
            if resource.data is None or elide:
                self._write_entry(name, _BLOB)
            else:
                self._write_blob(name, resource.alignment, resource.data)

    def _write_blob(self, key: str, alignment: int, data: Chunk) -> None:
        if alignment > MAX_BYTECODE_ALIGNMENT:
            raise PyoptError(
                f"the alignment {alignment} of {key!r} is above the limit of {MAX_BYTECODE_ALIGNMENT}"
            )
        alignment = max(alignment, 1)
        self.alignment = max(self.alignment, alignment)
        header = encode_varints(alignment, len(data))
        self._write_entry(key, _BLOB, header, PADDING * (-(self._offset + len(header)) % alignment), data)

    def _write_entry(self, key: str, kind: int, *chunks: Chunk) -> None:
        size = sum(map(len, chunks))
        self.sizes += encode_varints(self._strings[key], size) + bytes([kind])
        self.contents += chunks
        self._offset += size


def _parse_blob(text: str) -> bytes | None:
    """Return the bytes of the literal `text` if it is a blob that starts with a valid alignment."""
    try:
        blob = bytes.fromhex(text[3:-1]) if text.startswith('"0x') else b""
    except ValueError:
        return None
    return blob if len(blob) >= 4 and int.from_bytes(blob[:4], "little").bit_count() == 1 else None
