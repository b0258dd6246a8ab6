"""Inserts a `bufferization.alloc_tensor` for each operand that is bufferized out of place."""

from typing import NamedTuple

from pyopt.dialects import bufferization
from pyopt.interfaces.bufferization import BufferizableOpInterface, LoopCarriedUse
from pyopt.ir import Op, TensorType, TransformError, Value
from pyopt.ir.values import Use
from pyopt.rewrite import Rewriter
from pyopt.transforms.affine.builders import get_or_create_index_values
from pyopt.transforms.bufferization.lifetimes import find_dangling_tensors
from pyopt.transforms.bufferization.one_shot_analysis import OneShotAnalysisState
from pyopt.transforms.bufferization.utils import get_tensor_uses, get_used_value
from pyopt.transforms.utils.shapes import get_mixed_sizes, reify_result_shape


class TensorCopy(NamedTuple):
    """A new tensor for `use`. Its contents are undefined unless `copies_contents` is true."""

    use: Use
    result: Value | None
    """If set, this view of the operand is copied instead, because it is smaller or outlives the operand."""
    copies_contents: bool


def find_required_copies(analysis: OneShotAnalysisState) -> list[TensorCopy]:
    """Return the copies that `analysis` requires. Raise `TransformError` if one is impossible."""
    uses = [use for use in analysis.out_of_place_uses if use[0] not in analysis.graph.unknown_ops]
    copies = [_get_copy(use, analysis) for use in uses]
    for loop in analysis.loop_carried_uses if analysis.is_analyzed else ():
        if analysis.options.is_op_allowed(loop):
            copies += [TensorCopy(use, None, True) for use in _find_unsafe_yields(loop, analysis)]
    copies += [TensorCopy((op, 0), op.result, True) for op in find_dangling_tensors(analysis)]
    for copy in copies:
        if not isinstance(copied_type := (copy.result or get_used_value(copy.use)).type, TensorType):
            raise TransformError(
                f"cannot bufferize: operand #{copy.use[1]} needs a copy; expected a ranked tensor,"
                f" but got {copied_type}",
                copy.use[0].location,
            )
    return sorted(copies, key=lambda copy: copy.use[1])


def _get_copy(use: Use, analysis: OneShotAnalysisState) -> TensorCopy:
    graph = analysis.graph
    access = graph.accesses[use]

    def is_defined(value: Value) -> bool:
        return not analysis.is_analyzed or bool(graph.find_definitions(value))

    view = access.aliases[0] if len(access.aliases) == 1 and not access.writes else None
    if (
        view is not None
        and view.op is use[0]
        and graph.aliasing_uses[view] == [use]
        and isinstance(view.type, TensorType)
    ):
        return TensorCopy(use, view, graph.is_value_read(view) and is_defined(view))
    return TensorCopy(use, None, graph.is_read(use) and is_defined(get_used_value(use)))


def _find_unsafe_yields(loop: Op, analysis: OneShotAnalysisState) -> list[Use]:
    """Return the yielded operands of `loop` to copy, because the next iteration may write them."""
    yields = analysis.find_non_equivalent_yields(loop)
    if not yields:
        return []
    if not analysis.options.allow_allocations_from_loops:
        raise TransformError(
            f"cannot bufferize: yielded value #{yields[0].iter_index} is not equivalent to its iter_arg;"
            " allow-return-allocs-from-loops permits that, at the cost of allocations",
            yields[0].use[0].location,
        )
    block_arguments = {argument for region in loop.regions for argument in region.entry.arguments}

    def has_exclusive_buffer(carried_use: LoopCarriedUse) -> bool:
        alias_set = analysis.get_alias_set(get_used_value(carried_use.use))
        is_shared = any(
            use != carried_use.use and analysis.get_alias_set(get_used_value(use)) is alias_set
            for use in get_tensor_uses(carried_use.use[0])
        )
        allowed_argument = carried_use.argument if carried_use.may_alias_argument else None
        is_local = all(
            value is allowed_argument or (loop.contains(value) and value not in block_arguments)
            for value in alias_set.values
        )
        return is_local and alias_set.is_writable and not is_shared

    return [carried_use.use for carried_use in yields if not has_exclusive_buffer(carried_use)]


def insert_copy(copy: TensorCopy, rewriter: Rewriter) -> None:
    """Create the tensor that `copy` describes, and use it instead of the original."""
    op, operand_index = copy.use
    if copy.result is not None:
        users = set(copy.result.users)
        new_tensor = _create_alloc_tensor(copy.result, copy.copies_contents, rewriter.after(op))
        rewriter.replace_uses(copy.result, new_tensor, lambda user: user in users)
        return
    parent_model = BufferizableOpInterface.get(op.parent)
    insertion_op = op if parent_model is None or parent_model.allows_copies_in_regions else parent_model.op
    new_tensor = _create_alloc_tensor(
        get_used_value(copy.use), copy.copies_contents, rewriter.before(insertion_op)
    )
    rewriter.set_operand(op, operand_index, new_tensor)


def _create_alloc_tensor(value: Value, copies_contents: bool, rewriter: Rewriter) -> Value:
    if copies_contents:
        return rewriter.value(bufferization.AllocTensorOp([], value, result=value.type))
    sizes = reify_result_shape(rewriter, value) if value.op else get_mixed_sizes(rewriter, value)
    shape = value.type_as(TensorType).shape
    dynamic_sizes = [size for size, static_size in zip(sizes, shape) if static_size is None]
    return rewriter.value(
        bufferization.AllocTensorOp(get_or_create_index_values(rewriter, dynamic_sizes), result=value.type)
    )
