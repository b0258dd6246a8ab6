"""Replaces `tensor.empty` by the destination of its contents, to save a copy, or by an allocation."""

from collections.abc import Iterator, Sequence

from pyopt.dialects import bufferization, linalg, scf, tensor
from pyopt.dialects.indexing_utils import drop_indices
from pyopt.interfaces.bufferization import BufferizableOpInterface, is_tensor
from pyopt.interfaces.destination_style import get_tied_init
from pyopt.ir import Block, Op, ShapedType, Value
from pyopt.ir.dominance import is_defined_before
from pyopt.ir.effects import is_memory_effect_free, may_abort
from pyopt.ir.lazy_dict import LazyDict
from pyopt.ir.values import Use
from pyopt.rewrite import Rewriter
from pyopt.transforms.bufferization.utils import get_tensor_uses, get_used_value
from pyopt.transforms.utils.shapes import create_cast_if_needed
lazy from pyopt.transforms.utils.op_lists import sort_in_block_order

MAX_SCANNED_OPS = 256
"""Ops that are moved, or checked for side effects, to make one destination available earlier."""

type _Insertion = (
    tensor.InsertSliceOp | tensor.ParallelInsertSliceOp | bufferization.MaterializeInDestinationOp
)


class _EmptyTensorFinder:
    """Follows tensors back through the ops that update them in place. It visits each tensor once."""

    def __init__(self, root: Op) -> None:
        self.equivalent_uses: dict[Value, list[Use]] = {}
        self.visited: set[Value] = set()
        for op in root.walk_materialized_post_order():
            model = BufferizableOpInterface.get(op)
            for use in get_tensor_uses(op) if model and op.dialect != "func" else ():
                assert model is not None
                access = model.get_operand_access(use[1])
                if access.is_equivalent or isinstance(op, scf.YieldOp | scf.ForOp):
                    for alias in access.aliases:
                        self.equivalent_uses.setdefault(alias, []).append(use)

    def find_empty_uses(self, start: Use, *, single_use_only: bool = False) -> Iterator[Use]:
        """Yield the uses of `tensor.empty` that become the operand `start`, and have its run-time shape."""
        worklist: list[tuple[Use, Block | None]] = [(start, None)]
        while worklist:
            use, scope = worklist.pop()
            value = get_used_value(use)
            if isinstance(value.op, tensor.EmptyOp):
                if scope is None or scope.find_ancestor_op(use[0]) is not None:
                    yield use
            elif value not in self.visited and not (single_use_only and len(value.uses) > 1):
                self.visited.add(value)
                for source_use in self.equivalent_uses.get(value, ()):
                    if isinstance(value.op, tensor.CastOp | scf.ForallOp):
                        worklist.append((source_use, scope))
                    elif get_used_value(source_use).type is not value.type:
                        continue
                    elif _has_static_shape(value) or (value.op and get_tied_init(value) is not None):
                        worklist.append((source_use, scope))
                    elif isinstance(value.op, scf.IfOp | scf.IndexSwitchOp):
                        # The shapes are known to agree only if this branch is taken.
                        worklist.append((source_use, source_use[0].block))


def _has_static_shape(value: Value) -> bool:
    return isinstance(value.type, ShapedType) and value.type.is_static


def eliminate_empty_tensors(root: Op, rewriter: Rewriter) -> None:
    """Compute each tensor in `root` that starts empty and is then inserted directly in its destination.

        %f = linalg.fill outs(tensor.empty()); tensor.insert_slice %f into %t[%i] [4] [1]

    becomes

        %f = linalg.fill outs(tensor.extract_slice %t[%i] [4] [1]); tensor.insert_slice %f into %t[%i] [4] [1]
    """
    insertions = [
        op
        for op in root.walk_materialized_post_order()
        if isinstance(
            op, tensor.InsertSliceOp | tensor.ParallelInsertSliceOp | bufferization.MaterializeInDestinationOp
        )
    ]
    if not insertions:
        return
    finder = _EmptyTensorFinder(root)
    aborting_blocks: LazyDict[Block, bool] = LazyDict(lambda block: any(map(may_abort, block.ops)))
    for op in insertions:
        for use in finder.find_empty_uses((op, 0), single_use_only=not is_tensor(op.dest)):
            _replace_empty_use(op, use, aborting_blocks, rewriter)


def _get_ops_between(first_op: Op, end: Op) -> list[Op] | None:
    """Return the ops from `first_op` up to `end`, or `None` if there are more than `MAX_SCANNED_OPS`."""
    ops: list[Op] = []
    op: Op | None = first_op
    while op is not end:
        if op is None or len(ops) == MAX_SCANNED_OPS:
            return None
        ops.append(op)
        op = op.next
    return ops


def _find_ops_to_hoist(values: Sequence[Value], target: Op) -> list[Op] | None:
    """Return the ops to move before `target` to define `values` there, or `None` if one cannot move."""
    ops: dict[Op, None] = {}
    worklist = list(values)
    while worklist:
        op = worklist.pop().op
        if op is None or op in ops or op.block is not target.block or op.is_before_in_block(target):
            continue
        if op is target or op.regions or not is_memory_effect_free(op) or len(ops) == MAX_SCANNED_OPS:
            return None
        ops[op] = None
        worklist += op.operands
    return sort_in_block_order(ops)


def _replace_empty_use(
    op: _Insertion, use: Use, aborting_blocks: LazyDict[Block, bool], rewriter: Rewriter
) -> None:
    """Replace the `tensor.empty` operand `use` with the part of the destination that `op` writes, if safe."""
    user, empty_tensor = use[0], get_used_value(use)
    anchor = op.parent if isinstance(op, tensor.ParallelInsertSliceOp) else op
    assert anchor is not None and anchor.block is not None and empty_tensor.op is not None
    # Outside of the block, or before an assertion, the slice may be out of bounds.
    if (first_op := anchor.block.find_ancestor_op(user)) is None or (user is op and anchor is not op):
        return
    if not is_tensor(op.dest):
        assert isinstance(op, bufferization.MaterializeInDestinationOp)
        intervening_ops = _get_ops_between(first_op, anchor)
        if (
            not op.restrict
            or first_op is not user
            or intervening_ops is None
            or not all(map(is_memory_effect_free, intervening_ops))
        ):
            return
    elif aborting_blocks[anchor.block]:
        if (intervening_ops := _get_ops_between(first_op, anchor)) is None or any(
            map(may_abort, intervening_ops)
        ):
            return
    required_values = op.operands[1:]
    if any(value.op is not None and value.op.parent is anchor for value in required_values):
        return
    if (ops_to_hoist := _find_ops_to_hoist(required_values, first_op)) is None:
        return
    for hoisted_op in ops_to_hoist:
        rewriter.before(first_op).move_to_insertion_point(hoisted_op)
    is_empty_late_enough = (
        empty_tensor.op.block is user.block
        and not aborting_blocks[anchor.block]
        and is_tensor(op.dest)
        and all(is_defined_before(value, empty_tensor.op) for value in required_values)
    )
    # The region of a `vector.mask` holds only the masked op.
    outer_user = user.parent if user.parent and user.parent.name == "vector.mask" else user
    builder = rewriter.before(empty_tensor.op if is_empty_late_enough else outer_user)
    if not isinstance(op, bufferization.MaterializeInDestinationOp):
        slice_fields = op.slice._asdict()
        subset = builder.value(tensor.ExtractSliceOp(source=op.dest, result=op.source.type, **slice_fields))
    elif is_tensor(op.dest):
        subset = op.dest
    else:
        # Only one op may have `restrict` for a buffer.
        subset = builder.value(bufferization.ToTensorOp(op.dest, restrict=True, writable=True))
        rewriter.update(op, restrict=False)
    rewriter.set_operand(*use, create_cast_if_needed(builder, subset, empty_tensor.type))


def eliminate_empty_linalg_inputs(root: Op, rewriter: Rewriter) -> None:
    """Compute an input of each elementwise `linalg.generic` in `root` in an init that it does not read.

        %f = linalg.fill outs(tensor.empty()); linalg.generic ins(%f, %x) outs(%t)

    becomes

        %f = linalg.fill outs(%t); linalg.generic ins(%x) outs(%f)
    """
    finder = _EmptyTensorFinder(root)
    for op in root.find_ops(linalg.GenericOp):
        if op.has_tensor_semantics and len(op.parallel_loops) == op.loop_count:
            for input_index in reversed(range(len(op.inputs))):
                _convert_input_to_init(op, input_index, finder, rewriter)


def _convert_input_to_init(
    op: linalg.GenericOp, input_index: int, finder: _EmptyTensorFinder, rewriter: Rewriter
) -> None:
    source, indexing_maps, body = op.inputs[input_index], op.indexing_maps, op.body.entry
    init_indices = [
        i
        for i in range(len(op.inputs), len(op.operands))
        if op.operands[i].type is source.type
        and indexing_maps[i] is indexing_maps[input_index]
        and not body.arguments[i].uses
    ]
    if not init_indices or not indexing_maps[input_index].is_permutation:
        return
    init_index, block = init_indices[0], op.block
    init = op.operands[init_index]
    assert block is not None
    uses = [
        use
        for use in finder.find_empty_uses((op, input_index))
        if use[0] is not op
        and get_used_value(use).type is init.type
        and block.find_ancestor_op(use[0]) is not None
        and is_defined_before(init, use[0])
    ]
    if not uses:
        return
    for use in uses:
        empty_tensor = get_used_value(use)
        rewriter.set_operand(*use, init)
        if empty_tensor.op is not None and not empty_tensor.uses:
            rewriter.erase(empty_tensor.op)
    rewriter.set_operand(op, init_index, source)
    rewriter.replace_uses(body.arguments[input_index], body.arguments[init_index])
    body.erase_arguments([input_index])
    rewriter.update(
        op,
        inputs=drop_indices(op.inputs, [input_index]),
        indexing_maps=drop_indices(indexing_maps, [input_index]),
    )


def convert_empty_to_alloc_tensor(root: Op, rewriter: Rewriter) -> None:
    """Replace each `tensor.empty(%n)` in `root` with `bufferization.alloc_tensor(%n)`."""
    for op in root.walk_materialized():
        if isinstance(op, tensor.EmptyOp):
            replace_with_alloc_tensor(op, rewriter)


def replace_with_alloc_tensor(op: tensor.EmptyOp, rewriter: Rewriter) -> Op:
    """Replace `op` with a `bufferization.alloc_tensor` of the same shape, and return that."""
    allocation = bufferization.AllocTensorOp(op.dynamic_sizes, result=op.result.type)
    return rewriter.before(op).replace_with(op, allocation)
