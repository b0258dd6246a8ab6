"""Fuses producers into an existing loop or other op with regions."""

from collections.abc import Sequence

from pyopt.dialects import linalg, scf, tensor
from pyopt.dialects.loop_like import CountedLoop
from pyopt.dialects.shaped import DimLike
from pyopt.interfaces.destination_style import get_tied_init
from pyopt.interfaces.tiling import (
    TilingInterface,
)
from pyopt.ir import Op, TransformError, Value
from pyopt.ir.diagnostics import Diagnostic, emit_diagnostic
from pyopt.ir.effects import is_memory_effect_free
from pyopt.rewrite import Rewriter
from pyopt.transforms.scf.tile_using_interface.coverage import is_partition, is_same_slice
from pyopt.transforms.scf.tile_using_interface.producers import can_produce_slice, produce_slice
from pyopt.transforms.tensor.slices import get_insert_slice_rewriter


def fuse_into_containing_op(producers: Sequence[Op], containing_op: Op, rewriter: Rewriter) -> list[Op]:
    """Recompute inside `containing_op` the values of `producers` that it uses, and return the fused ops.

    %p = exp %a into %b                        scf.forall (%i) {
    scf.forall (%i) { use(%p[%i]) }    ->        use(exp %a[%i] into %b[%i])
                                               }

    A use that is not a slice gets a clone of the producer. The original ops remain for their other users. A
    producer that only initializes an accumulator of the loop cannot be fused: it gets a warning, and is
    returned in place of a fused op.
    """
    sorted_producers = _sort_producers(list(dict.fromkeys(producers)), containing_op)
    return [
        fused_op
        for producer in sorted_producers
        for fused_op in _fuse_uses(producer, containing_op, rewriter)
    ]


def _get_nested_uses(producer: Op, containing_op: Op) -> list[tuple[Op, int]]:
    uses = [use for result in producer.results for use in reversed(result.uses)]
    return [
        (user, operand_index)
        for user, operand_index in uses
        if user is not containing_op and containing_op.contains(user)
    ]


def _sort_producers(producers: list[Op], containing_op: Op) -> list[Op]:
    """Return `producers` with each op after its users. Raise `TransformError` if one cannot be fused."""
    pending_ops = dict.fromkeys(producers)
    sorted_producers: list[Op] = []
    for producer in producers:
        if (
            not is_memory_effect_free(producer)
            or producer.contains(containing_op)
            or containing_op.contains(producer)
        ):
            error = TransformError(
                "expected a producer that has no side effects and is outside the containing op"
                f", but got '{producer.name}'"
            )
            raise error.attach_note("the producer", producer.location)
    while pending_ops:
        users = {op: {user for result in op.results for user in result.users} for op in pending_ops}
        ready_ops = [op for op in pending_ops if not any(user in pending_ops for user in users[op])] or list(
            pending_ops
        )
        for op in ready_ops:
            is_loop_init = isinstance(containing_op, CountedLoop) and any(
                init.op is op for init in containing_op.inits
            )
            if not (
                _get_nested_uses(op, containing_op)
                or is_loop_init
                or users[op].intersection(sorted_producers)
            ):
                failure_reason = (
                    "has no fusable use of it" if containing_op in users[op] else "does not use it"
                )
                error = TransformError(f"cannot fuse '{op.name}': the containing op {failure_reason}")
                raise error.attach_note("the containing op", containing_op.location)
            sorted_producers.append(op)
            del pending_ops[op]
    return sorted_producers


def _fuse_uses(producer: Op, containing_op: Op, rewriter: Rewriter) -> list[Op]:
    """Fuse `producer` at each of its uses in `containing_op`, and return the fused ops."""
    fused_ops = []
    for user, _ in _get_nested_uses(producer, containing_op):
        if isinstance(user, tensor.ExtractSliceOp) and user.block and user.source.op is producer:
            if can_produce_slice(user.source, user):
                fused_ops.append(_fuse_slice(user, containing_op, rewriter))
    for result in producer.results:
        while slice_ops := _get_fusable_init_slices(result, containing_op):
            fused_ops += _fuse_init(result, slice_ops, containing_op, rewriter)
    for user, operand_index in _get_nested_uses(producer, containing_op):
        result = user.operands[operand_index]
        if isinstance(user, DimLike) and (init := get_tied_init(result)):
            rewriter.set_operand(user, operand_index, init)
        else:
            fused_ops.append(cloned_op := get_insert_slice_rewriter(rewriter, user).clone(producer))
            rewriter.set_operand(user, operand_index, cloned_op.results[result.index])
    if not fused_ops and containing_op in [user for result in producer.results for user in result.users]:
        failure_reason = "inside, it could overwrite what earlier iterations have computed"
        emit_diagnostic(
            Diagnostic(
                "warning", f"'{producer.name}' stays before the loop: {failure_reason}", producer.location
            )
        )
        return [producer]
    return fused_ops


def _fuse_slice(slice_op: tensor.ExtractSliceOp, containing_op: Op, rewriter: Rewriter) -> Op:
    result, slice_parameters = slice_op.source, slice_op.slice
    later_users = _get_replaceable_users(slice_op, containing_op)
    tiling_result = produce_slice(result, slice_op, rewriter, _find_scratch_iter_arg(slice_op, containing_op))
    if later_users and (init := get_tied_init(result)):
        assert isinstance(containing_op, scf.ForallOp)
        (shared_out,) = containing_op.add_iter_args(rewriter, [init])
        insert_op = tensor.ParallelInsertSliceOp.build(
            tiling_result.values[result.index], shared_out, *slice_parameters
        )
        rewriter.at_start(containing_op.in_parallel.body).insert(insert_op)
        rewriter.replace_uses(result, containing_op.results[-1], later_users.__contains__)
    return tiling_result.op


def _get_replaceable_users(slice_op: tensor.ExtractSliceOp, containing_op: Op) -> set[Op]:
    """Return the producer's users after `containing_op`, if the loop's tiles partition the producer's
    result.
    """
    result, block = slice_op.source, containing_op.block
    if not isinstance(containing_op, scf.ForallOp) or slice_op.parent is not containing_op or block is None:
        return set()
    user_ancestors = [(user, block.find_ancestor_op(user)) for user in result.users]
    later_users = {
        user
        for user, ancestor in user_ancestors
        if ancestor is not None and containing_op.is_before_in_block(ancestor)
    }
    is_generic = isinstance(result.op, linalg.GenericOp)
    return (
        later_users
        if later_users and is_generic and is_partition([containing_op], slice_op, result)
        else set()
    )


def _find_scratch_iter_arg(slice_op: tensor.ExtractSliceOp, containing_op: Op) -> Value | None:
    """Return the iter arg of `containing_op` tied to the producer's init, if the producer only writes it."""
    result = slice_op.source
    model = TilingInterface.get(result.op)
    if model is None or not isinstance(containing_op, CountedLoop) or not model.overwrites_init(result.index):
        return None
    init = model.get_inits()[result.index]
    for outer_arg in containing_op.iter_args:
        loops, iter_arg = _get_forwarding_nest(outer_arg)
        if not loops[-1].contains(slice_op):
            continue
        root_init = iter_arg
        while (
            root_init.op is None
            and isinstance(loop := root_init.block.parent, CountedLoop)
            and root_init in loop.iter_args
        ):
            root_init = loop.get_tied_init(root_init)
        insert_ops = [user for user in iter_arg.users if isinstance(user, tensor.InsertSliceLike)]
        if root_init is init and any(is_same_slice(slice_op, op) for op in insert_ops):
            return iter_arg
    return None


def _get_forwarding_nest(iter_arg: Value) -> tuple[list[Op], Value]:
    """Return the nested loops that only forward `iter_arg`, and the iter arg of the innermost one."""
    loops = [iter_arg.block.parent]
    while len(iter_arg.uses) == 1 and isinstance(inner_loop := iter_arg.users[0], scf.ForOp):
        outer_loop, init_index = inner_loop.parent, inner_loop.inits.index(iter_arg)
        if outer_loop is not loops[-1] or not isinstance(outer_loop, scf.ForOp):
            break
        yielded_value = outer_loop.yielded[outer_loop.iter_args.index(iter_arg)]
        # Another user of the inner result would see the tiles that are still to be written.
        if yielded_value is not inner_loop.results[init_index] or len(yielded_value.uses) != 1:
            break
        loops.append(inner_loop)
        iter_arg = inner_loop.iter_args[init_index]
    return [loop for loop in loops if loop], iter_arg


def _is_updated_tilewise(
    loops: Sequence[Op], iter_arg: Value, slice_op: tensor.ExtractSliceOp, init: Value
) -> bool:
    """Return whether each iteration accesses only its own tile of `iter_arg`, and the tiles cover `init`."""
    innermost_loop = loops[-1]
    users = [user for user in iter_arg.users if not isinstance(user, DimLike)]
    insert_ops = [
        user for user in users if isinstance(user, tensor.InsertSliceLike) and user.dest is iter_arg
    ]
    if len(insert_ops) != 1 or insert_ops[0].source is iter_arg:
        return False
    if isinstance(innermost_loop, scf.ForOp):
        updated_tensor = insert_ops[0].results[0]
        if (
            innermost_loop.yielded[innermost_loop.iter_args.index(iter_arg)] is not updated_tensor
            or len(updated_tensor.uses) != 1
        ):
            return False
    slice_ops = [user for user in users if isinstance(user, tensor.ExtractSliceOp)]
    if len(slice_ops) + 1 != len(users) or not all(
        is_same_slice(slice_op, op) for op in (*slice_ops, *insert_ops)
    ):
        return False
    return is_partition(loops, slice_op, init)


def _get_fusable_init_slices(result: Value, containing_op: Op) -> list[tensor.ExtractSliceOp]:
    """Return the fusable slices through which `containing_op` reads its init `result`."""
    if not isinstance(containing_op, CountedLoop):
        return []
    for init, outer_arg in zip(containing_op.inits, containing_op.iter_args):
        if init is result:
            loops, iter_arg = _get_forwarding_nest(outer_arg)
            slice_ops = [user for user in iter_arg.users if isinstance(user, tensor.ExtractSliceOp)]
            slice_ops = [slice_op for slice_op in slice_ops if can_produce_slice(result, slice_op)]
            # A thread reads the initial values; an iteration may read the writes of an earlier one.
            if slice_ops and (
                isinstance(containing_op, scf.ForallOp)
                or _can_replace_init(result, loops, iter_arg, slice_ops[0])
            ):
                return slice_ops
    return []


def _can_replace_init(
    result: Value, loops: Sequence[Op], iter_arg: Value, slice_op: tensor.ExtractSliceOp
) -> bool:
    return get_tied_init(result) is not None and _is_updated_tilewise(loops, iter_arg, slice_op, result)


def _fuse_init(
    result: Value, slice_ops: list[tensor.ExtractSliceOp], containing_op: Op, rewriter: Rewriter
) -> list[Op]:
    """Replace `slice_ops`, which read the loop init `result`, by tiles of its producer, and return these.

    If the loop does not overwrite the entire init, the original producer remains its init.
    """
    assert isinstance(containing_op, CountedLoop)
    iter_arg = slice_ops[0].source
    for init_index, outer_arg in enumerate(containing_op.iter_args):
        loops, innermost_arg = _get_forwarding_nest(outer_arg)
        if (
            innermost_arg is iter_arg
            and (init := get_tied_init(result))
            and _can_replace_init(result, loops, iter_arg, slice_ops[0])
        ):
            tiling_results = [produce_slice(result, slice_op, rewriter, iter_arg) for slice_op in slice_ops]
            rewriter.set_operand(
                containing_op, len(containing_op.operands) - len(containing_op.inits) + init_index, init
            )
            return [tiling_result.op for tiling_result in tiling_results]
    return [produce_slice(result, slice_op, rewriter).op for slice_op in slice_ops]
