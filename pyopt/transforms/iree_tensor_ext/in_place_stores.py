"""Prepares dispatches for bufferization, so that results are computed in the buffer they are stored to.

%e = tensor.empty                         %v = memref.subview %out
%c = conv ... outs(fill %e)        ->     fill %v;  conv ... outs(%v)
%r = generic ins(%c) outs(%e)             generic ins(%v) outs(%v)
store %r, %out
"""

from collections.abc import Sequence

from pyopt.analysis.dispatch_memory import group_accesses_by_storage, is_same_slice
from pyopt.dialects import bufferization, linalg, tensor
from pyopt.dialects.iree_tensor_ext import LoadOp, StoreOp, TensorAccess
from pyopt.interfaces.bufferization import BufferizableOpInterface
from pyopt.interfaces.bufferization_options import BufferizationOptions
from pyopt.interfaces.destination_style import get_tied_init
from pyopt.ir import Op, Value
from pyopt.ir.dominance import properly_dominates
from pyopt.ir.effects import is_trivially_dead
from pyopt.ir.traits import ISOLATED
from pyopt.ir.values import Use
from pyopt.rewrite import Rewriter
from pyopt.transforms.bufferization.utils import get_used_value


def prepare_dispatches(root: Op, rewriter: Rewriter, options: BufferizationOptions) -> None:
    """Rewrite the dispatches in `root`, on tensors, so that every load can bufferize to a view."""
    access_ops = [op for op in root.find_ops(TensorAccess) if options.is_op_allowed(op)]
    for kernel in dict.fromkeys(map(_get_kernel, access_ops)):
        for access_group in group_accesses_by_storage(kernel).values():
            if len(store_ops := [op for op in access_group if isinstance(op, StoreOp)]) == 1:
                _compute_in_place(store_ops[0], rewriter)
        for op in reversed(kernel.walk_materialized()[1:]):
            if is_trivially_dead(op):
                rewriter.erase(op)
        for access_group in group_accesses_by_storage(kernel).values():
            is_stored = any(isinstance(op, StoreOp) for op in access_group)
            for op in access_group:
                if (
                    isinstance(op, LoadOp)
                    and (is_stored or op.writable)
                    and not _has_exclusive_slice(op, access_group)
                ):
                    _copy_loaded_tensor(op, rewriter)


def _get_kernel(access: Op) -> Op:
    return next(op for op in access.iter_ancestors() if op.traits & ISOLATED)


def _is_read(use: Use) -> bool:
    model = BufferizableOpInterface.get(use[0])
    return model is None or model.get_operand_access(use[1]).reads


def _find_overwritable_input(op: linalg.StructuredOp, operand_index: int) -> Value | None:
    """Return a single-use input that the elementwise `op` can overwrite instead of its unread init."""
    indexing_maps = op.indexing_maps
    if op.reduction_loops or not indexing_maps[operand_index].is_identity or _is_read((op, operand_index)):
        return None
    for value, input_map in zip(op.inputs, indexing_maps):
        is_temporary = isinstance(value.op, linalg.StructuredOp) and len(value.uses) == 1
        if (
            is_temporary
            and input_map is indexing_maps[operand_index]
            and value.type is op.operands[operand_index].type
        ):
            return value
    return None


def _build_update_chain(store: StoreOp, rewriter: Rewriter) -> Use:
    """Link the producers of the value of `store` into a chain of updates, and return its initial use."""
    use: Use = (store, 0)
    while isinstance(op := get_used_value(use).op, linalg.StructuredOp) and op.block is store.block:
        if isinstance(op, linalg.FillOp) and len(op.results[0].uses) > 1:
            op = rewriter.before(use[0]).clone(op)
            rewriter.set_operand(*use, op.results[0])
        if len(get_used_value(use).users) > 1:
            break
        use = op, len(op.inputs) + get_used_value(use).index
        if (temporary := _find_overwritable_input(op, use[1])) is not None:
            rewriter.set_operand(*use, temporary)
    return use


def _compute_in_place(store: StoreOp, rewriter: Rewriter) -> None:
    use = _build_update_chain(store, rewriter)
    first_op, initial_value = use[0], get_used_value(use)
    if first_op is store or not all(properly_dominates(value, first_op) for value in store.operands[1:]):
        return
    if isinstance(initial_value.op, LoadOp) and is_same_slice(initial_value.op, store):
        return
    builder = rewriter.before(first_op)
    target = builder.value(LoadOp(store.memory, store.dims, *store.slice, result=initial_value.type))
    if _is_read(use) and not isinstance(initial_value.op, tensor.EmptyOp):
        target = builder.value(linalg.CopyOp([initial_value], [target]))
    rewriter.set_operand(*use, target)


def _has_exclusive_slice(load: LoadOp, group: Sequence[TensorAccess]) -> bool:
    """Return whether the only other access in `group` is a final store to the slice that `load` reads."""
    store = group[-1]
    if len(group) != 2 or not isinstance(store, StoreOp) or store.block is not load.block:
        return False
    next_op = store.next
    while isinstance(next_op, StoreOp):
        origin = next_op.value
        while (init := get_tied_init(origin)) is not None:
            origin = init
        if origin.op is load or not isinstance(origin.op, LoadOp | tensor.EmptyOp):
            return False
        next_op = next_op.next
    is_last = next_op is not None and next_op.next is None and not next_op.operands
    return is_last and is_same_slice(load, store)


def _copy_loaded_tensor(load: LoadOp, rewriter: Rewriter) -> None:
    copy_op = rewriter.after(load).insert(
        bufferization.AllocTensorOp([], load.result, result=load.result.type)
    )
    rewriter.replace_uses(load.result, copy_op.results[0], lambda user: user is not copy_op)
