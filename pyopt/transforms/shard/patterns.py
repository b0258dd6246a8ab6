"""Patterns on shard ops: simplifications, lowerings, and resharding between two annotations."""

from pyopt.dialects import affine, arith, shard, tensor
from pyopt.dialects.builtin import UnrealizedConversionCastOp
from pyopt.dialects.shard.signatures import get_annotated_sharding, get_shard_ops
from pyopt.ir import Block, IntOrValue, Op, PyoptError, TensorType, Type, Value, index
from pyopt.ir.symbols import SymbolTableCollection
from pyopt.rewrite import Rewriter
from pyopt.rewrite.greedy import apply_patterns
from pyopt.rewrite.patterns import PatternSet, pattern
from pyopt.transforms.affine.builders import get_or_create_index_value
from pyopt.transforms.shard.layouts import DeviceGroup, GridTable, create_exact_division
from pyopt.transforms.shard.partial_values import REDUCTION_OF_COMBINER
from pyopt.transforms.shard.resharding import Resharder
from pyopt.transforms.utils.shapes import create_cast_if_needed, create_folded_dim


@pattern(arith.IntegerBinaryOp, arith.FloatBinaryOp)
def merge_all_reduces(op: Op, rewriter: Rewriter) -> bool:
    """Rewrite `op`, `all_reduce(x) + all_reduce(y)`, to `all_reduce(x + y)`; likewise for other kinds."""
    lhs, rhs = [value.op for value in op.operands]
    if not isinstance(lhs, shard.AllReduceOp) or not isinstance(rhs, shard.AllReduceOp):
        return False
    if (
        lhs.properties != rhs.properties
        or lhs.reduction != REDUCTION_OF_COMBINER.get(op.name.removeprefix("arith."))
        or not lhs.input.type is rhs.input.type is lhs.result.type
        or any(
            len(all_reduce.result.uses) != 1 or all_reduce.block is not op.block for all_reduce in (lhs, rhs)
        )
    ):
        return False
    # Drop overflow and fast-math flags: they hold for the reduced values, not the partial ones.
    local_result = rewriter.value(type(op)(lhs.input, rhs.input))
    rewriter.replace_with(op, lhs.clone({lhs.input: local_result}))
    return True


def get_simplification_patterns() -> PatternSet:
    """Return the patterns that merge all-reduces and fold the static sizes of `shard.grid_shape`."""
    symbols = SymbolTableCollection()

    @pattern(shard.GridShapeOp)
    def fold_static_sizes(op: shard.GridShapeOp, rewriter: Rewriter) -> bool:
        shape, axes = op.find_grid(symbols).shape, op.queried_axes
        dynamic_axes = [axis for axis in axes if shape[axis] is None]
        if len(dynamic_axes) == len(axes):
            return False
        sizes = {
            axis: get_or_create_index_value(rewriter, size)
            for axis in axes
            if (size := shape[axis]) is not None
        }
        if dynamic_axes:
            shape_op = shard.GridShapeOp(grid=op.grid, axes=dynamic_axes, outputs=[index] * len(dynamic_axes))
            sizes |= zip(dynamic_axes, rewriter.insert(shape_op).results)
        rewriter.replace(op, [sizes[axis] for axis in axes])
        return True

    return PatternSet(merge_all_reduces, fold_static_sizes)


def get_multi_index_lowering_patterns() -> PatternSet:
    """Return the pattern that computes `shard.process_multi_index` from the linear index."""
    symbols = SymbolTableCollection()

    @pattern(shard.ProcessMultiIndexOp)
    def delinearize_process_index(op: shard.ProcessMultiIndexOp, rewriter: Rewriter) -> bool:
        linear_index = rewriter.value(shard.ProcessLinearIndexOp(grid=op.grid))
        sizes = shard.GridShapeOp(grid=op.grid, outputs=[index] * len(op.find_grid(symbols).shape))
        delinearize_op = rewriter.insert(
            affine.AffineDelinearizeIndexOp.build(linear_index, rewriter.insert(sizes).results)
        )
        rewriter.replace(op, [delinearize_op.results[axis] for axis in op.queried_axes])
        return True

    return PatternSet(delinearize_process_index)


@pattern(shard.AllSliceOp)
def lower_all_slice(op: shard.AllSliceOp, rewriter: Rewriter) -> bool:
    """Replace `op` by a `tensor.extract_slice` at the offset of the current device."""
    if not isinstance(op.input.type, TensorType):
        return False
    local_value, dims = op.input, range(op.input.type_as(TensorType).rank)
    if op.grid_axes:
        device_group = DeviceGroup(rewriter, op.grid, op.grid_axes)
        device_count = device_group.create_size()
        shard_size = create_exact_division(
            rewriter,
            get_or_create_index_value(rewriter, create_folded_dim(rewriter, local_value, op.slice_axis)),
            device_count,
        )
        device_index = device_group.create_linear_index()
        sizes = [
            shard_size if dim == op.slice_axis else create_folded_dim(rewriter, local_value, dim)
            for dim in dims
        ]
        offset = rewriter.value(arith.MulIOp(device_index, shard_size))
        offsets: list[IntOrValue] = [offset if dim == op.slice_axis else 0 for dim in dims]
        local_value = rewriter.value(tensor.ExtractSliceOp.build(local_value, offsets, sizes))
    rewriter.replace(op, [create_cast_if_needed(rewriter, local_value, op.result.type)])
    return True


def _create_unrealized_cast(rewriter: Rewriter, value: Value, target_type: Type) -> Value:
    return (
        value
        if value.type is target_type
        else rewriter.value(UnrealizedConversionCastOp([value], outputs=[target_type]))
    )


def reshard_annotation_pairs(root: Op, rewriter: Rewriter) -> None:
    """Replace each pair of a producer's and a user's annotation in `root` by collectives between casts.

    %a = shard.shard %x to %rows                          %p = unrealized_conversion_cast %x
    %b = shard.shard %a to %columns annotate_for_users => %q = shard.all_to_all %p ...
                                                          %b = unrealized_conversion_cast %q
    """
    symbols, replacements = SymbolTableCollection(), []
    for op in get_shard_ops(root):
        if (
            not op.annotate_for_users
            or not isinstance(source_op := op.src.op, shard.ShardOp)
            or source_op.annotate_for_users
        ):
            continue
        grids, global_type = GridTable(op, symbols), op.result.type_as(TensorType)
        block = Block([global_type])
        block_rewriter = Rewriter().at_end(block)
        block_rewriter.location = op.location
        try:
            source, target = [
                grids.normalize_sharding(get_annotated_sharding(shard_op), global_type)
                for shard_op in (source_op, op)
            ]
            local_value = _create_unrealized_cast(
                block_rewriter, block.arguments[0], grids.get_local_type(global_type, source)
            )
            local_value = Resharder(block_rewriter, grids, global_type).reshard(local_value, source, target)
        except PyoptError as error:
            raise error.set_default_location(op.location) from None
        replacements.append(
            (op, source_op, block, _create_unrealized_cast(block_rewriter, local_value, global_type))
        )
    for op, source_op, block, result in replacements:
        mapping = {block.arguments[0]: source_op.src}
        for new_op in block.ops:
            rewriter.before(op).clone(new_op, mapping)
        rewriter.replace(op, [mapping[result]])
    apply_patterns(root, PatternSet(), rewriter)
