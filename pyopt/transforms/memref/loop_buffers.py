"""Transforms that replace an allocation in or around a loop by a subview of a larger one."""

from collections.abc import Sequence

from pyopt.analysis.value_bounds import compute_constant_upper_bound
from pyopt.dialects import affine, memref, scf
from pyopt.dialects.loop_like import SequentialLoop
from pyopt.dialects.memref.layouts import infer_subview_type
from pyopt.ir import (
    AffineConstant,
    AffineExpr,
    AffineMap,
    AffineSymbol,
    IntOrValue,
    MemRefType,
    Op,
    TransformError,
    Value,
    index,
)
from pyopt.ir.traits import TERMINATOR
from pyopt.rewrite import Rewriter
from pyopt.transforms.affine.builders import (
    d0,
    make_composed_affine_apply,
    s0,
)
from pyopt.transforms.scf.invariant_bounds import InvariantBound, get_enclosing_loops
from pyopt.transforms.utils.shapes import create_verifiable_slice


def _check_accepts_any_layout(allocation: memref.AllocLike) -> None:
    """Raise `TransformError` unless the users of `allocation` and of its subviews accept a strided layout."""
    if allocation.result.type_as(MemRefType).layout is not None:
        raise TransformError(
            f"expected the identity layout, but got {allocation.result.type}", allocation.location
        )
    aliases = [allocation.result]
    for alias in aliases:
        for user, operand_index in alias.uses:
            if isinstance(user, memref.SubViewOp):
                aliases.append(user.result)
            elif (
                user.traits & TERMINATOR
                or user.dialect == "func"
                or any(isinstance(result_type, MemRefType) for result_type in user.result_types)
                or (user.name.endswith(".store") and operand_index == 0)
                or (isinstance(user, memref.DeallocOp) and alias is not allocation.result)
            ):
                raise TransformError(
                    f"the user '{user.name}' depends on the layout of the buffer", user.location
                )


def _replace_with_view(allocation: memref.AllocLike, view: Value, rewriter: Rewriter) -> None:
    """Replace `allocation` by `view`, and infer the types of its subviews again."""
    subviews = [user for user in allocation.result.users if isinstance(user, memref.SubViewOp)]
    for subview in subviews:
        subviews += [user for user in subview.result.users if isinstance(user, memref.SubViewOp)]
    dropped_dims = [subview.dropped_dims for subview in subviews]
    rewriter.replace_uses(allocation.result, view)
    for subview, subview_dropped_dims in zip(subviews, dropped_dims):
        subview.result.type = infer_subview_type(
            subview.source.type_as(MemRefType), subview.slice, subview_dropped_dims
        )
        rewriter.notify_modified(subview)
    rewriter.erase(allocation)


def _precedes(first_op: Op, op: Op) -> bool:
    """Return whether `op` is `first_op`, or follows it in its block, possibly nested in a later op."""
    sibling = first_op.block.find_ancestor_op(op) if first_op.block else None
    return op is first_op or (sibling is not None and first_op.is_before_in_block(sibling))


def _find_multibuffer_loop(op: memref.AllocOp, skip_analysis: bool) -> tuple[Op, IntOrValue, IntOrValue]:
    """Return the loop that holds all accesses of `op`, with its lower bound and step."""
    users = [user for user in op.result.users if not isinstance(user, memref.DeallocOp)]
    if not skip_analysis:
        copy_ops = [
            user for user in users if isinstance(user, memref.CopyOp) and user.source is not op.result
        ]
        first_copy = copy_ops[0] if copy_ops else None
        for copy_op in copy_ops:
            first_copy = copy_op if first_copy is None or _precedes(copy_op, first_copy) else first_copy
        if first_copy is None or not all(_precedes(first_copy, user) for user in users):
            raise TransformError(
                "expected a 'memref.copy' that overwrites the buffer before all other uses", op.location
            )
        users = [first_copy, *users]
    for loop in users[0].iter_ancestors() if users else ():
        if loop.contains(op):
            break
        if not all(user is not loop and loop.contains(user) for user in users):
            continue
        if isinstance(loop, scf.ForOp) and loop.step.type is index:
            return loop, loop.lower_bound, loop.step
        if isinstance(loop, affine.AffineForOp) and len(loop.lower_bound_map.results) == 1:
            return loop, 0, loop.step
    raise TransformError(
        f"expected one loop after the allocation to hold all uses of the buffer of type {op.results[0].type}",
        op.location,
    )


def multibuffer_allocation(
    op: memref.AllocOp, factor: int, rewriter: Rewriter, *, skip_analysis: bool = False
) -> Op:
    """Replace `op` by one buffer for each of several consecutive loop iterations; return the new allocation.

        %m = memref.alloc() : memref<4xf32>          %m = memref.alloc() : memref<2x4xf32>
        scf.for %i ... { use(%m) }              ->   scf.for %i ... { use(subview %m[iteration mod 2, 0]) }

    `factor` is the number of buffers. With `skip_analysis`, the caller asserts that no iteration reads data
    of an earlier one.
    """
    loop, lower_bound, step = _find_multibuffer_loop(op, skip_analysis)
    assert isinstance(loop, SequentialLoop)
    _check_accepts_any_layout(op)
    result_type = op.result.type_as(MemRefType)
    new_op = rewriter.before(op).insert(
        memref.AllocOp.build(
            [factor, *op.sizes], result_type.element_type, result_type.memory_space, op.alignment
        )
    )
    for user in list(op.result.users):
        if isinstance(user, memref.DeallocOp):
            rewriter.update(user, memref=new_op.result)
    builder = rewriter.at_start(loop.body)
    buffer_map = AffineMap(1, 2, [(d0 - s0) // AffineSymbol(1) % factor])
    buffer_index = make_composed_affine_apply(
        builder, buffer_map, [loop.induction_variable, lower_bound, step]
    )
    view = memref.SubViewOp.build(
        new_op.result, [buffer_index, *[0] * result_type.rank], [1, *op.sizes], dropped=[0]
    )
    _replace_with_view(op, builder.value(view), rewriter)
    return new_op


def _bound_size(size: IntOrValue, loops: Sequence[scf.ForOp]) -> tuple[AffineExpr, list[Value]]:
    """Return an expression and its symbols for an upper bound of `size` that is invariant in `loops`."""
    try:
        bound = InvariantBound(size, loops)
    except TransformError:
        if (constant := compute_constant_upper_bound(size)) is None:
            raise
        return AffineConstant(constant), []
    return bound.expr, bound.symbols


def make_alloca_loop_independent(op: memref.AllocaOp, loop_count: int, rewriter: Rewriter) -> Op:
    """Make the sizes of `op` independent of its `loop_count` enclosing loops, and return its replacement.

    %m = memref.alloca(%i) : memref<?xf32>   ->   %a = memref.alloca() : memref<127xf32>
                                                  %m = memref.subview %a[0] [%i] [1]
    """
    loops = get_enclosing_loops(op, loop_count)
    if not loops or not op.dynamic_sizes:
        return op
    _check_accepts_any_layout(op)
    bounds, builder = [_bound_size(size, loops) for size in op.sizes], rewriter.before(op)
    sizes = [make_composed_affine_apply(builder, *bound) for bound in bounds]
    # A negative bound means that the loop has no iterations.
    sizes = [max(size, 0) if isinstance(size, int) else size for size in sizes]
    result_type = op.result.type_as(MemRefType)
    allocation = builder.value(
        memref.AllocaOp.build(sizes, result_type.element_type, result_type.memory_space, op.alignment)
    )
    original_slice = create_verifiable_slice(builder, allocation, [0] * len(sizes), op.sizes)
    view = builder.insert(memref.SubViewOp.build(allocation, *original_slice))
    _replace_with_view(op, view.result, rewriter)
    return view
