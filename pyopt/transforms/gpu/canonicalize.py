"""Canonicalization patterns of the gpu dialect."""

from pyopt.dialects import gpu
from pyopt.ir import fold_to_int_or_value
from pyopt.rewrite import Rewriter, canonical
from pyopt.transforms.affine.builders import get_or_create_index_value


@canonical(gpu.LaunchOp)
def fold_unit_ids(op: gpu.LaunchOp, rewriter: Rewriter) -> bool:
    """Replace the id arguments of the dimensions of `op` that have size 1 with 0."""
    sizes = op.grid_sizes + op.block_sizes
    unit_ids = [
        argument
        for argument, size in zip(op.body.entry.arguments, sizes)
        if argument.uses and fold_to_int_or_value(size) == 1
    ]
    for argument in unit_ids:
        rewriter.replace_uses(argument, get_or_create_index_value(rewriter.at_start(op.body.entry), 0))
    return bool(unit_ids)


@canonical(gpu.BarrierOp)
def erase_repeated_barrier(op: gpu.BarrierOp, rewriter: Rewriter) -> bool:
    if not isinstance(op.next, gpu.BarrierOp):
        return False
    rewriter.erase(op)
    return True
