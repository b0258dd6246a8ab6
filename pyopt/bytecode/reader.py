"""Reads the ops, regions and blocks of a bytecode file."""

from collections.abc import Sequence

from pyopt.bytecode import encoding
from pyopt.bytecode.attribute_reader import AttributeReader
from pyopt.bytecode.encoding import BytecodeSource, Decoder, Section
from pyopt.bytecode.implied_bodies import match_template_block
from pyopt.bytecode.signatures import OpSignature, SignatureResolver
from pyopt.bytecode.tables import FileTables
from pyopt.ir import Block, DictionaryAttr, Location, NoneType, Op, ParseError, Region, Value
from pyopt.ir.blocks import LazyRegion
from pyopt.ir.locations import UnknownLoc
from pyopt.limits import MAX_REGION_DEPTH
from pyopt.syntax.operation_state import OperationState
from pyopt.syntax.parser import get_or_create_module, raise_recursion_limit


class BytecodeReader:
    """Reads one bytecode source. As with `Parser`, the result is neither upgraded nor verified."""

    def __init__(self, source: BytecodeSource, *, allow_unregistered: bool = False) -> None:
        self.top_block = Block()
        self.legacy_ops: list[Op] = []
        """The ops that were read as legacy ops, in post-order."""
        self._source = source
        self._tables = FileTables(source)
        self._version = self._tables.version
        self._attributes = AttributeReader(self._tables)
        self._resolver = SignatureResolver(self._tables, self._attributes, allow_unregistered)
        self._states: dict[tuple[int | None, ...], OperationState] = {}
        self._implied_bodies: set[tuple[Block, bytes]] = set()
        """The template blocks of named ops, each with a section that is known to encode it."""
        self._allocation_budget = self._tables.ir.remaining_byte_count
        self._values: list[Value | None] = []
        """The values of the enclosing regions, up to the innermost isolated op, by index."""
        self._next_value_index = 0
        self._depth = 0
        raise_recursion_limit()

    def parse_file(self) -> Op:
        """Read the file and return its module. Other top-level ops are wrapped in a new module."""
        self._read_block(self._tables.ir, self.top_block, [self.top_block])
        self._tables.ir.expect_end("the IR section")
        return get_or_create_module(self.top_block, self._source)

    def _reserve_elements(self, decoder: Decoder, count: int) -> int:
        """Return `count`, a number of regions, blocks or values to allocate. Each takes at least one byte."""
        if count > self._allocation_budget:
            raise decoder.make_error(
                f"expected at most {self._allocation_budget} more regions, blocks and values, but got {count}"
            )
        self._allocation_budget -= count
        return count

    def _read_region(self, decoder: Decoder, region: Region) -> None:
        block_count = decoder.read_varint()
        if not block_count:
            return
        outer_index, start_index = self._next_value_index, len(self._values)
        value_count = decoder.read_varint()
        self._reserve_elements(decoder, block_count + value_count)
        self._values += [None] * value_count
        self._next_value_index = start_index
        blocks = [region.insert(Block()) for _ in range(block_count)]
        for block in blocks:
            self._read_block(decoder, block, blocks)
        if self._next_value_index != len(self._values):
            raise decoder.make_error(
                f"expected the region to define {len(self._values) - start_index} values, "
                f"but got {self._next_value_index - start_index}"
            )
        del self._values[start_index:]
        self._next_value_index = outer_index

    def _read_block(self, decoder: Decoder, block: Block, blocks: list[Block]) -> None:
        op_count, has_arguments = decoder.read_flagged()
        if has_arguments:
            if block is self.top_block:
                raise decoder.make_error("expected no arguments in the top-level block")
            for _ in range(decoder.read_varint()):
                self._read_argument(decoder, block)
            if self._version >= encoding.VERSION_USE_LIST_ORDERS and decoder.read_byte():
                _skip_use_list_orders(decoder, len(block.arguments))
        for _ in range(op_count):
            block.insert(self._read_op(decoder, blocks))

    def _read_argument(self, decoder: Decoder, block: Block) -> None:
        offset = decoder.offset
        if self._version >= encoding.VERSION_OPTIONAL_ARGUMENT_LOCATIONS:
            type_index, has_location = decoder.read_flagged()
        else:
            type_index, has_location = decoder.read_varint(), True
        argument_type = self._attributes.get_type(decoder, type_index)
        attribute = self._attributes.read_location(decoder) if has_location else UnknownLoc()
        self._define_value(
            decoder, block.add_argument(argument_type, Location(self._source, offset, attribute))
        )

    def _define_value(self, decoder: Decoder, value: Value) -> None:
        values, index = self._values, self._next_value_index
        if index >= len(values):
            raise decoder.make_error("expected no more values than the region declares")
        if forward_reference := values[index]:
            forward_reference.replace_uses(value)
        values[index] = value
        self._next_value_index = index + 1

    def _read_operands(self, decoder: Decoder) -> list[Value]:
        operands, values = [], self._values
        for _ in range(decoder.read_varint()):
            index = decoder.read_varint()
            if index >= len(values) or (value := values[index]) is None:
                value = values[decoder.check_index(index, values, "value")] = Value(NoneType())
            operands.append(value)
        return operands

    def _read_op(self, decoder: Decoder, blocks: list[Block]) -> Op:
        attributes, offset = self._attributes, decoder.offset
        name_index, mask = decoder.read_varint(), decoder.read_byte()
        location_attribute = self._source.op_locations[offset] = attributes.read_location(decoder)
        location = Location(self._source, offset, location_attribute)
        dictionary_index = decoder.read_varint() if mask & encoding.HAS_ATTRIBUTES else None
        properties_index = decoder.read_varint() if mask & encoding.HAS_PROPERTIES else None
        result_types = attributes.read_types(decoder) if mask & encoding.HAS_RESULTS else []
        operands = self._read_operands(decoder) if mask & encoding.HAS_OPERANDS else []
        successors: Sequence[Block] = ()
        if mask & encoding.HAS_SUCCESSORS:
            successors = [decoder.read_element(blocks, "block") for _ in range(decoder.read_count())]
        if mask & encoding.HAS_USE_LIST_ORDERS:
            _skip_use_list_orders(decoder, len(result_types))
        region_count, is_isolated = decoder.read_flagged() if mask & encoding.HAS_REGIONS else (0, False)

        key = (name_index, dictionary_index, properties_index, len(operands), len(result_types))
        if (state := self._states.get(key)) is None:
            signature = self._decode_signature(decoder, *key)
            state = self._states[key] = self._resolver.resolve_signature(signature, location)
        op_class = state.op_class
        op = op_class.create(
            operands,
            result_types,
            state.properties,
            state.attributes.copy(),
            (),
            successors,
            (state.segments or ()) if op_class.declaration.has_segments else (),
            location,
        )
        op.source_version_class = op_class
        # The results of a top-level op have no index.
        for result in op.results if self._depth else ():
            self._define_value(decoder, result)
        if region_count:
            self._read_op_regions(decoder, op, region_count, is_isolated)
        if op.until is not None:
            self.legacy_ops.append(op)
        return op

    def _decode_signature(
        self,
        decoder: Decoder,
        name_index: int,
        dictionary_index: int | None,
        properties_index: int | None,
        operand_count: int,
        result_count: int,
    ) -> OpSignature:
        tables, attributes, properties = self._tables, None, None
        dialect, name, is_registered = decoder.get_element(tables.op_names, name_index, "op name")
        if dictionary_index is not None:
            attributes = self._attributes.get_attribute_as(decoder, dictionary_index, DictionaryAttr)
        if properties_index is not None:
            properties = decoder.get_element(tables.properties, properties_index, "properties")
        full_name = f"{dialect}.{name}" if name else dialect
        return OpSignature(full_name, is_registered, attributes, properties, operand_count, result_count)

    def _read_op_regions(self, decoder: Decoder, op: Op, region_count: int, is_isolated: bool) -> None:
        if self._depth > MAX_REGION_DEPTH + 1:
            raise ParseError(f"regions nest deeper than the limit of {MAX_REGION_DEPTH}", op.location)
        if not is_isolated or self._version < encoding.VERSION_NESTED_SECTIONS:
            self._read_regions(decoder, op, region_count, is_isolated)
            return
        section = decoder.read_nested_section(Section.IR)
        if op.hides_regions and region_count == 1:
            self._read_named_body(section, op)
        else:
            self._read_regions(section, op, region_count, is_isolated)
        section.expect_end("the regions of an op")

    def _read_named_body(self, section: Decoder, op: Op) -> None:
        """Read the body of a named linalg op. As in text, an implied body becomes a `LazyRegion`."""
        data, template_block = section.data[section.offset : section.end], op.get_template_block()
        if template_block and (template_block, data) in self._implied_bodies:
            section.skip(len(data))
        else:
            self._read_regions(section, op, 1, is_isolated=True)
            if (template_block := match_template_block(op)) is None:
                return
            self._implied_bodies.add((template_block, data))
        op.regions = (LazyRegion(template_block, op),)

    def _read_regions(self, decoder: Decoder, op: Op, region_count: int, is_isolated: bool) -> None:
        outer_values = self._values
        if is_isolated:
            self._values = []
        self._depth += 1
        op.regions = tuple([Region() for _ in range(self._reserve_elements(decoder, region_count))])
        for region in op.regions:
            region.op = op
            self._read_region(decoder, region)
        self._depth -= 1
        self._values = outer_values


def _skip_use_list_orders(decoder: Decoder, value_count: int) -> None:
    """Skip the permutations of the uses of `value_count` values. Uses are ordered as when parsing text."""
    for _ in range(decoder.read_count() if value_count > 1 else 1):
        if value_count > 1:
            decoder.read_varint()
        for _ in range(decoder.read_flagged()[0]):
            decoder.read_varint()
