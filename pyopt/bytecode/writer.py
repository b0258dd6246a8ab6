"""Writes an op as a bytecode file."""

from pyopt.bytecode import encoding
from pyopt.bytecode.attribute_writer import AttributeWriter
from pyopt.bytecode.encoding import (
    Chunk,
    IndexTable,
    Section,
    encode_list,
    encode_section_header,
    encode_text,
    encode_varint,
    encode_varints,
    get_total_size,
)
from pyopt.bytecode.layout_exceptions import UPSTREAM_DIALECTS
from pyopt.bytecode.layouts import SEGMENTS_KEY, encode_properties, get_layout, is_native
from pyopt.bytecode.resources import ResourceWriter
from pyopt.ir import (
    Attribute,
    Block,
    DenseArrayAttr,
    DictionaryAttr,
    Op,
    PyoptError,
    Value,
    i32,
)
from pyopt.ir.generic import FIRST_RELEASE_WITH_PROPERTIES, UnregisteredOp, get_inherent_attributes
from pyopt.ir.lazy_dict import LazyDict
from pyopt.ir.locations import UnknownLoc
from pyopt.ir.traits import ISOLATED
from pyopt.version import __version__


class BytecodeWriter:
    """Writes one op, which must already be downgraded to `release`.

    `version` defaults to the latest that `release` reads. `elide_resources` omits the data of resources.
    """

    def __init__(
        self, *, release: int = 22, version: int | None = None, elide_resources: bool = False
    ) -> None:
        latest_version = encoding.LATEST_VERSION if release >= FIRST_RELEASE_WITH_PROPERTIES else 0
        self._version = latest_version if version is None else version
        if not 0 <= self._version <= latest_version:
            raise PyoptError(
                f"expected a bytecode version from 0 to {latest_version} for release {release}, "
                f"but got {version}"
            )
        self._release = release
        self._elide_resources = elide_resources
        self._strings: IndexTable[str] = IndexTable()
        self._op_names: IndexTable[tuple[str, bool]] = IndexTable()
        self._properties: IndexTable[bytes] = IndexTable()
        self._attributes = AttributeWriter(self._strings, release)
        self._unknown_location_index = self._attributes.add_attribute(UnknownLoc())
        self._value_indices: dict[Value, int] = {}
        self._block_indices: dict[Block, int] = {}
        self._op_headers: dict[tuple[object, ...], tuple[bytes, int, bytes]] = {}
        self._template_regions = LazyDict(self._encode_template_region)

    def encode_file(self, root: Op) -> list[Chunk]:
        """Return the file for `root` in chunks, which reference large constants without copying them."""
        ir_section = bytearray(encode_varint(1 << 1))
        if not root.is_unused:
            raise root.error("is the top-level op, whose results cannot be used in bytecode")
        self._write_op(ir_section, root, 0)
        dialects: IndexTable[str] = IndexTable()
        entry_sizes, entries = self._attributes.encode_sections(dialects["builtin"])
        resource_writer = ResourceWriter(self._strings)
        resource_writer.write_external_resources(
            root.location.source.external_resources if root.location.source else {}
        )
        resource_writer.write_builtin_resources(
            dialects["builtin"], list(self._attributes.resources), self._elide_resources
        )
        sections: dict[Section, list[Chunk]] = {
            Section.DIALECTS: [self._encode_dialects(dialects)],
            Section.ENTRY_SIZES: [entry_sizes],
            Section.ENTRIES: entries,
            Section.IR: [ir_section],
            Section.RESOURCE_SIZES: [resource_writer.sizes],
            Section.RESOURCES: resource_writer.contents,
        }
        # The required sections are last, so that no proper prefix of the file is valid.
        if self._version >= encoding.VERSION_PROPERTIES:
            properties = [encode_varint(len(data)) + data for data in self._properties]
            sections[Section.PROPERTIES] = [encode_varint(len(properties)), *properties]
        strings = [encode_text(string) + b"\0" for string in self._strings]
        sections[Section.STRINGS] = [encode_list([len(string) for string in reversed(strings)]), *strings]

        producer = f"MLIR{self._release}.0.0 (pyopt {__version__})\0".encode()
        chunks: list[Chunk] = [encoding.MAGIC, encode_varint(self._version), producer]
        for section, contents in sections.items():
            alignment = resource_writer.alignment if section is Section.RESOURCES else 1
            chunks.append(
                encode_section_header(section, get_total_size(contents), get_total_size(chunks), alignment)
            )
            chunks += contents
        return chunks

    def _encode_name(self, name: str, flag: bool, first_version_with_flag: int) -> int:
        index = self._strings[name]
        return index << 1 | flag if self._version >= first_version_with_flag else index

    def _encode_dialects(self, dialects: IndexTable[str]) -> bytes:
        has_count = self._version >= encoding.VERSION_OPTIONAL_ARGUMENT_LOCATIONS
        groups = [len(self._op_names)] if has_count else []
        for full_name, is_registered in self._op_names:
            dialect, _, name = full_name.partition(".")
            groups += (
                dialects[dialect],
                1,
                self._encode_name(name, is_registered, encoding.VERSION_PROPERTIES),
            )
        names = [self._encode_name(name, False, encoding.VERSION_DIALECT_VERSIONS) for name in dialects]
        return encode_list(names) + encode_varints(*groups)

    def _split_attributes(self, op: Op) -> tuple[dict[str, Attribute], bytes]:
        """Return the attribute dictionary of `op` and its encoded properties, which may be empty."""
        has_properties = self._version >= encoding.VERSION_PROPERTIES
        if isinstance(op, UnregisteredOp):
            properties = op.opaque_properties
            if properties is None:
                return op.attributes, b""
            if has_properties and op.dialect not in UPSTREAM_DIALECTS:
                return op.attributes, encode_varint(self._attributes.add_attribute(properties))
            if not isinstance(properties, DictionaryAttr):
                raise op.error(f"expected a dictionary as properties in this bytecode, but got {properties}")
            return op.attributes | properties.entries, b""
        layout = get_layout(type(op), self._release, self._version)
        # A property that MLIR's op lacks becomes a discardable attribute, unless it has its default value.
        entries = op.attributes | {
            key: attribute
            for key, attribute in get_inherent_attributes(op, self._release).items()
            if key in layout or op.declaration.property_by_key[key].name in op.properties
        }
        if op.segments and op.prints_segment_sizes:
            key = SEGMENTS_KEY if self._release >= FIRST_RELEASE_WITH_PROPERTIES else "operand_segment_sizes"
            entries[key] = DenseArrayAttr(op.segments, i32)
        if has_properties:
            return entries, encode_properties(op, entries, layout, self._attributes)
        for key, key_encoding in layout.items():
            if is_native(key_encoding) and key in entries:
                del entries[key]
                if op.declaration.property_by_key[key].name in op.properties:
                    raise op.error(
                        f"requires bytecode version {encoding.VERSION_PROPERTIES} or later for '{key}'"
                    )
        return entries, b""

    def _encode_op_header(self, op: Op) -> tuple[bytes, int, bytes]:
        """Return the encoded name of `op`, and the mask and the fields of its attributes and properties."""
        entries, properties = self._split_attributes(op)
        mask, fields = 0, []
        if entries:
            mask |= encoding.HAS_ATTRIBUTES
            fields.append(self._attributes.add_attribute(DictionaryAttr(entries)))
        if properties:
            mask |= encoding.HAS_PROPERTIES
            fields.append(self._properties[properties])
        name_index = self._op_names[op.name, not isinstance(op, UnregisteredOp)]
        return encode_varint(name_index), mask, encode_varints(*fields)

    def _write_op(self, output: bytearray, op: Op, value_count: int) -> None:
        """Append `op` to `output`. `value_count` values are in scope, so nested values are numbered next."""
        # Most ops share their `properties` mapping with others.
        key = (
            type(op),
            id(op.properties),
            op.segments,
            tuple(op.attributes.items()) if op.attributes else (),
        )
        if (header := self._op_headers.get(key)) is None:
            header = self._op_headers[key] = self._encode_op_header(op)
        name, mask, attribute_fields = header
        attributes = self._attributes
        varints = attributes.varints
        output += name
        mask_offset = len(output)
        output.append(0)
        output += varints[attributes.add_location(op.location)]
        output += attribute_fields
        if op.results:
            mask |= encoding.HAS_RESULTS
            output += varints[len(op.results)]
            for value in op.results:
                output += varints[attributes.add_type(value.type)]
        if op.operands:
            mask |= encoding.HAS_OPERANDS
            output += varints[len(op.operands)]
            for value in op.operands:
                output += varints[self._value_indices[value]]
        if op.successors:
            mask |= encoding.HAS_SUCCESSORS
            output += varints[len(op.successors)]
            for block in op.successors:
                output += varints[self._block_indices[block]]
        if op.regions:
            mask |= encoding.HAS_REGIONS
            self._write_regions(output, op, value_count)
        output[mask_offset] = mask

    def _write_regions(self, output: bytearray, op: Op, value_count: int) -> None:
        if len(op.regions) == 1 and (template_block := op.regions[0].template_block):
            output += self._template_regions[template_block]
        elif op.traits & ISOLATED:
            output += self._encode_isolated_regions([region.blocks for region in op.regions])
        else:
            output += self._attributes.varints[len(op.regions) << 1]
            for region in op.regions:
                self._write_blocks(output, region.blocks, value_count)

    def _encode_template_region(self, template_block: Block) -> bytes:
        """Return the body of a named linalg op. As in mlir-opt, it is isolated and has unknown locations."""
        return self._encode_isolated_regions([[template_block]])

    def _encode_isolated_regions(self, regions: list[list[Block]]) -> bytes:
        contents = bytearray()
        for blocks in regions:
            self._write_blocks(contents, blocks, 0)
        header = encode_varint(len(regions) << 1 | 1)
        if self._version >= encoding.VERSION_NESTED_SECTIONS:
            header += encode_section_header(Section.IR, len(contents))
        return header + contents

    def _write_blocks(self, output: bytearray, blocks: list[Block], first_index: int) -> None:
        """Append the region that consists of `blocks`, whose values are numbered from `first_index`."""
        varints = self._attributes.varints
        output += varints[len(blocks)]
        if not blocks:
            return
        value_count = first_index
        ops_by_block = {block: block.ops for block in blocks}
        for block_index, (block, ops) in enumerate(ops_by_block.items()):
            self._block_indices[block] = block_index
            for value in block.arguments + [result for op in ops for result in op.results]:
                self._value_indices[value] = value_count
                value_count += 1
        output += varints[value_count - first_index]
        for block, ops in ops_by_block.items():
            output += varints[len(ops) << 1 | bool(block.arguments)]
            if block.arguments:
                self._write_arguments(output, block.arguments)
            for op in ops:
                self._write_op(output, op, value_count)

    def _write_arguments(self, output: bytearray, arguments: list[Value]) -> None:
        attributes, varints = self._attributes, self._attributes.varints
        has_flag = self._version >= encoding.VERSION_OPTIONAL_ARGUMENT_LOCATIONS
        output += varints[len(arguments)]
        for argument in arguments:
            type_index = attributes.add_type(argument.type)
            location_index = attributes.add_location(argument.location)
            has_location = not has_flag or location_index != self._unknown_location_index
            output += varints[type_index << 1 | has_location if has_flag else type_index]
            if has_location:
                output += varints[location_index]
        if self._version >= encoding.VERSION_USE_LIST_ORDERS:
            output.append(0)
