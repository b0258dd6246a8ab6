"""Selects the ops that share a dispatch, without changing the IR."""

from collections.abc import Callable, Sequence

from pyopt.dialects import linalg, tensor
from pyopt.ir import Op, UnrankedTensorType, get_element_type_or_self
from pyopt.ir.effects import is_memory_effect_free
from pyopt.transforms.flow.workload import is_compute_op, is_linalg_tensor_op

FusionGroups = dict[Op, list[Op]]
"""For each root, the ops that are cloned into its dispatch."""
UnfusedCallback = Callable[[Op, Op, str], None]
"""Called with a root, a consumer that is not fused with it, and the reason."""


def can_clone_into_dispatch(op: Op) -> bool:
    """Return whether a clone of `op` has the same semantics inside a dispatch."""
    if any(isinstance(value.type, UnrankedTensorType) for value in op.get_used_values()):
        return False
    return is_memory_effect_free(op)


def can_be_root(op: Op) -> bool:
    return is_compute_op(op) and not isinstance(op, linalg.FillOp) and can_clone_into_dispatch(op)


def _is_group_root(op: Op) -> bool:
    if isinstance(op, linalg.GenericOp):
        return bool(op.reduction_loops) and can_be_root(op)
    return not isinstance(op, tensor.ExtractSliceOp) and can_be_root(op)


def _is_all_parallel(op: Op) -> bool:
    return isinstance(op, linalg.StructuredOp) and not op.reduction_loops and is_linalg_tensor_op(op)


def _is_contraction(op: linalg.StructuredOp) -> bool:
    has_window = not all(indexing_map.is_projected_permutation for indexing_map in op.indexing_maps)
    return isinstance(op, linalg.ContractionOp | linalg.IndexedOp) and not has_window


def get_fusion_groups(ops: Sequence[Op], report_unfused: UnfusedCallback) -> FusionGroups:
    """Group each root in `ops` with the producers of its inits, and then with its elementwise consumers."""
    fusion_groups: FusionGroups = {}
    grouped_ops: set[Op] = set()
    for op in reversed(ops):
        if op not in grouped_ops and _is_group_root(op):
            producers = (
                [value.op for value in op.inits if value.op] if isinstance(op, linalg.StructuredOp) else []
            )
            fusion_groups[op] = [
                producer
                for producer in dict.fromkeys(producers)
                if producer not in fusion_groups
                and _is_all_parallel(producer)
                and can_clone_into_dispatch(producer)
            ]
            grouped_ops.update(fusion_groups[op])
    for op in ops:
        if op not in fusion_groups or not isinstance(op, linalg.StructuredOp):
            continue
        for consumer in list(
            filter(
                is_linalg_tensor_op, dict.fromkeys([user for result in op.results for user in result.users])
            )
        ):
            is_grouped = consumer in fusion_groups or consumer in grouped_ops
            if failure_reason := _get_fusion_failure(op, consumer, fusion_groups[op], is_grouped):
                report_unfused(op, consumer, failure_reason)
            else:
                fusion_groups[consumer] = fusion_groups.pop(op)
                fusion_groups[consumer].append(op)
    for root, member_ops in fusion_groups.items():
        producers = [
            value.op
            for op in [root, *member_ops]
            if is_linalg_tensor_op(op)
            for value in op.operands
            if value.op
        ]
        member_ops += [
            op
            for op in dict.fromkeys(producers)
            if isinstance(op, tensor.PadOp) and can_clone_into_dispatch(op)
        ]
    return fusion_groups


def _get_fusion_failure(
    root: linalg.StructuredOp, consumer: Op, member_ops: list[Op], is_grouped: bool
) -> str | None:
    """Return the reason why `consumer` cannot become the root of the group of `root`, or `None`."""
    if len(root.results) != 1:
        return "the producer has several results"
    if len(uses := root.results[0].uses) != 1:
        return f"the producer's result has {len(uses)} uses"
    if not isinstance(consumer, linalg.StructuredOp) or consumer.reduction_loops:
        return "the consumer is not elementwise"
    if is_grouped:
        return "the consumer already belongs to another dispatch"
    if consumer.block is not root.block:
        return "the consumer is in another block"
    if not can_clone_into_dispatch(consumer):
        return "the consumer has side effects, or uses a tensor of unknown rank"
    ((_, operand_index),) = uses
    read_map, write_map = consumer.indexing_maps[operand_index], root.init_maps[0]
    if not read_map.is_identity:
        return f"the consumer reads the result through {read_map}, which is not the identity"
    if write_map.results != read_map.results:
        return f"the producer writes its result through {write_map}, which is not its first loops in order"
    return _get_in_place_failure(root, consumer, operand_index, member_ops)


def _get_in_place_failure(
    root: linalg.StructuredOp, consumer: linalg.StructuredOp, operand_index: int, member_ops: list[Op]
) -> str | None:
    """Return the reason why `root` cannot write into a result buffer of `consumer`, or `None`."""
    indexing_maps, operands = consumer.indexing_maps, consumer.operands
    output_indices = [
        output_index
        for output_index in range(len(consumer.inputs), len(indexing_maps))
        if indexing_maps[output_index] is indexing_maps[operand_index]
    ]
    if not output_indices:
        return "no output of the consumer has the indexing map of that operand"
    # Vectorization is expected to remove the temporary of a contraction.
    if _is_contraction(root):
        return None
    element_type = get_element_type_or_self(operands[operand_index].type)
    if not (
        output_indices := [
            output_index
            for output_index in output_indices
            if get_element_type_or_self(operands[output_index].type) is element_type
        ]
    ):
        return f"no output of the consumer with that indexing map has the element type {element_type}"
    if all(
        output_index != operand_index and consumer.reads_operand(output_index)
        for output_index in output_indices
    ):
        return "the consumer reads the output that the producer would have to overwrite"
    if any(value.op in member_ops for value in consumer.inputs):
        return "the consumer reads a value that the producer would have to overwrite"
    return None
