"""Maps the `scf.forall` loops of a launch to its threads, and adapts the code around them."""

import math
from collections.abc import Iterator, Sequence

from pyopt.dialects import gpu, scf
from pyopt.dialects.gpu.kernels import WORKGROUP_COUNT_KEY
from pyopt.dialects.gpu.types import is_address_space
from pyopt.dialects.memref.memory import AllocLike
from pyopt.ir import Block, IntegerAttr, MemRefType, Op, TransformError, fold_to_int_or_value, i64
from pyopt.ir.effects import has_only_read_effects, is_memory_effect_free, may_write
from pyopt.ir.traits import RECURSIVE_EFFECTS
from pyopt.rewrite import Rewriter
from pyopt.transforms.gpu.distribution import (
    IdBuilder,
    LoopMapping,
    check_capacity,
    check_launch_sizes,
    distribute_loop,
    has_unit_sizes,
    parse_loop_mapping,
    set_launch_sizes,
)
from pyopt.transforms.gpu.static_buffers import (
    erase_deallocations,
    get_static_buffer_type,
    replace_allocation,
)
from pyopt.transforms.gpu.thread_dependence import (
    check_private_buffers,
    depends_on_thread_id,
    executes_barrier,
    get_control_values,
    is_lane_dependent,
    iter_executed_ops,
)


def _check_loop(
    mapping: LoopMapping, outer: LoopMapping | None, block_dims: Sequence[int], warp_size: int
) -> None:
    """Raise `TransformError` unless the loop of `mapping` can be distributed inside the loop of `outer`."""
    loop = mapping.loop
    if mapping.unit == "block":
        raise TransformError(f"expected a warpgroup, warp, thread or lane mapping, but got {loop.mapping}")
    check_capacity(mapping, block_dims, warp_size)
    if outer is not None and not (
        (outer.unit, mapping.unit) == ("warp", "lane")
        and loop.parent is outer.loop
        and all(op is loop or is_memory_effect_free(op) for op in outer.loop.body.body_ops)
    ):
        raise TransformError(
            f"cannot map a loop over {mapping.unit}s inside a loop over {outer.unit}s: only a loop over lanes"
            " may be nested, as the only op with memory effects in a loop over warps"
        )
    thread_count = math.prod(mapping.sizes) * mapping.get_unit_size(warp_size)
    if (mapping.unit != "thread" or thread_count != math.prod(block_dims)) and executes_barrier(loop):
        raise TransformError(
            "expected a loop that contains 'gpu.barrier' to have an iteration for each thread"
            f", but got a loop over {mapping.unit}s that covers {thread_count}"
            f" of {math.prod(block_dims)} threads"
        )


def _check_collective_execution(mapping: LoopMapping, launch_op: gpu.LaunchOp) -> None:
    """Raise `TransformError` unless all threads of `launch_op` run the same iterations of the loop."""
    loop = mapping.loop
    if depends_on_thread_id(get_control_values(loop, launch_op), launch_op):
        raise TransformError(
            "expected all threads to reach the 'scf.forall', but the control flow around it depends on a"
            " thread id"
        )
    if mapping.unit == "thread" and not has_unit_sizes(launch_op.block_sizes):
        if depends_on_thread_id(loop.body.arguments, launch_op):
            raise TransformError(
                "expected a loop over threads to be the same in all threads of the launch, but its body"
                " depends on a thread id: use its induction variables"
            )


class _UniformCode:
    """The ops of `launch` outside of `loops`. They are written for one thread, but all threads run them."""

    def __init__(self, launch: gpu.LaunchOp, loops: Sequence[Op]) -> None:
        self._launch = launch
        self._synchronizing_ops: set[Op] = set()
        """The loops, the barriers, and the ops around them."""
        self._loops = dict.fromkeys(loops)
        for root in [*loops, *launch.find_ops(gpu.BarrierOp)]:
            op: Op | None = root
            while op is not None and op is not launch and op not in self._synchronizing_ops:
                self._synchronizing_ops.add(op)
                op = op.parent
        self._ops = [op for block in self._iter_blocks() for op in block.ops if op not in self._loops]

    def _iter_blocks(self) -> Iterator[Block]:
        """Yield the blocks that all threads must enter together."""
        blocks = list(self._launch.body.blocks)
        for block in blocks:
            yield block
            for op in block.ops:
                if op in self._synchronizing_ops and op not in self._loops:
                    blocks += op.get_materialized_blocks()

    def find_thread_dependent_op(self) -> Op | None:
        for root in self._ops:
            for op in [root] if root in self._synchronizing_ops else iter_executed_ops(root):
                if is_lane_dependent(op, self._launch) or isinstance(op, gpu.SubgroupIdOp):
                    return op
        return None

    def check_private_buffers(self, *, is_thread_dependent: bool) -> None:
        """Raise `TransformError` if the threads would have to share a buffer that remains private.

        If `is_thread_dependent`, each thread keeps its own allocations, and runs all writes itself.
        """
        ops = [op for op in self._ops if op not in self._synchronizing_ops]
        private_buffers = set(self._launch.private_buffers)
        if is_thread_dependent:
            private_buffers.update([op.result for op in self._launch.find_ops(AllocLike)])
            check_private_buffers(self._launch, private_buffers, list(self._loops), ops)
        else:
            check_private_buffers(self._launch, private_buffers, [*self._loops, *ops], [])

    def plan_workgroup_buffers(self) -> dict[AllocLike, MemRefType]:
        """Return the buffer type for each allocation. Raise if an op cannot run once a block."""
        buffer_types = {}
        for op in self._ops:
            if isinstance(op, AllocLike):
                memory_space = op.result.type_as(MemRefType).memory_space
                if memory_space is not None and not is_address_space(memory_space, gpu.WORKGROUP):
                    raise TransformError(
                        f"expected a buffer that threads share to be in workgroup memory,"
                        f" but got {op.result.type}"
                    )
                buffer_types[op] = get_static_buffer_type(op, memory_space or gpu.WORKGROUP)
            elif op in self._synchronizing_ops:
                if op.regions and not op.traits & RECURSIVE_EFFECTS:
                    raise TransformError(f"cannot map an 'scf.forall' to threads inside '{op.name}'")
            elif executes_barrier(op):
                raise TransformError(f"cannot run '{op.name}' once a block, as it executes a 'gpu.barrier'")
            elif not op.is_unused and not has_only_read_effects(op):
                raise TransformError(
                    f"cannot run '{op.name}' once a block, as it has side effects and its result is used:"
                    " move it into a loop over threads"
                )
        return buffer_types

    def create_workgroup_buffers(self, buffer_types: dict[AllocLike, MemRefType], rewriter: Rewriter) -> None:
        launch_op = self._launch
        erase_deallocations(launch_op, buffer_types, rewriter)
        for op, buffer_type in buffer_types.items():
            buffer_count = launch_op.workgroup_buffer_count
            buffer = launch_op.body.entry.add_argument(
                buffer_type, op.location, launch_op.first_attribution_index + buffer_count
            )
            rewriter.set_attribute(launch_op, WORKGROUP_COUNT_KEY, IntegerAttr(buffer_count + 1, i64))
            replace_allocation(op, buffer, rewriter)

    def synchronize(self, block_dims: Sequence[int], rewriter: Rewriter) -> None:
        """Run each write on thread 0 of `block_dims` only, and order it with other threads' accesses."""
        for block in list(self._iter_blocks()):
            has_pending_read = False
            for op in block.ops:
                has_write_effect = op not in self._synchronizing_ops and may_write(op)
                is_exit = op is block.last and not isinstance(op, gpu.TerminatorOp)
                if has_pending_read and (has_write_effect or is_exit or op in self._synchronizing_ops):
                    rewriter.before(op).insert(gpu.BarrierOp())
                    has_pending_read = False
                if has_write_effect:
                    rewriter.after(op).insert(gpu.BarrierOp())
                    id_builder = IdBuilder(gpu.ThreadIdOp, block_dims, rewriter.before(op))
                    is_first = id_builder.create_bound_checks(
                        id_builder.create_linear_id(), 1, math.prod(block_dims)
                    )
                    id_builder.create_guard(is_first).move_to_insertion_point(op)
                elif op not in self._synchronizing_ops and not is_memory_effect_free(op):
                    has_pending_read = True


def map_nested_forall_to_threads(
    launch_op: Op,
    block_dims: Sequence[int],
    rewriter: Rewriter,
    *,
    warp_size: int = gpu.WARP_SIZE,
    sync_after_distribute: bool = True,
) -> gpu.LaunchOp:
    """Set the block size of `launch_op` to `block_dims`, distribute its loops over threads, and return it.

        %buffer = memref.alloc()                 workgroup(%buffer)
        scf.forall (%i) in (7) { a(%i) }    ->   %i = gpu.thread_id x;  if (%i < 7) { a(%i) };  gpu.barrier
        memref.store ...                         if (%i < 1) { memref.store ... };  gpu.barrier

    Without `sync_after_distribute`, no barrier follows a loop. Code that already depends on thread ids is
    not changed, and needs `launch_op` to have `block_dims` already.
    """
    if not isinstance(launch_op, gpu.LaunchOp):
        raise TransformError(f"expected a 'gpu.launch', but got '{launch_op.name}'")
    check_launch_sizes("block", block_dims)
    if warp_size < 1:
        raise TransformError(f"expected a positive 'warp_size', but got {warp_size}")
    mappings: dict[Op, LoopMapping] = {}
    outer_mappings: dict[Op, LoopMapping] = {}
    for loop in launch_op.find_ops(scf.ForallOp):
        outer_mapping = next((mappings[op] for op in loop.iter_ancestors() if op in mappings), None)
        if loop.mapping or outer_mapping is None:
            mappings[loop] = parse_loop_mapping(loop)
            _check_loop(mappings[loop], outer_mapping, block_dims, warp_size)
            if outer_mapping is None:
                _check_collective_execution(mappings[loop], launch_op)
            else:
                outer_mappings[loop] = outer_mapping
    uniform_code = _UniformCode(launch_op, [loop for loop in mappings if loop not in outer_mappings])
    dependent_op = uniform_code.find_thread_dependent_op()
    uniform_code.check_private_buffers(is_thread_dependent=dependent_op is not None)
    if dependent_op is None:
        uniform_code.create_workgroup_buffers(uniform_code.plan_workgroup_buffers(), rewriter)
        uniform_code.synchronize(block_dims, rewriter)
    elif list(map(fold_to_int_or_value, launch_op.block_sizes)) != list(block_dims):
        raise TransformError(
            f"cannot change the block size to {list(block_dims)}, because '{dependent_op.name}' outside the"
            " loops depends on the thread"
        )
    set_launch_sizes(launch_op, "block", block_dims, rewriter)
    # An inner loop comes first, so that the loop around it depends on the lane.
    for loop_op, mapping in reversed(mappings.items()):
        is_outermost = loop_op not in outer_mappings
        if is_outermost and sync_after_distribute:
            rewriter.after(loop_op).insert(gpu.BarrierOp())
        uses_leader = (
            is_outermost
            and mapping.unit != "thread"
            and not any(is_lane_dependent(op, launch_op) for op in iter_executed_ops(loop_op))
        )
        distribute_loop(mapping, block_dims, rewriter, warp_size=warp_size, uses_leader=uses_leader)
    return launch_op
