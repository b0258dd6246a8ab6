"""Masking for padding and packing: the iterations that they add to a loop must not change any result."""

from collections.abc import Collection, Mapping, Sequence

from pyopt.dialects import arith, linalg, scf
from pyopt.ir import (
    Attribute,
    Block,
    FloatAttr,
    IntOrValue,
    Op,
    OpaqueAttr,
    TransformError,
    Type,
    Value,
    get_scalar_attr,
)
from pyopt.ir.constraints import CONTAINER, FLOAT, INTEGER_OR_INDEX
from pyopt.ir.effects import is_pure
from pyopt.rewrite import Rewriter
from pyopt.transforms.affine.builders import get_or_create_index_value
from pyopt.transforms.utils.conditions import create_conjunction

_PARTIAL_OPS = ("arith.shli", "arith.shrsi", "arith.shrui", "arith.fptosi", "arith.fptoui")
"""The ops without flags whose result is poison for some operands."""


def get_zero_attr(element_type: Type) -> Attribute:
    if not (FLOAT | INTEGER_OR_INDEX).accepts(element_type):
        raise TransformError(
            f"expected an integer, index or float type to pad with zero, but got {element_type}"
        )
    return get_scalar_attr(0, element_type)


def _is_safe_on_padding(op: Op) -> bool:
    """Return whether `op` is safe on any operand values. A read at an arbitrary index is not."""
    has_reads = any(
        CONTAINER.accepts(operand_type) for body_op in op.walk() for operand_type in body_op.operand_types
    )
    return is_pure(op) and not has_reads


def get_loops_to_mask(
    op: linalg.StructuredOp, padded_loops: Collection[int], padding: Sequence[Attribute | None]
) -> list[int]:
    """Return the `padded_loops` whose added iterations must be skipped, for the operand values `padding`.

    Others either write only to the padding of each init, or are known to leave the init as it is.
    """
    if not all(map(_is_safe_on_padding, op.read_only_body.body_ops)):
        return sorted(padded_loops)
    return [loop for loop in sorted(padded_loops) if not _is_neutral(op, loop, padding)]


def _is_neutral(op: linalg.StructuredOp, loop: int, padding: Sequence[Attribute | None]) -> bool:
    """Return whether the iterations added to `loop` leave the original elements of each init unchanged."""
    reduced_inits = [
        init_index
        for init_index, indexing_map in enumerate(op.init_maps)
        if loop not in indexing_map.dim_positions
    ]
    if not reduced_inits:
        return True
    # Fold a scratch copy of the body, with the padding for the inputs that this loop runs past the end of.
    scratch_block = Block()
    scratch_builder = Rewriter().at_end(scratch_block)
    body = op.read_only_body
    mapping = {value: Value(value.type) for value in body.arguments}
    # A fold such as that of `x * 0` discards an operand, but at run time poison in it reaches the result.
    possibly_poison_values = set()
    for argument, indexing_map, value in zip(body.arguments, op.input_maps, padding):
        if isinstance(value, OpaqueAttr) and loop in indexing_map.get_used_dims():
            possibly_poison_values.add(argument)
        elif loop in indexing_map.dim_positions and value is not None:
            mapping[argument] = scratch_builder.create_constant(value, argument.type)
    for body_op in body.body_ops:
        if body_op.regions or len(body_op.results) != 1 or possibly_poison_values & {*body_op.operands}:
            possibly_poison_values.update(body_op.results)
            mapping |= {result: Value(result.type) for result in body_op.results}
        elif isinstance(body_op, linalg.IndexOp):
            mapping[body_op.result] = Value(body_op.result.type)
        else:
            operands = [mapping.get(operand, operand) for operand in body_op.operands]
            if _may_create_poison(body_op) and any(operand.constant is None for operand in operands):
                possibly_poison_values.update(body_op.results)
            mapping[body_op.results[0]] = scratch_builder.create_or_fold(body_op.clone(dict(mapping)))
    yielded_values = [mapping.get(value, value) for value in body.terminator.operands]
    is_neutral = all(
        _is_identity_update(yielded_values[init_index], mapping[body.arguments[len(op.inputs) + init_index]])
        for init_index in reduced_inits
    )
    for scratch_op in scratch_block.ops:
        scratch_op.erase()
    return is_neutral


def _may_create_poison(op: Op) -> bool:
    """Return whether a result of `op` can be poison although no operand is."""
    properties = op.properties
    return (
        op.dialect not in ("arith", "math")
        or op.name in _PARTIAL_OPS
        or bool(properties.get("overflow_flags") or properties.get("is_exact"))
        or not {"nnan", "ninf"}.isdisjoint(properties.get("fastmath", ()))
    )


def _is_identity_update(updated: Value, accumulator: Value) -> bool:
    """Return whether `updated` is `accumulator`, or that plus a float zero (which turns -0.0 into 0.0)."""
    if not isinstance(updated.op, arith.AddFOp) or accumulator not in updated.op.operands:
        return updated is accumulator
    return any(
        isinstance(constant_attr := operand.constant, FloatAttr) and constant_attr.value == 0
        for operand in updated.op.operands
    )


def mask_iterations(op: linalg.GenericOp, sizes: Mapping[int, IntOrValue], rewriter: Rewriter) -> None:
    """Make the body of `op` yield its inits unchanged once any loop in `sizes` reaches its size."""
    block = op.body.entry
    ops, terminator = block.body_ops, block.terminator
    builder = rewriter.before(terminator)
    conditions = []
    for loop, size in sizes.items():
        loop_index, bound = builder.value(linalg.IndexOp(dim=loop)), get_or_create_index_value(builder, size)
        conditions.append(builder.value(arith.CmpIOp(loop_index, bound, predicate="ult")))
    condition = create_conjunction(conditions, builder)
    if all(map(_is_safe_on_padding, ops)):
        results = [
            builder.value(arith.SelectOp(condition, *value_pair))
            for value_pair in zip(op.yielded_values, op.init_arguments)
        ]
    else:
        if_op = builder.insert(scf.IfOp.build(condition, terminator.operand_types))
        then_builder = builder.at_end(if_op.then_region.entry)
        for body_op in ops:
            if not isinstance(body_op, linalg.IndexOp):
                then_builder.move_to_insertion_point(body_op)
        then_builder.insert(scf.YieldOp(op.yielded_values))
        builder.at_end(if_op.else_region.entry).insert(scf.YieldOp(op.init_arguments))
        results = if_op.results
    rewriter.set_operands(terminator, results)


def check_paddable(op: linalg.StructuredOp) -> None:
    if not op.outputs or not op.has_tensor_semantics:
        raise TransformError(
            f"expected '{op.name}' to have tensor semantics and at least one result"
            f", but got {len(op.results)} results"
            f" and the operand types ({', '.join(map(str, op.operand_types))})"
        )
