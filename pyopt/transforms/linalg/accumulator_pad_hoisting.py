"""Hoists the `tensor.pad` of a structured op's init out of the loop that accumulates in that init."""

from typing import NamedTuple

from pyopt.analysis.speculation import can_speculate
from pyopt.analysis.subsets import get_subset_access
from pyopt.analysis.trip_counts import has_positive_trip_count
from pyopt.analysis.value_bounds import are_equal
from pyopt.dialects import bufferization, linalg, scf, tensor
from pyopt.interfaces.shapes import ValueDim
from pyopt.ir import Op, TransformError, Value
from pyopt.ir.effects import is_memory_effect_free
from pyopt.rewrite import Rewriter
from pyopt.transforms.linalg.pad_hoisting import HoistPaddingAnalysis
from pyopt.transforms.scf.guards import wrap_in_zero_trip_check


class _Accumulation(NamedTuple):
    """`prologue` derives the padded init from `iter_arg`, and `epilogue` the yielded value from `update`."""

    loop: scf.ForOp
    iter_arg: Value
    prologue: list[Op]
    update: Value
    epilogue: list[Op]


def get_padded_iter_arg(op: tensor.PadOp) -> Value | None:
    """Return the `iter_arg` of the enclosing `scf.for` that `op` pads, directly or through one slice."""
    source = op.source.op.source if isinstance(op.source.op, tensor.ExtractSliceOp) else op.source
    return source if isinstance(op.parent, scf.ForOp) and source in op.parent.iter_args else None


def hoist_accumulator_padding(op: tensor.PadOp, rewriter: Rewriter) -> tensor.PadOp:
    """Make the loop around the pad `op` of an `iter_arg` carry the padded tensor. Return the hoisted pad.

        %r = scf.for iter_args(%a = %init) { yield unpad (matmul outs(pad %a)) }

    becomes

        %r = unpad (scf.for iter_args(%p = pad %init) { yield matmul outs(%p) })

    A slice of the `iter_arg` and its insertion move too. A loop that may be empty is put in an `scf.if`.
    """
    loop, iter_arg, prologue, update, epilogue = _match_accumulation(op)
    moved_ops = [*prologue, *epilogue]
    carried_values = {iter_arg, update, *[moved_op.results[0] for moved_op in moved_ops]}
    required_values = [
        value for moved_op in moved_ops for value in moved_op.get_used_values() if value not in carried_values
    ]
    invariant_ops = HoistPaddingAnalysis(op, required_values, 1).ops
    if loop in invariant_ops:
        raise TransformError(
            "expected the slice and the padding of an iter_arg to be the same in each iteration"
        )

    if not has_positive_trip_count(loop):
        wrap_in_zero_trip_check(loop, rewriter)
    index, init = loop.iter_args.index(iter_arg), loop.get_tied_init(iter_arg)
    builder, mapping = rewriter.before(loop), {iter_arg: init}
    for invariant_op in [body_op for body_op in loop.body.ops if body_op in invariant_ops]:
        builder.move_to_insertion_point(invariant_op)
    hoisted_op = [builder.clone(prologue_op, mapping) for prologue_op in prologue][-1]
    assert isinstance(hoisted_op, tensor.PadOp)
    (padded_iter_arg,) = loop.add_iter_args(rewriter, [hoisted_op.result])
    builder, mapping[update] = rewriter.after(loop), loop.results[-1]
    result = [builder.clone(epilogue_op, mapping) for epilogue_op in epilogue][-1].results[0]
    rewriter.replace_uses(loop.results[index], result)
    yielded_values = list(loop.body.terminator.operands)
    del yielded_values[index]
    rewriter.set_operands(loop.body.terminator, [*yielded_values, update])
    rewriter.replace(op, [padded_iter_arg], replacement_op=hoisted_op)
    for moved_op in reversed([*prologue[:-1], *epilogue]):
        rewriter.erase(moved_op)
    loop.erase_iter_args(rewriter, [index])
    return hoisted_op


def _get_only_user(value: Value) -> Op | None:
    """Return the op that has the only use of `value`, if it is in the block of `value`."""
    return value.users[0] if len(value.uses) == 1 and value.users[0].block is value.block else None


def _match_accumulation(op: tensor.PadOp) -> _Accumulation:
    """Return the ops between the `iter_arg` that `op` pads and its yield. Raise if there are other users."""
    loop, iter_arg = op.parent, get_padded_iter_arg(op)
    assert isinstance(loop, scf.ForOp) and iter_arg is not None
    if not is_memory_effect_free(op):
        raise TransformError("expected a pad without side effects")
    update = _match_update(op)
    unpad_op = _get_only_user(update)
    if not (isinstance(unpad_op, tensor.ExtractSliceOp) and _removes_padding(unpad_op, op)):
        raise TransformError("expected the only user of the updated tensor to be a slice without the padding")
    epilogue: list[Op] = [unpad_op]
    user = _get_only_user(unpad_op.result)
    if isinstance(user, bufferization.MaterializeInDestinationOp | linalg.CopyOp) and list(user.operands) == [
        unpad_op.result,
        op.source,
    ]:
        epilogue.append(user)
        user = _get_only_user(user.results[0])
    prologue: list[Op] = [op]
    if slice_op := op.source.op:
        prologue.insert(0, slice_op)
        read, write = get_subset_access(slice_op), user and get_subset_access(user)
        if not (
            read and write and write.is_write and write.container is iter_arg and read.is_equivalent(write)
        ):
            raise TransformError(
                "expected the updated slice to be inserted where it was extracted from the iter_arg"
            )
        epilogue.append(write.op)
    yielded_value = loop.body.terminator.operands[loop.iter_args.index(iter_arg)]
    if yielded_value is not epilogue[-1].results[0] or len(yielded_value.uses) != 1:
        raise TransformError("expected the updated tensor to be used only as the next value of its iter_arg")
    for user in (*iter_arg.users, *op.source.users):
        if user not in prologue and user not in epilogue:
            raise TransformError(f"expected the padded iter_arg to have no other user, but got '{user.name}'")
    return _Accumulation(loop, iter_arg, prologue, update, epilogue)


def _match_update(op: tensor.PadOp) -> Value:
    """Return the result of the user of `op`, each element of which depends on that element of `op` only.

    The hoisted padding holds results of earlier iterations, so the body must not trap on any value.
    """
    user = _get_only_user(op.result)
    if not (isinstance(user, linalg.StructuredOp) and list(user.inits) == [op.result]):
        raise TransformError("expected the pad of an iter_arg to be used only as the init of a structured op")
    if not all(map(can_speculate, user.read_only_body.body_ops)):
        raise TransformError(f"the body of '{user.name}' could trap on the padding of its init")
    return user.results[0]


def _removes_padding(slice_op: tensor.ExtractSliceOp, op: tensor.PadOp) -> bool:
    """Return whether `slice_op` extracts the elements at which the pad `op` has its source."""
    source_sizes = [ValueDim(op.source, dim) for dim in range(len(op.low))]
    return (
        slice_op.has_unit_strides
        and slice_op.result.type is op.source.type
        and all(map(are_equal, [*slice_op.offsets, *slice_op.sizes], [*op.low, *source_sizes]))
    )
