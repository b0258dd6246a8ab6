"""Hoists a `tensor.pad` out of loops by precomputing its result for every iteration."""

from collections.abc import Sequence
from itertools import zip_longest
from typing import NamedTuple

from pyopt.analysis.speculation import can_speculate
from pyopt.analysis.trip_counts import has_positive_trip_count
from pyopt.analysis.value_bounds import ValueBoundsConstraintSet, is_less_or_equal
from pyopt.dialects import linalg, scf, tensor
from pyopt.dialects.indexing_utils import invert_permutation, is_permutation
from pyopt.ir import AffineMap, IntOrValue, Op, TensorType, TransformError, Value, fold_to_int_or_value, index
from pyopt.ir.effects import is_memory_effect_free
from pyopt.rewrite import Rewriter
from pyopt.transforms.affine.builders import (
    d0,
    d1,
    get_or_create_index_value,
    make_composed_affine_apply,
    make_composed_affine_max,
    s0,
    s1,
    s2,
)
from pyopt.transforms.linalg.padding import PaddingResult, PadOptions, pad_operands
from pyopt.transforms.linalg.transposes import create_transpose
from pyopt.transforms.scf.guards import create_entry_condition
from pyopt.transforms.utils.shapes import create_cast_if_needed


class HoistPaddingResult(NamedTuple):
    """The hoisted pad, and the transposes that were created for it."""

    pad: tensor.PadOp
    transposes: list[linalg.TransposeOp]


class HoistPaddingAnalysis:
    """The backward slice of `required_values` in `loop_count` loops around `op`. Raises `TransformError`
    if it cannot be hoisted.
    """

    def __init__(self, op: Op, required_values: Sequence[Value], loop_count: int) -> None:
        self.loops: list[scf.ForOp] = []
        parent = op.parent
        while isinstance(parent, scf.ForOp) and len(self.loops) < loop_count:
            self.loops.insert(0, parent)
            parent = parent.parent
        if not self.loops:
            raise TransformError(
                f"there is no 'scf.for' to hoist the padding out of: the requested loop count is {loop_count}"
            )
        self.outermost = self.loops[0]
        self.ops = self._get_backward_slice(required_values)
        self.packing_loops = [loop for loop in self.loops if loop in self.ops]
        """The loops in whose iterations the padded tensor differs."""
        self.bounds = list(map(self._get_max_trip_count, self.packing_loops))
        self.possibly_empty_loops = [
            loop for loop in self.loops if loop not in self.ops and not has_positive_trip_count(loop)
        ]
        """The other loops that may have no iteration, in which case the original ops do not run."""
        for loop in self.possibly_empty_loops:
            if any(map(self.outermost.contains, loop.operands[:2])):
                raise TransformError(
                    "cannot hoist out of a loop that may be empty and whose bounds vary", loop.location
                )

    def needs_guard(self, pad_op: Op) -> bool:
        """Return whether `pad_op` or its backward slice could trap if a hoisted-from loop is empty."""
        return bool(self.possibly_empty_loops) and not all(
            is_less_or_equal(1, op.step)
            if isinstance(op, scf.ForOp) and op in self.packing_loops
            else can_speculate(op)
            for op in (pad_op, *self.ops)
        )

    def _get_backward_slice(self, required_values: Sequence[Value]) -> set[Op]:
        slice_ops: set[Op] = set()
        worklist, visited = list(required_values), set()
        for value in worklist:
            op = value.op or value.block.parent
            if op is None or value in visited or not self.outermost.contains(value):
                continue
            visited.add(value)
            if isinstance(op, scf.ForOp) and value is op.induction_variable and value.type is index:
                worklist += op.operands[:3]
            elif value.op is not None and is_memory_effect_free(value.op):
                worklist += value.op.get_used_values()
            else:
                raise TransformError(
                    f"the padded tensor depends on an iter_arg or on an op with side effects: '{op.name}'"
                )
            slice_ops.add(op)
        return slice_ops

    def _get_max_trip_count(self, loop: scf.ForOp) -> int | None:
        """Return an upper bound on the trip count of `loop`, or `None` if its bounds are loop-invariant."""
        lower_bound, upper_bound, step = loop.operands[:3]
        if not any(self.outermost.contains(value) for value in (lower_bound, upper_bound, step)):
            return None
        constraints, stride = ValueBoundsConstraintSet(), fold_to_int_or_value(step)
        span = constraints.compute_upper_bound(
            constraints.get_map_exprs(AffineMap(2, 0, [d1 - d0]), [lower_bound, upper_bound])[0]
        )
        if span is None or not isinstance(stride, int) or stride <= 0:
            raise TransformError("no bound is known for the trip count of a loop", loop.location)
        return max(-(-span // stride), 0)


def hoist_padding(
    op: tensor.PadOp, loop_count: int, permutation: Sequence[int], rewriter: Rewriter
) -> HoistPaddingResult:
    """Hoist the pad `op` out of up to `loop_count` loops, and return the new ops.

        scf.for %i { scf.for %j { %p = tensor.pad (slice at %j) ... } }

    becomes

        %all = scf.for %j { insert tensor.pad (slice at %j) as element %j }
        scf.for %i { scf.for %j { %p = element %j of %all ... } }

    With a `permutation`, the padded tensors are stored transposed. If computing them could trap, an `scf.if`
    skips that when a loop that they are hoisted from is empty.
    """
    loop_nest = build_packing_loop_nest(op, loop_count, permutation, rewriter)
    builder, value, transpose_ops = rewriter.before(op), loop_nest.packed_tensor, list(loop_nest.transposes)
    if depth := len(loop_nest.loops):
        bounds = _create_slice_bounds(builder, loop_nest.original_loops, loop_nest.stored_shape)
        value = builder.value(tensor.ExtractSliceOp.build(value, *bounds, dropped=range(depth)))
    if permutation:
        transpose_ops.append(create_transpose(builder, value, invert_permutation(permutation)))
        value = transpose_ops[-1].results[0]
    rewriter.replace(op, [value], replacement_op=loop_nest.pad)
    return HoistPaddingResult(loop_nest.pad, transpose_ops)


def _create_slice_bounds(
    rewriter: Rewriter, loops: Sequence[scf.ForOp], stored_shape: Sequence[int]
) -> tuple[list[IntOrValue], list[IntOrValue]]:
    """Return the offsets and sizes, in the packed tensor, of the element for this iteration of `loops`."""
    trip_counts = [
        make_composed_affine_apply(
            rewriter, (d0 - d1).ceildiv(s0), [loop.induction_variable, *loop.operands[0:3:2]]
        )
        for loop in loops
    ]
    return [*trip_counts, *[0] * len(stored_shape)], [*[1] * len(loops), *stored_shape]


class PackingLoopNest(NamedTuple):
    """New `loops` that store each result of `pad` in `packed_tensor`, with the shape `stored_shape`."""

    loops: list[scf.ForOp]
    original_loops: list[scf.ForOp]
    pad: tensor.PadOp
    transposes: list[linalg.TransposeOp]
    packed_tensor: Value
    stored_shape: list[int]


def build_packing_loop_nest(
    op: tensor.PadOp, loop_count: int, permutation: Sequence[int], rewriter: Rewriter
) -> PackingLoopNest:
    """Create the loops that `hoist_padding` puts before the `loop_count` loops around `op`, and keep `op`."""
    padded_type = op.result.type_as(TensorType)
    if not padded_type.is_static or not is_memory_effect_free(op):
        raise TransformError(
            f"expected a pad with a static shape and no side effects, but got one of type {padded_type}"
        )
    check_permutation(permutation, padded_type.rank)
    analysis = HoistPaddingAnalysis(op, op.get_used_values(), loop_count)
    stored_shape = [padded_type.static_shape[dim] for dim in permutation or range(padded_type.rank)]
    depth = len(analysis.packing_loops)

    builder = rewriter.before(analysis.outermost)
    guard = None
    if analysis.needs_guard(op):
        condition = create_entry_condition(analysis.possibly_empty_loops, builder)
        stored_type = TensorType((*analysis.bounds, *stored_shape), padded_type.element_type)
        guard = builder.insert(scf.IfOp.build(condition, [stored_type]))
        else_builder = builder.at_end(guard.else_region.entry)
        sizes = [get_or_create_index_value(else_builder, 0) for bound in analysis.bounds if bound is None]
        else_builder.insert(scf.YieldOp([else_builder.value(tensor.EmptyOp(sizes, result=stored_type))]))
        builder = builder.at_end(guard.then_block)
    trip_counts = [
        make_composed_affine_max(builder, [(s1 - s0).ceildiv(s2), 0], loop.operands[:3])
        if bound is None
        else bound
        for loop, bound in zip(analysis.packing_loops, analysis.bounds)
    ]
    packed_tensor = (
        builder.value(tensor.EmptyOp.build([*trip_counts, *stored_shape], padded_type.element_type))
        if depth
        else None
    )
    mapping: dict[Value, Value] = {}
    loop_nest: list[scf.ForOp] = []
    for nested_op in [nested_op for nested_op in analysis.outermost.walk() if nested_op in analysis.ops]:
        if isinstance(nested_op, scf.ForOp) and nested_op in analysis.packing_loops and packed_tensor:
            lower_bound, upper_bound, step = [mapping.get(value, value) for value in nested_op.operands[:3]]
            loop_nest.append(builder.insert(scf.ForOp.build(lower_bound, upper_bound, step, [packed_tensor])))
            mapping[nested_op.induction_variable], packed_tensor = (
                loop_nest[-1].induction_variable,
                loop_nest[-1].iter_args[0],
            )
            builder = builder.before(loop_nest[-1].body.terminator)
        else:
            builder.clone(nested_op, mapping)
    hoisted_op = builder.clone(op, mapping)
    transpose_ops = [create_transpose(builder, hoisted_op.result, permutation)] if permutation else []
    value = (transpose_ops[0] if transpose_ops else hoisted_op).results[0]
    if packed_tensor:
        value = builder.value(
            tensor.InsertSliceOp.build(
                value, packed_tensor, *_create_slice_bounds(builder, loop_nest, stored_shape)
            )
        )
    for loop in reversed(loop_nest):
        rewriter.set_operands(loop.body.terminator, [value])
        value = loop.results[0]
    if guard:
        builder = rewriter.at_end(guard.then_block)
        builder.insert(scf.YieldOp([create_cast_if_needed(builder, value, guard.results[0].type)]))
        value = guard.results[0]
    return PackingLoopNest(loop_nest, analysis.packing_loops, hoisted_op, transpose_ops, value, stored_shape)


def check_permutation(permutation: Sequence[int], rank: int) -> None:
    if permutation and not is_permutation(permutation, rank):
        raise TransformError(
            f"expected the transpose to be a permutation of [0, {rank}), but got {list(permutation)}"
        )


def pad_and_hoist(
    op: linalg.StructuredOp,
    options: PadOptions,
    loop_counts: Sequence[int],
    permutations: Sequence[Sequence[int]],
    rewriter: Rewriter,
) -> tuple[PaddingResult, list[linalg.TransposeOp]]:
    """Pad an op, and hoist the pad of operand `k` out of `counts[k]` loops, stored as `permutations[k]`."""
    hoist_options = list(zip_longest(loop_counts, permutations))[: len(op.operands)]
    for (loop_count, permutation), operand, indexing_map in zip(hoist_options, op.operands, op.indexing_maps):
        if not loop_count:
            if list(permutation or ()) != sorted(permutation or ()):
                raise TransformError(
                    f"expected no transpose for a pad that is not hoisted, but got {list(permutation)}"
                )
            continue
        shape = linalg.get_operand_shape(operand.type)
        check_permutation(permutation or (), len(shape))
        HoistPaddingAnalysis(op, [operand], loop_count)
        for size, loop in zip(shape, indexing_map.dim_positions):
            if size is None and (options.allow_dynamic or loop not in options.multiples):
                raise TransformError(f"expected a static padded size to hoist, but loop {loop} stays dynamic")
    padding_result, transpose_ops = pad_operands(op, options, rewriter), []
    for (loop_count, permutation), operand in zip(hoist_options, list(padding_result.op.operands)):
        if loop_count and isinstance(pad_op := operand.op, tensor.PadOp) and pad_op in padding_result.pads:
            hoisting_result = hoist_padding(pad_op, loop_count, permutation or (), rewriter)
            padding_result.pads[padding_result.pads.index(pad_op)] = hoisting_result.pad
            transpose_ops += hoisting_result.transposes
    return padding_result, transpose_ops
