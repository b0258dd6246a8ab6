"""Creates the `flow.dispatch.workgroups` of one fusion group."""

from collections.abc import Sequence

from pyopt.dialects import arith, flow, linalg, tensor
from pyopt.dialects.iree_tensor_ext import (
    READ_ONLY,
    READ_WRITE,
    WRITE_ONLY,
    DispatchTensorType,
    LoadOp,
    StoreOp,
)
from pyopt.dialects.shaped import get_dynamic_sizes
from pyopt.interfaces.destination_style import get_tied_init
from pyopt.ir import (
    Block,
    DenseElementsAttr,
    FloatType,
    IntegerType,
    Op,
    Region,
    TensorType,
    UnrankedTensorType,
    Value,
)
from pyopt.ir.effects import is_memory_effect_free
from pyopt.ir.elements import ElementsAttr
from pyopt.rewrite import Rewriter
from pyopt.transforms.affine.builders import get_or_create_index_values
from pyopt.transforms.flow.workload import get_workload
from pyopt.transforms.utils.shapes import get_mixed_sizes, reify_result_shape

_CHEAP_OPS = (
    tensor.EmptyOp,
    tensor.ExtractOp,
    tensor.ExtractSliceOp,
    tensor.ExpandShapeOp,
    tensor.CollapseShapeOp,
    arith.IndexCastOp,
)


def _should_clone_into_dispatch(op: Op, max_constant_bytes: int) -> bool:
    if isinstance(op, arith.ConstantOp):
        value = op.value
        if isinstance(value, DenseElementsAttr):
            return value.is_splat or value.byte_count <= max_constant_bytes
        return not isinstance(value, ElementsAttr)
    if isinstance(op, _CHEAP_OPS):
        return not any(isinstance(value_type, UnrankedTensorType) for value_type in op.operand_types)
    is_scalar = all(isinstance(value.type, IntegerType | FloatType) for value in op.operands + op.results)
    return is_scalar and not op.regions and is_memory_effect_free(op)


def _compute_closure(group: Sequence[Op], max_constant_bytes: int) -> tuple[list[Op], list[Value]]:
    """Return the ops to clone into the dispatch of `group`, and the outside values that they use."""
    member_ops = set(group)
    cloned_ops: dict[Op, None] = {}
    captured_values: dict[Value, None] = {}
    worklist = list(dict.fromkeys([value for op in group for value in op.get_used_values()]))
    while worklist:
        value = worklist.pop()
        if (op := value.op) in member_ops or op in cloned_ops:
            continue
        if op is not None and _should_clone_into_dispatch(op, max_constant_bytes):
            cloned_ops[op] = None
            worklist += op.operands
        else:
            captured_values.setdefault(value)
    return [*cloned_ops, *reversed(group)], list(reversed(captured_values))


def _sort_topologically(ops: Sequence[Op]) -> list[Op]:
    """Return `ops` in breadth-first topological order."""
    users: dict[Op | None, list[Op]] = {op: [] for op in ops}
    pending_producers = {op: users.keys() & {value.op for value in op.get_used_values()} for op in ops}
    for op, producers in pending_producers.items():
        for producer in producers:
            users[producer].append(op)
    sorted_ops = [op for op in ops if not pending_producers[op]]
    for op in sorted_ops:
        for user in users[op]:
            pending_producers[user].remove(op)
            if not pending_producers[user]:
                sorted_ops.append(user)
    return sorted_ops


def _can_share_storage(root: Op, init: Value, ops: Sequence[Op]) -> bool:
    """Return whether the tiles of `root` can overwrite `init` without affecting its other users in `ops`."""
    uses = [op for op in ops for value in op.get_used_values() if value is init]
    if len(uses) == 1:
        return True
    if not isinstance(root, linalg.StructuredOp) or root.reduction_loops or root.inits.count(init) > 1:
        return False
    init_maps = [
        indexing_map for indexing_map, value in zip(root.indexing_maps, root.operands) if value is init
    ]
    is_fused = any(isinstance(value.op, linalg.StructuredOp) and value.op in ops for value in root.inputs)
    return (
        len(init_maps) == len(uses)
        and len(set(init_maps)) == 1
        and init_maps[0].is_permutation
        and not is_fused
    )


def wrap_in_dispatch(root: Op, member_ops: Sequence[Op], rewriter: Rewriter, max_constant_bytes: int) -> Op:
    """Replace `root` by a dispatch that contains clones of it and of `member_ops`, and return the dispatch.

    %r = matmul(%a, %b, fill(%zero))
        ->    %r = flow.dispatch.workgroups(%a, %b) { store matmul(load %a, load %b, fill(%zero)) }
    """
    rewriter = rewriter.before(root)
    ops, captured_values = _compute_closure([root, *reversed(member_ops)], max_constant_bytes)
    tied_inits = {
        result: init
        for result in root.results
        if (init := get_tied_init(result)) in captured_values and init and _can_share_storage(root, init, ops)
    }
    first_operand = root.dest if isinstance(root, tensor.InsertSliceOp) else None
    loaded_tensors = [value for value in captured_values if isinstance(value.type, TensorType)]
    captured_values.sort(
        key=lambda value: (value is not first_operand, not isinstance(value.type, TensorType))
    )

    extents = get_or_create_index_values(rewriter, get_workload(root, rewriter))
    dynamic_dims = {value: get_dynamic_sizes(get_mixed_sizes(rewriter, value)) for value in loaded_tensors}
    for result in root.results:
        dynamic_dims[result] = (
            dynamic_dims[tied_inits[result]]
            if result in tied_inits
            else get_dynamic_sizes(reify_result_shape(rewriter, result))
        )

    body = Block(location=root.location)
    operands: list[Value] = []

    def add_operand(value: Value, access: str = READ_ONLY) -> Value:
        operands.append(value)
        value_type = (
            DispatchTensorType(access, value.type) if isinstance(value.type, TensorType) else value.type
        )
        return body.add_argument(value_type, root.location)

    mapping: dict[Value, Value] = {}
    dispatch_tensors: dict[Value, tuple[Value, list[Value]]] = {}
    for value in captured_values:
        mapping[value] = argument = add_operand(
            value, READ_WRITE if value in tied_inits.values() else READ_ONLY
        )
        if value in dynamic_dims:
            dispatch_tensors[value] = argument, list(map(add_operand, dynamic_dims[value]))
    untied_result_dims = {
        result: list(map(add_operand, dynamic_dims[result]))
        for result in root.results
        if result not in tied_inits
    }
    for result, sizes in untied_result_dims.items():
        value_type = DispatchTensorType(WRITE_ONLY, result.type_as(TensorType))
        dispatch_tensors[result] = body.add_argument(value_type, root.location), sizes

    for value in loaded_tensors:
        mapping[value] = body.insert(LoadOp.build_full_slice(*dispatch_tensors[value])).result
    for op in _sort_topologically(ops):
        body.insert(op.clone(mapping))
    for result in root.results:
        body.insert(
            StoreOp.build_full_slice(mapping[result], *dispatch_tensors[tied_inits.get(result, result)])
        )
    body.insert(flow.ReturnOp())

    tied_operands = [
        operands.index(tied_inits[result]) if result in tied_inits else flow.UNTIED for result in root.results
    ]
    dispatch_op = flow.WorkgroupsOp(
        extents,
        operands,
        [size for value in captured_values for size in dynamic_dims.get(value, ())],
        [size for result in root.results for size in dynamic_dims[result]],
        outputs=root.result_types,
        tied_operands=tied_operands if tied_inits else (),
        body=Region(body),
    )
    rewriter.replace(root, rewriter.insert(dispatch_op).results)
    return dispatch_op
