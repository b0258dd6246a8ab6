"""Applies an elementwise op of a scalar body to vectors."""

from collections.abc import Callable, Sequence

from pyopt.ir import Op, Value, VectorType


def create_vector_op(op: Op, operands: Sequence[Value], set_inactive_to_one: Callable[[Value], Value]) -> Op:
    """Return a detached copy of the scalar `op` on `operands`, which are vectors of one shape or scalars.

    %q = arith.divsi %a, %b : i32    ->    %q = arith.divsi %as, (select %mask, %bs, 1) : vector<8xi32>

    If `op` may trap, its divisor goes through `set_inactive_to_one`, so that a masked-off lane does not.
    """
    if not op.is_speculatable():
        operands = [*operands[:-1], set_inactive_to_one(operands[-1])]
    vector_type = next((value.type for value in operands if isinstance(value.type, VectorType)), None)
    result_types = [
        vector_type.with_element_type(result_type) if vector_type else result_type
        for result_type in op.result_types
    ]
    return op.create(
        list(operands),
        result_types,
        op.properties,
        dict(op.attributes),
        segments=op.segments,
        location=op.location,
    )
