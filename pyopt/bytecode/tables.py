"""Reads the header and the tables of a bytecode file: everything that the ops reference by index."""

import re

from pyopt.bytecode.encoding import (
    LATEST_VERSION,
    MAGIC,
    VERSION_DIALECT_VERSIONS,
    VERSION_OPTIONAL_ARGUMENT_LOCATIONS,
    VERSION_PROPERTIES,
    BytecodeSource,
    Decoder,
    Section,
    decode_text,
)
from pyopt.bytecode.resources import read_resources
from pyopt.ir.elements import Resource

_REQUIRED_SECTIONS = (Section.STRINGS, Section.DIALECTS, Section.ENTRIES, Section.ENTRY_SIZES, Section.IR)

Entry = tuple[str, bool, int, int]
"""An attribute or type: its dialect, whether it is binary and not text, and its start and end offsets."""


class FileTables:
    """The tables of `source`. Attributes, types and properties are located, but not decoded."""

    def __init__(self, source: BytecodeSource) -> None:
        self.source = source
        decoder = Decoder(source, 0, len(source.data))
        if decoder.read_view(len(MAGIC)) != MAGIC:
            raise decoder.make_error(
                f"expected the magic number {MAGIC!r}, but got {bytes(source.data[: len(MAGIC)])!r}"
            )
        self.version = decoder.read_varint()
        if self.version > LATEST_VERSION:
            raise decoder.make_error(f"expected a version up to {LATEST_VERSION}, but got {self.version}")
        match = re.match(r"MLIR(\d\d)\.", decoder.read_c_string())
        self.release = int(match[1]) if match else None
        """The MLIR release that wrote the file, if the producer string has it."""
        sections = _read_sections(decoder)
        self.ir = sections[Section.IR]
        self.strings = _read_strings(sections[Section.STRINGS])
        self.dialects: list[str] = []
        self.op_names: list[tuple[str, str, bool]] = []
        """The dialect and the name of each op, and whether the producer had it registered."""
        self._read_dialects(sections[Section.DIALECTS])
        self.attributes, self.types = self._read_entries(
            sections[Section.ENTRY_SIZES], sections[Section.ENTRIES]
        )
        self.properties: list[Decoder] = []
        if (properties := sections.get(Section.PROPERTIES)) and properties.remaining_byte_count:
            self.properties = [
                properties.split(properties.read_varint()) for _ in range(properties.read_count())
            ]
        self.resources: list[Resource] = []
        if Section.RESOURCES in sections:
            self.resources = read_resources(
                sections[Section.RESOURCE_SIZES], sections[Section.RESOURCES], self.strings, self.dialects
            )

    def _read_name(self, decoder: Decoder, has_flag: bool) -> tuple[str, bool]:
        index, flag = decoder.read_flagged() if has_flag else (decoder.read_varint(), False)
        return decoder.get_element(self.strings, index, "string"), flag

    def _read_dialects(self, decoder: Decoder) -> None:
        for _ in range(decoder.read_count()):
            name, has_version = self._read_name(decoder, self.version >= VERSION_DIALECT_VERSIONS)
            self.dialects.append(name)
            if has_version:
                decoder.read_nested_section(Section.DIALECT_VERSION)
        if self.version >= VERSION_OPTIONAL_ARGUMENT_LOCATIONS:
            decoder.read_varint()  # The number of op names, which is only a capacity hint.
        while decoder.remaining_byte_count:
            dialect = decoder.read_element(self.dialects, "dialect")
            for _ in range(decoder.read_count()):
                self.op_names.append((dialect, *self._read_name(decoder, self.version >= VERSION_PROPERTIES)))

    def _read_entries(self, sizes: Decoder, contents: Decoder) -> tuple[list[Entry], list[Entry]]:
        attribute_count, type_count = sizes.read_count(), sizes.read_count()
        entries: list[Entry] = []
        end_offset = contents.offset
        while sizes.remaining_byte_count:
            dialect = sizes.read_element(self.dialects, "dialect")
            for _ in range(sizes.read_count()):
                flagged_size = sizes.read_varint()
                start_offset, end_offset = end_offset, end_offset + (flagged_size >> 1)
                entries.append((dialect, flagged_size & 1 == 1, start_offset, end_offset))
        contents.skip(end_offset - contents.offset)
        if len(entries) != attribute_count + type_count:
            raise sizes.make_error(
                f"expected {attribute_count + type_count} attributes and types, but got {len(entries)}"
            )
        return entries[:attribute_count], entries[attribute_count:]


def _read_sections(decoder: Decoder) -> dict[Section, Decoder]:
    sections: dict[Section, Decoder] = {}
    while decoder.remaining_byte_count:
        section, contents = decoder.read_section()
        if sections.setdefault(section, contents) is not contents:
            raise decoder.make_error(f"the section {section.name} occurs twice")
    resource_sections = (Section.RESOURCES, Section.RESOURCE_SIZES)
    has_resources = any(section in sections for section in resource_sections)
    for section in (*_REQUIRED_SECTIONS, *(resource_sections if has_resources else ())):
        if section not in sections:
            raise decoder.make_error(f"the data is truncated; the section {section.name} is missing")
    return sections


def _read_strings(decoder: Decoder) -> list[str]:
    # The sizes are in reverse order, and each includes a NUL terminator.
    sizes = [decoder.read_varint() for _ in range(decoder.read_count())]
    strings = [decode_text(decoder.read_view(size)[:-1]) for size in reversed(sizes)]
    decoder.expect_end("the string section")
    return strings
