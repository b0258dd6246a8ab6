"""The conversion of elementwise ops on scalars and on vectors of any rank, one 1-D row at a time."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from itertools import product
from typing import Any

from pyopt.conversion.llvm_common.builder import LLVMBuilder
from pyopt.conversion.llvm_common.type_converter import has_emulated_floats, is_emulated_float
from pyopt.dialects import arith, llvm
from pyopt.interfaces.llvm_conversion import ACCEPTS_CONVERTED_INDICES, ConvertToLLVMPatternInterface
from pyopt.ir import (
    Op,
    Type,
    Value,
    VectorType,
    registry,
)
from pyopt.ir.lazy_dict import LazyDict

RowPattern = Callable[..., Value | Sequence[Value]]
"""A function `(op, builder, result_type, *operands)` that converts `op` for scalars or 1-D vectors."""
_BITWISE_OPS = (arith.SelectOp, arith.BitcastOp)


def register_elementwise(*names: str) -> Callable[[RowPattern], RowPattern]:
    """Return a decorator that registers a `RowPattern` for the ops named `names`."""

    def register(convert_row: RowPattern) -> RowPattern:
        for name in names:
            op_class = registry.find_op(name)
            assert op_class is not None, name
            ConvertToLLVMPatternInterface.register(op_class)(partial(convert_elementwise, convert_row))
        return convert_row

    return register


def convert_elementwise(convert_row: RowPattern, op: Op, builder: LLVMBuilder) -> Sequence[Value] | None:
    """Apply `convert_row` to each innermost row of the operands of `op`, and return the results.

    Return `None` if `op` computes on a float type that LLVM lacks.
    """
    source_type = op.results[0].type
    if has_emulated_floats(op) and not isinstance(op, _BITWISE_OPS):
        return None
    outer_shape = source_type.shape[:-1] if isinstance(source_type, VectorType) else ()
    if not outer_shape:
        return _convert_row(convert_row, op, builder, builder.convert_type(source_type), op.operands)
    row_type = llvm.get_member_type(builder.convert_type(source_type), (0,) * len(outer_shape))
    results = [
        builder.create_value(llvm.PoisonOp, result=builder.convert_type(result.type)) for result in op.results
    ]
    for position in product(*map(range, outer_shape)):
        operands = [
            builder.extract_value(operand, *position if isinstance(operand.type, VectorType) else ())
            for operand in op.operands
        ]
        rows = _convert_row(convert_row, op, builder, row_type, operands)
        results = [builder.insert_value(result, row, position) for result, row in zip(results, rows)]
    return results


def _convert_row(
    convert_row: RowPattern, op: Op, builder: LLVMBuilder, row_type: Type | None, operands: Sequence[Value]
) -> list[Value]:
    rows = convert_row(op, builder, row_type, *builder.convert_operands(operands))
    return [builder.convert_operand(rows)] if isinstance(rows, Value) else builder.convert_operands(rows)


def get_llvm_flags(op: Op, target: type[Op]) -> Mapping[str, Any]:
    """Return the fast-math and overflow flags of `op` that the op class `target` has fields for."""
    if not op.properties:
        return op.properties
    flags = {"fastmath": op.properties.get("fastmath"), "overflow": op.properties.get("overflow_flags")}
    return {name: value for name, value in flags.items() if value and name in target.declaration.fields}


@LazyDict
def _is_native_row(source_type: Type) -> bool:
    """Return whether `source_type` is neither an n-D vector nor of a float type that LLVM lacks."""
    is_nd_vector = isinstance(source_type, VectorType) and source_type.rank > 1
    return not (is_nd_vector or is_emulated_float[source_type])


def register_instruction(
    source: type[Op],
    target: type[Op],
    get_properties: Callable[[Op, type[Op]], Mapping[str, Any]] = get_llvm_flags,
) -> None:
    """Convert each `source` op to a `target` with the same operands and `get_properties(op, target)`."""

    def convert_row(op: Op, builder: LLVMBuilder, result_type: Type, *operands: Value) -> Value:
        return builder.create_value(target, *operands, result=result_type, **get_properties(op, target))

    @ConvertToLLVMPatternInterface.register(source)
    def convert_instruction(op: Op, builder: LLVMBuilder) -> Sequence[Value] | None:
        if _is_native_row[op.results[0].type] and _is_native_row[op.operands[0].type]:
            builder.convert_in_place(target, get_properties(op, target))
            return None
        return convert_elementwise(convert_row, op, builder)

    ACCEPTS_CONVERTED_INDICES.add(source)


def convert_to_intrinsic(
    name: str, fields: dict[str, Any], op: Op, builder: LLVMBuilder, result_type: Type, *operands: Value
) -> Value:
    return builder.create_intrinsic(
        name, *operands, result=result_type, **fields, **get_llvm_flags(op, llvm.INTRINSICS[name])
    )


def parse_name_pairs(text: str) -> list[tuple[str, str]]:
    """Return `[("a", "b"), ("c", "c")]` for the `text` `"a=b c"`."""
    return [(pair_text.partition("=")[0], pair_text.rpartition("=")[2]) for pair_text in text.split()]
