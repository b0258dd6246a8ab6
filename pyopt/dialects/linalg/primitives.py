"""`linalg.map`, `linalg.reduce`, `linalg.transpose` and `linalg.broadcast`."""

from collections.abc import Sequence
from typing import ClassVar

from pyopt.dialects.indexing_utils import format_shape
from pyopt.dialects.linalg.named import NamedOp
from pyopt.dialects.linalg.structured import (
    TENSOR_OR_MEMREF,
    Maps,
    StructuredOp,
    YieldOp,
    get_operand_shape,
    get_payload_type,
)
from pyopt.dialects.linalg.syntax import (
    Attributes,
    TypedNames,
    build_fields_with_inferred_results,
    print_operands,
)
from pyopt.ir import AffineMap, Block, Op, Operands, ParseError, Property, Region, Type, Value, registry
from pyopt.ir.diagnostics import UNKNOWN_LOCATION
from pyopt.ir.generic import get_all_attributes, get_unregistered_op_class
from pyopt.ir.properties import DENSE_I64_ARRAY, format_integer_list
from pyopt.syntax import Argument, Fields, Printer, RegionText, builds, prints
from pyopt.syntax.operation_state import OperationState
lazy from pyopt.dialects.linalg.scalars import ScalarBuilder

_Body = tuple[list[Argument] | None, RegionText]
_Payload = tuple[str, Attributes | None]


class _PrimitiveOp(StructuredOp):
    inputs = Operands(TENSOR_OR_MEMREF)
    prints_segment_sizes = False

    @classmethod
    def infer_segments(cls, operand_count: int) -> tuple[int, ...]:
        return max(operand_count - 1, 0), 1

    def get_asm_argument_names(self, region: Region) -> Sequence[str]:
        return ["in"] * self.segments[0] + ["init"] * self.segments[1]

    def _check_dimensions(self, dimensions: Sequence[int], rank: int) -> None:
        for dimension in dimensions:
            if not 0 <= dimension < rank:
                raise self.error(f"expected a dimension in the range [0, {rank}), but got {dimension}")
        if len(set(dimensions)) != len(dimensions):
            raise self.error(f"expected unique dimensions, but got {list(dimensions)}")

    def _check_shape(self, value: Value, shape: Sequence[int | None], operand_name: str) -> None:
        if get_operand_shape(value.type) != tuple(shape):
            raise self.error(
                f"expected {operand_name} to have the shape {format_shape(shape)}, but got {value.type}"
            )


class _PayloadOpBase(_PrimitiveOp):
    """An op whose body can be abbreviated to the name of its one scalar op."""

    def finalize_parsed_op(self) -> None:
        super().finalize_parsed_op()
        for op in self.body.walk():
            if op.location is UNKNOWN_LOCATION:
                op.location = self.location

    def get_payload_operands(self) -> list[Value]:
        raise NotImplementedError

    def verify(self) -> None:
        super().verify()
        self.verify_body_arguments()

    def get_payload_op(self) -> Op | None:
        """Return the scalar op of the body if the short form can represent the body, else `None`."""
        ops = self.body.entry.ops
        if len(ops) != 2 or ops[0].regions or ops[0].segments or ops[1].attributes:
            return None
        is_plain = ops[0].operands == self.get_payload_operands() and ops[0].results == ops[1].operands
        return ops[0] if is_plain and len(ops[0].results) == 1 and ops[0].operands else None


class MapOp(_PayloadOpBase, name="linalg.map"):
    """Apply `body` elementwise to inputs of equal shape."""

    result_name = "mapped"
    format = "custom<linalg_map>"
    has_init_argument: ClassVar[bool] = True

    @property
    def init(self) -> Value:
        return self.operands[-1]

    @classmethod
    def normalize_parsed_fields(cls, fields: Fields) -> None:
        payload_types = [
            get_payload_type(operand_type)
            for operand_type in (*fields["type(inputs)"], *fields["type(inits)"])
        ]
        input_count = len(fields["inputs"])
        if "payload" in fields:
            block = Block(payload_types if cls.has_init_argument else payload_types[:input_count])
            fields["body"] = _create_payload_body(
                fields["payload"], block, block.arguments[:input_count], payload_types[-1]
            )
        elif len(fields["arguments(body)"]) != input_count + cls.has_init_argument:
            raise ParseError(
                f"expected {input_count + 1} body arguments for 'linalg.map', one per operand, "
                f"but got {len(fields['arguments(body)'])}"
            )

    def get_payload_operands(self) -> list[Value]:
        return self.input_arguments

    def derive_maps(self) -> Maps:
        return (AffineMap.identity(len(get_operand_shape(self.init.type))),) * len(self.operands)

    def verify_operands(self) -> None:
        self.expect_count(self.inits, 1, "init")
        for value in self.inputs:
            self._check_shape(value, get_operand_shape(self.init.type), "each input")


class ReduceOp(_PayloadOpBase, name="linalg.reduce"):
    """Reduce the inputs along `dimensions`, with `body` as the combiner."""

    result_name = "reduced"
    dimensions = Property(DENSE_I64_ARRAY)
    format = "custom<linalg_reduce>"

    @classmethod
    def infer_segments(cls, operand_count: int) -> tuple[int, ...]:
        return operand_count // 2, operand_count // 2

    @classmethod
    def normalize_parsed_fields(cls, fields: Fields) -> None:
        if "payload" in fields:
            block = Block(
                [
                    get_payload_type(operand_type)
                    for operand_type in (*fields["type(inputs)"], *fields["type(inits)"])
                ]
            )
            *inputs, init = block.arguments
            fields["body"] = _create_payload_body(fields["payload"], block, [init, *inputs], init.type)

    def get_payload_operands(self) -> list[Value]:
        return self.init_arguments + self.input_arguments

    def derive_maps(self) -> Maps:
        rank = len(get_operand_shape(self.operands[0].type))
        init_map = AffineMap.projection(rank, [dim for dim in range(rank) if dim not in self.dimensions])
        return (AffineMap.identity(rank),) * self.segments[0] + (init_map,) * self.segments[1]

    def verify_operands(self) -> None:
        if not self.inputs:
            raise self.error("expected at least one input, but got 0")
        self.expect_count(self.inits, len(self.inputs), "init")
        shape = get_operand_shape(self.operands[0].type)
        self._check_dimensions(self.dimensions, len(shape))
        if list(self.dimensions) != sorted(self.dimensions):
            raise self.error(f"expected 'dimensions' in increasing order, but got {list(self.dimensions)}")
        for value in self.inputs:
            self._check_shape(value, shape, "each input")
        for value in self.inits:
            self._check_shape(
                value, [size for dim, size in enumerate(shape) if dim not in self.dimensions], "each init"
            )


def _create_payload_body(payload: _Payload, block: Block, operands: list[Value], result: Type) -> Region:
    name, attributes = payload
    op_class = registry.find_op(name)
    if op_class is None and (legacy_classes := registry.find_legacy_ops(name)):
        op_class = getattr(legacy_classes[0], "current")  # noqa: B009 (declared by the layer above)
    if op_class is None and registry.is_known_dialect(name.partition(".")[0]):
        raise ParseError(f"unknown op {name!r}")
    op_class = op_class or get_unregistered_op_class(name)
    operation_state = OperationState(op_class, {"attributes": attributes}, UNKNOWN_LOCATION)
    op = block.insert(
        op_class.create(operands, [result], operation_state.properties, operation_state.attributes)
    )
    block.insert(YieldOp(op.results))
    return Region(block)


@builds("linalg_short_map")
def _build_short_map(
    payload: _Payload, inputs: TypedNames | None, inits: TypedNames, attributes: Attributes | None
) -> Fields:
    return build_fields_with_inferred_results(attributes, inputs, inits) | {"payload": payload}


@builds("linalg_map")
def _build_map(
    inputs: TypedNames | None, inits: TypedNames, attributes: Attributes | None, body: _Body
) -> Fields:
    fields = build_fields_with_inferred_results(attributes, inputs, inits)
    return fields | {"arguments(body)": body[0] or [], "body": body[1]}


@builds("linalg_short_reduce")
def _build_short_reduce(
    payload: _Payload,
    inputs: TypedNames | None,
    inits: TypedNames,
    dims: list[int],
    attributes: Attributes | None,
) -> Fields:
    return _build_short_map(payload, inputs, inits, attributes) | {"dimensions": dims}


@builds("linalg_reduce")
def _build_reduce(
    inputs: TypedNames | None, inits: TypedNames, dims: list[int], attributes: Attributes | None, body: _Body
) -> Fields:
    return _build_map(inputs, inits, attributes, body) | {"dimensions": dims}


@prints("linalg_map", "linalg_reduce")
def _print_with_payload(printer: Printer, op: _PayloadOpBase) -> str:
    text = print_operands(printer, op)
    if isinstance(op, ReduceOp):
        text += f" dimensions = {format_integer_list(op.dimensions)} "
    text += printer.format_dictionary(op.attributes)
    if payload := op.get_payload_op():
        property_keys = {payload.declaration.fields[name].key for name in payload.properties}  # type: ignore[attr-defined]
        entries = {
            k: v
            for k, v in get_all_attributes(payload).items()
            if k in property_keys or k in payload.attributes
        }
        return f"{{ {payload.name}{printer.format_dictionary(entries)} }} {text}"
    saved_newline = printer.newline
    printer.newline += "  "
    arguments = ", ".join(map(printer.format_argument, op.body.entry.arguments))
    text += f"{printer.newline}({arguments}) {printer.format_region(op.body, arguments=False)}"
    printer.newline = saved_newline
    return text


class _DataMovementOp(_PrimitiveOp, NamedOp):
    """Base class of ops that copy the elements of one input to different indices of the init."""

    @property
    def input(self) -> Value:
        return self.operands[0]

    def compute(self, body: ScalarBuilder, *arguments: Value) -> Value:
        return arguments[0]


class TransposeOp(_DataMovementOp, name="linalg.transpose"):
    """Transpose the input: dimension `k` of the init is dimension `permutation[k]` of the input."""

    result_name = "transposed"
    permutation = Property(DENSE_I64_ARRAY)
    format = "custom<linalg_operands> `permutation` `=` $permutation ` ` attr-dict"

    def derive_maps(self) -> Maps:
        rank = len(self.permutation)
        return AffineMap.projection(rank, map(self.permutation.index, range(rank))), AffineMap.identity(rank)

    def verify_operands(self) -> None:
        super().verify_operands()
        shape = get_operand_shape(self.input.type)
        self.expect_count(self.permutation, len(shape), "permuted dimension")
        self._check_dimensions(self.permutation, len(shape))
        self._check_shape(self.init, [shape[dim] for dim in self.permutation], "the init")


class BroadcastOp(_DataMovementOp, name="linalg.broadcast"):
    """Broadcast the input into the init, which adds the dimensions `dimensions`."""

    result_name = "broadcasted"
    dimensions = Property(DENSE_I64_ARRAY)
    format = "custom<linalg_operands> `dimensions` `=` $dimensions ` ` attr-dict"

    def derive_maps(self) -> Maps:
        rank = len(get_operand_shape(self.init.type))
        input_dims = [dim for dim in range(rank) if dim not in self.dimensions]
        return AffineMap.projection(rank, input_dims), AffineMap.identity(rank)

    def verify_operands(self) -> None:
        super().verify_operands()
        shape = get_operand_shape(self.init.type)
        self._check_dimensions(self.dimensions, len(shape))
        self._check_shape(
            self.input, [size for dim, size in enumerate(shape) if dim not in self.dimensions], "the input"
        )
