"""Utilities that fold tensor and memref casts into their consumers and producers."""

from collections.abc import Sequence
from typing import Any, Literal

from pyopt.dialects.shaped import (
    get_dynamic_sizes,
    get_mixed_values,
    get_static_sizes,
    preserves_static_information,
)
from pyopt.ir import MemRefType, Op, ShapedType, TensorType, Type, Value, VerifyError
from pyopt.rewrite import Rewriter, requires_producer
lazy from pyopt.transforms.utils.shaped_patterns import fold_constant_sizes_to_ints
lazy from pyopt.transforms.utils.shapes import create_cast_if_needed


def preserves_static_tensor_information(refined_type: Type, base_type: Type) -> bool:
    """Return whether both are ranked tensor types and `refined_type` has each static size of `base_type`."""
    return (
        isinstance(refined_type, TensorType)
        and isinstance(base_type, TensorType)
        and refined_type.encoding is base_type.encoding
        and preserves_static_information(refined_type.shape, base_type.shape)
    )


def get_foldable_cast_source(value: Value) -> Value:
    """Return the source of `value` if it is a `tensor.cast` that only erases static sizes, else `value`."""
    op = value.op
    if (
        op is not None
        and op.name == "tensor.cast"
        and preserves_static_tensor_information(op.operands[0].type, value.type)
    ):
        return op.operands[0]
    return value


def replace_op_with_cast(rewriter: Rewriter, op: Op, value: Value) -> Literal[True]:
    """Replace `op` by `value`, cast to the result type of `op` if the types differ, and return `True`."""
    rewriter.replace(op, [create_cast_if_needed(rewriter, value, op.results[0].type)])
    return True


def replace_op_and_cast_results(rewriter: Rewriter, op: Op, new_op: Op) -> Literal[True]:
    """Insert `new_op`, replace `op` by its results cast to the original types, and return `True`."""
    rewriter.insert(new_op)
    values = [
        create_cast_if_needed(rewriter, value, result_type)
        for value, result_type in zip(new_op.results, op.result_types)
    ]
    rewriter.replace(op, values, replacement_op=new_op)
    return True


def recreate_op(
    op: Op, result_types: Sequence[Type], operands: Sequence[Value] | None = None, **fields: Any
) -> Op:
    """Return a detached copy of `op` with `result_types`, `operands` and `fields`.

    It takes `op`'s regions.
    """
    new_op = op.clone_without_regions({})
    for source_region, target_region in zip(op.regions, new_op.regions):
        if target_region.template_block is None:
            target_region.take_blocks(source_region)
    new_op.set_result_types(result_types)
    if operands is not None:
        new_op.set_operands(operands)
    if fields:
        new_op.set_fields(**fields)
    return new_op


def replace_op_with_result_type(
    rewriter: Rewriter, op: Op, result_type: Type, operands: Sequence[Value] | None = None, **fields: Any
) -> Literal[True]:
    """Replace `op` by a copy with `result_type`, `operands` and `fields`, cast to the original type."""
    return replace_op_and_cast_results(rewriter, op, recreate_op(op, [result_type], operands, **fields))


def fold_constant_dynamic_sizes(op: Op, rewriter: Rewriter, field_name: str = "dynamic_sizes") -> bool:
    """Make the constants in the size operands `field_name` of `op` static. Return whether any were."""
    if not op.has_constant_operand:
        return False
    result_type = op.results[0].type_as(ShapedType)
    sizes = fold_constant_sizes_to_ints(get_mixed_values(result_type.shape, getattr(op, field_name)))
    shape = get_static_sizes(sizes)
    return shape != result_type.shape and replace_op_with_result_type(
        rewriter, op, result_type.with_shape(shape), None, **{field_name: get_dynamic_sizes(sizes)}
    )


def is_valid_op(op: Op) -> bool:
    """Return whether the verifier of `op` succeeds."""
    try:
        op.verify()
    except VerifyError:
        return False
    return True


def _infer_valid_result_types(
    op: Op, operand_types: Sequence[Type], result_types: Sequence[Type] | None = None
) -> Sequence[Type] | None:
    """Return the result types of `op` with `operand_types`, or `None` if that op would fail to verify.

    They are inferred unless `result_types` is passed. A correct program can fail here, because static sizes
    may conflict in code that is never executed.
    """
    operands = [
        value if value.type is operand_type else Value(operand_type)
        for value, operand_type in zip(op.operands, operand_types)
    ]
    candidate_op = op.create(operands, (), op.properties, {}, segments=op.segments)
    candidate_op.regions = op.regions
    candidate_op.set_result_types(
        candidate_op.resolve_result_types({}) if result_types is None else result_types
    )
    is_verified = is_valid_op(candidate_op)
    candidate_op.set_operands(())
    return candidate_op.result_types if is_verified else None


def refine_operand_types(rewriter: Rewriter, op: Op, operand_types: Sequence[Type]) -> bool:
    """Cast the operands of `op` to `operand_types`, and its inferred results to their original types.

    Return `False`, leaving the IR unchanged, if no type changes or the new op would fail to verify.
    """
    if (
        list(operand_types) == op.operand_types
        or (result_types := _infer_valid_result_types(op, operand_types)) is None
    ):
        return False
    operands = [
        create_cast_if_needed(
            rewriter,
            source if (source := get_foldable_cast_source(value)).type is operand_type else value,
            operand_type,
        )
        for value, operand_type in zip(op.operands, operand_types)
    ]
    return replace_op_and_cast_results(rewriter, op, recreate_op(op, result_types, operands))


def get_cast_source_types(op: Op) -> list[Type]:
    """Return the operand types that `op` has once its foldable `tensor.cast` operands are folded."""
    return [get_foldable_cast_source(value).type for value in op.operands]


def fold_tensor_cast_operands(op: Op, rewriter: Rewriter) -> bool:
    """Rewrite `op(cast(x))` to `cast(op(x))`, for an `op` whose results have the types of its inits."""
    return refine_operand_types(rewriter, op, get_cast_source_types(op))


@requires_producer("memref.cast")
def fold_memref_cast_operands(op: Op) -> bool:
    """Replace `memref.cast` operands of `op` by their ranked sources, and return whether `op` changed.

    This fold is for ops that accept any layout.
    """
    operands = [
        cast.operands[0]
        if (cast := value.op) and cast.name == "memref.cast" and isinstance(cast.operands[0].type, MemRefType)
        else value
        for value in op.operands
    ]
    if (
        operands == op.operands
        or _infer_valid_result_types(op, [value.type for value in operands], op.result_types) is None
    ):
        return False
    op.set_operands(operands)
    return True


@requires_producer("memref.cast")
def fold_accessed_memref_cast(op: Any) -> bool:
    """Fold a `memref.cast` of the `memref` field of `op` only: a stored memref must keep its type."""
    cast = op.memref.op
    if cast is None or cast.name != "memref.cast" or not isinstance(cast.operands[0].type, MemRefType):
        return False
    op.set_fields(memref=cast.operands[0])
    return True


def replace_op_if_valid(rewriter: Rewriter, op: Op, new_op: Op) -> bool:
    """Replace `op` with the detached `new_op` if that verifies, and return whether it did."""
    if not is_valid_op(new_op):
        new_op.erase()
        return False
    rewriter.replace_with(op, new_op)
    return True
