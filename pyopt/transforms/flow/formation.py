"""Groups the tensor ops of a function into dispatches."""

from pyopt.dialects import tensor
from pyopt.ir import Op
from pyopt.ir.diagnostics import Diagnostic, emit_diagnostic
from pyopt.ir.effects import is_trivially_dead
from pyopt.rewrite import Rewriter
from pyopt.rewrite.greedy import apply_patterns_to_ops
from pyopt.transforms.flow.grouping import FusionGroups, can_be_root, get_fusion_groups
from pyopt.transforms.flow.workgroups_op import wrap_in_dispatch
from pyopt.transforms.flow.workload import is_linalg_tensor_op
from pyopt.transforms.tensor.dim_resolution import get_dim_resolution_patterns


def form_dispatches(
    function: Op, rewriter: Rewriter, *, explain: bool = False, max_constant_bytes: int = 256
) -> None:
    """Wrap the tensor ops of `function` in dispatches, cloning constants of up to `max_constant_bytes`.

    %f = fill 0 into %e                   %r = flow.dispatch.workgroups[%n, %m, %c1](%a, %b) = (%x, %y, %z) {
    %p = matmul %a, %b into %f     ->       %p = matmul (load %x), (load %y) into (fill 0 into empty)
    %r = generic ins(%p) outs(%e)           store (generic ins(%p) outs(empty)), %z
                                          }

    With `explain`, emit a remark with the reason for each consumer that is not fused.
    """
    if any(op.name == "hal.executable" for op in function.iter_ancestors()):
        return

    def report_unfused(root: Op, consumer: Op, reason: str) -> None:
        if explain:
            message = f"'{consumer.name}' is not fused with '{root.name}': {reason}"
            emit_diagnostic(
                Diagnostic("remark", message, consumer.location).attach_note("the producer", root.location)
            )

    def wrap_groups(fusion_groups: FusionGroups) -> None:
        for op in _get_top_level_ops(function):
            if op in fusion_groups and any(
                not isinstance(user, tensor.DimOp) for result in op.results for user in result.users
            ):
                wrap_in_dispatch(op, fusion_groups[op], rewriter, max_constant_bytes)
        _erase_dead_ops(function, rewriter)

    wrap_groups(get_fusion_groups(_get_top_level_ops(function), report_unfused))
    wrap_groups(
        {op: [] for op in _get_top_level_ops(function) if is_linalg_tensor_op(op) and can_be_root(op)}
    )
    wrap_groups({op: [] for op in _get_top_level_ops(function) if isinstance(op, tensor.ExtractSliceOp)})


def _get_top_level_ops(function: Op) -> list[Op]:
    return [op for block in function.regions[0].blocks for op in block.ops]


def _erase_dead_ops(function: Op, rewriter: Rewriter) -> None:
    """Resolve the `tensor.dim` ops of `function`, then erase the dead originals of the cloned ops."""
    dim_ops = [op for op in _get_top_level_ops(function) if isinstance(op, tensor.DimOp)]
    apply_patterns_to_ops(dim_ops, get_dim_resolution_patterns(), rewriter)
    for op in reversed(_get_top_level_ops(function)):
        if is_trivially_dead(op):
            rewriter.erase(op)
