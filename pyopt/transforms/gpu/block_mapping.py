"""Maps an `scf.forall` to the blocks of a launch."""

import math
from collections.abc import Sequence

from pyopt.dialects import gpu, scf
from pyopt.ir import Op, TransformError
from pyopt.ir.effects import is_memory_effect_free
from pyopt.rewrite import Rewriter
from pyopt.transforms.affine.builders import get_or_create_index_value
from pyopt.transforms.gpu.distribution import (
    check_capacity,
    check_launch_sizes,
    distribute_loop,
    has_unit_sizes,
    parse_loop_mapping,
    set_launch_sizes,
)
from pyopt.transforms.gpu.thread_dependence import iter_executed_ops


def _check_launch_body(launch_op: gpu.LaunchOp, loop: scf.ForallOp) -> None:
    """Raise `TransformError` if the ops of `launch_op` around `loop` would need the blocks to synchronize."""
    op: Op = loop
    while op is not launch_op and (parent := op.parent):
        if parent is not launch_op and not isinstance(parent, scf.IfOp):
            raise TransformError(f"cannot map an 'scf.forall' to blocks inside '{parent.name}'")
        for other_op in parent.get_materialized_ops():
            if other_op is not op and not is_memory_effect_free(other_op):
                raise TransformError(
                    f"expected no memory effects in the launch outside the loop, but got '{other_op.name}',"
                    " which every block would run"
                )
        op = parent


def _check_block_ids_unused(launch_op: gpu.LaunchOp) -> None:
    """Raise `TransformError` if `launch_op` has several blocks, and each may run different iterations."""
    if not has_unit_sizes(launch_op.grid_sizes) and (
        any(block_id.uses for block_id in launch_op.body.entry.arguments[:3])
        or any(isinstance(op, gpu.BlockIdOp | gpu.GlobalIdOp) for op in iter_executed_ops(launch_op))
    ):
        raise TransformError(
            "expected a loop over blocks to be the same in all blocks of the launch, but the launch uses a"
            " block id: use the induction variables"
        )


def map_forall_to_blocks(
    target: Op, grid_dims: Sequence[int], rewriter: Rewriter, *, generate_launch: bool = False
) -> gpu.LaunchOp:
    """Distribute the only outermost `scf.forall` in `target` over blocks, and return its launch.

        scf.forall (%i) in (8) { use(%i) } {mapping = [#gpu.block<x>]}

    becomes, with `generate_launch`,

        gpu.launch blocks in (8, 1, 1) threads in (1, 1, 1) { %i = gpu.block_id x;  use(%i) }

    Otherwise `target` must be a launch. An empty `grid_dims` selects one block for each iteration.
    """
    if not generate_launch and not isinstance(target, gpu.LaunchOp):
        raise TransformError(f"expected a 'gpu.launch' or 'generate_gpu_launch', but got '{target.name}'")
    loops = [loop for loop in target.find_ops(scf.ForallOp) if not loop.get_parent_of_type(scf.ForallOp)]
    if len(loops) != 1:
        raise TransformError(f"expected one outermost 'scf.forall' in '{target.name}', but got {len(loops)}")
    [loop] = loops
    mapping = parse_loop_mapping(loop)
    if mapping.unit != "block":
        raise TransformError(f"expected a #gpu.block mapping, but got {loop.mapping}")
    sizes = [*mapping.sizes, 1]
    grid_dims = grid_dims or [*sizes[:2], math.prod(sizes[2:])]
    check_launch_sizes("grid", grid_dims)
    check_capacity(mapping, grid_dims, gpu.WARP_SIZE)
    launch_op = loop.get_parent_of_type(gpu.LaunchOp)
    if launch_op is not None:
        if generate_launch:
            raise TransformError("expected no 'generate_gpu_launch' for a loop that is in a 'gpu.launch'")
        _check_launch_body(launch_op, loop)
        _check_block_ids_unused(launch_op)
    else:
        builder = rewriter.before(loop)
        unit_sizes = [get_or_create_index_value(builder, 1)] * 3
        launch_op = builder.insert(gpu.LaunchOp.build(unit_sizes, unit_sizes))
        rewriter.at_start(launch_op.body.entry).move_to_insertion_point(loop)
    distribute_loop(mapping, grid_dims, rewriter)
    set_launch_sizes(launch_op, "grid", grid_dims, rewriter)
    return launch_op
