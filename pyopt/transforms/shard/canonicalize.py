"""Folds and canonicalization patterns of the shard dialect."""

from itertools import pairwise

from pyopt.dialects import shard
from pyopt.ir import IntOrValue, TensorType, fold_to_int_or_value
from pyopt.ir.symbols import SymbolTableCollection
from pyopt.rewrite import Rewriter, canonical


@canonical(shard.CollectiveOp)
def erase_single_device_collective(op: shard.CollectiveOp, rewriter: Rewriter) -> bool:
    if op.grid_axes or op.input.type is not op.result.type or not isinstance(op.input.type, TensorType):
        return False
    rewriter.replace(op, [op.input])
    return True


@canonical(shard.ShardingOp)
def normalize_sharding(op: shard.ShardingOp, rewriter: Rewriter) -> bool:
    """Make the constant sizes of `op` static, and remove all-zero halos and evenly spaced shard offsets."""
    halo_sizes, offsets = (
        list(map(fold_to_int_or_value, op.halo_sizes)),
        list(map(fold_to_int_or_value, op.sharded_dims_offsets)),
    )
    if not any(halo_sizes):
        halo_sizes = []
    static_offsets = [offset for offset in offsets if isinstance(offset, int)]
    if static_offsets and not _are_offsets_sorted(op, offsets):
        return False
    if len(op.sharding.split_dims) == 1:
        if (
            static_offsets == offsets
            and static_offsets[:1] == [0]
            and len({end_offset - start_offset for start_offset, end_offset in pairwise(static_offsets)}) == 1
        ):
            offsets = []
    if (halo_sizes, offsets) == (op.halo_sizes, op.sharded_dims_offsets):
        return False
    rewriter.update(op, halo_sizes=halo_sizes, sharded_dims_offsets=offsets)
    return True


def _are_offsets_sorted(op: shard.ShardingOp, offsets: list[IntOrValue]) -> bool:
    """Return whether the static `offsets` of each dimension of `op` are sorted, as the verifier requires."""
    grid = op.find_grid(SymbolTableCollection())
    offsets_by_dim = op.sharding._replace(offsets=tuple(offsets)).get_offsets_by_dim(grid.shape)
    static_lists = [[x for x in dim_offsets if isinstance(x, int)] for dim_offsets in offsets_by_dim.values()]
    return all(static_offsets == sorted(static_offsets) for static_offsets in static_lists)


@canonical(shard.ShardOp)
def merge_annotations(op: shard.ShardOp, rewriter: Rewriter) -> bool:
    """Merge `op` with another `shard.shard` on the same value if they are equal, and chain them otherwise."""
    if isinstance(op.src.op, shard.ShardOp) or len(op.src.uses) == 1:
        return False
    preceding_annotations = (
        user
        for user, _ in op.src.uses
        if isinstance(user, shard.ShardOp) and user.block is op.block and user.is_before_in_block(op)
    )
    if (previous_annotation := next(preceding_annotations, None)) is None:
        return False
    sharding = shard.get_static_sharding(op.sharding)
    is_same = previous_annotation.sharding is op.sharding or (
        sharding and sharding == shard.get_static_sharding(previous_annotation.sharding)
    )
    if is_same and previous_annotation.annotate_for_users == op.annotate_for_users:
        rewriter.replace(op, [previous_annotation.result])
    elif previous_annotation.annotate_for_users:
        return False
    else:
        rewriter.update(op, src=previous_annotation.result)
    return True
