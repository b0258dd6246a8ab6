"""Folds `tensor.empty`, pads, slices and transposes into `linalg.pack` and `linalg.unpack`."""

from collections.abc import Sequence

from pyopt.dialects import linalg, tensor
from pyopt.dialects.indexing_utils import invert_permutation
from pyopt.ir import Op, Value, fold_to_int_or_value, get_shape
from pyopt.rewrite import PatternSet, Rewriter, pattern
from pyopt.transforms.linalg.canonicalize.relayouts import fold_slice_into_unpack
from pyopt.transforms.tensor.casts import recreate_op, replace_op_if_valid
from pyopt.transforms.tensor.splats import is_same_scalar, materialize_padding_value


def build_with_permuted_packed_dims[OpT: linalg.RelayoutOp](
    op: OpT, permutation: Sequence[int], source: Value, dest: Value
) -> OpT:
    """Return a detached copy of `op` whose packed dimension `k` is dimension `permutation[k]` of `op`'s.

    `permutation` must not mix outer and tile dimensions. `source` and `dest` are the new operands.
    """
    rank = op.unpacked_type.rank
    new_op = recreate_op(
        op,
        [dest.type],
        source=source,
        dest=dest,
        outer_dims_perm=tuple(op.outer_order[dim] for dim in permutation[:rank]),
        inner_dims_pos=tuple(op.inner_dims_pos[dim - rank] for dim in permutation[rank:]),
        inner_tiles=[op.inner_tiles[dim - rank] for dim in permutation[rank:]],
    )
    assert isinstance(new_op, type(op))
    return new_op


def _fold_transposition(
    root: Op,
    op: linalg.RelayoutOp,
    permutation: Sequence[int],
    source: Value,
    dest: Value,
    rewriter: Rewriter,
) -> bool:
    """Replace `root` with `op` from `source` to `dest`, of which one is permuted by `permutation`."""
    rank = op.unpacked_type.rank
    if (source is op.source) == isinstance(op, linalg.PackOp):
        if any(dim >= rank for dim in permutation[:rank]):
            return False
        return replace_op_if_valid(
            rewriter, root, build_with_permuted_packed_dims(op, permutation, source, dest)
        )
    new_dims = invert_permutation(permutation)
    new_op = recreate_op(
        op,
        [dest.type],
        source=source,
        dest=dest,
        outer_dims_perm=tuple(new_dims[dim] for dim in op.outer_order),
        inner_dims_pos=tuple(new_dims[dim] for dim in op.inner_dims_pos),
    )
    return replace_op_if_valid(rewriter, root, new_op)


def _match_transposition(op: linalg.StructuredOp) -> list[int] | None:
    """Return the input dimension of each result dimension if `op` only transposes a tensor, or `None`."""
    if len(op.inputs) != 1 or len(op.inits) != 1 or not op.has_tensor_semantics or op.reduction_loops:
        return None
    input_map, init_map = op.indexing_maps
    if input_map is init_map or not (input_map.is_permutation and init_map.is_permutation):
        return None
    if op.read_only_body.body_ops or op.yielded_values != op.input_arguments:
        return None
    return [input_map.dim_positions.index(loop) for loop in init_map.dim_positions]


@pattern(linalg.StructuredOp)
def _fold_consumer_transpose(op: linalg.StructuredOp, rewriter: Rewriter) -> bool:
    """Rewrite `op`, `transpose (pack %t)`, as a pack with a permuted layout; likewise for an unpack."""
    producer = op.inputs[0].op if op.inputs else None
    if not isinstance(producer, linalg.RelayoutOp) or (permutation := _match_transposition(op)) is None:
        return False
    return _fold_transposition(op, producer, permutation, producer.source, op.inits[0], rewriter)


@pattern(linalg.RelayoutOp)
def _fold_producer_transpose(op: linalg.RelayoutOp, rewriter: Rewriter) -> bool:
    """Rewrite `op`, `pack (transpose %t)`, as a pack of `%t` with a permuted layout; likewise an unpack."""
    producer = op.source.op
    if (
        not isinstance(producer, linalg.StructuredOp)
        or (permutation := _match_transposition(producer)) is None
    ):
        return False
    return _fold_transposition(op, op, invert_permutation(permutation), producer.inputs[0], op.dest, rewriter)


@pattern(linalg.PackOp)
def _fold_pad_into_pack(op: linalg.PackOp, rewriter: Rewriter) -> bool:
    """Fold `op`, `pack (pad %t { %x })`, to `pack %t padding_value(%x)` if it only completes last tiles."""
    pad = op.source.op
    if not isinstance(pad, tensor.PadOp) or pad.nofold or pad.padding_value is None:
        return False
    if op.padding_value is not None and not is_same_scalar(op.padding_value, pad.padding_value):
        return False
    shape, tile_sizes = get_shape(pad.source.type), dict(zip(op.inner_dims_pos, op.constant_tiles))
    for dim, size in enumerate(shape):
        low_padding, high_padding = fold_to_int_or_value(pad.low[dim]), fold_to_int_or_value(pad.high[dim])
        if low_padding == high_padding == 0:
            continue
        tile = tile_sizes.get(dim)
        if (
            low_padding != 0
            or size is None
            or not tile
            or not isinstance(high_padding, int)
            or not 0 <= high_padding <= -size % tile
        ):
            return False
    if shape != op.unpacked_type.shape and None in shape and None not in op.unpacked_type.shape:
        return False
    rewriter.update(op, source=pad.source, padding_value=materialize_padding_value(pad, rewriter))
    return True


@pattern(linalg.RelayoutOp)
def fold_relayout_of_empty(op: linalg.RelayoutOp, rewriter: Rewriter) -> bool:
    """Replace `op`, a pack or unpack of `tensor.empty`, with its destination, unless it writes padding."""
    if not isinstance(op.source.op, tensor.EmptyOp) or op.padding_value is not None:
        return False
    rewriter.replace(op, [op.dest])
    return True


FOLD_INTO_RELAYOUTS = PatternSet(
    fold_slice_into_unpack, _fold_pad_into_pack, _fold_consumer_transpose, _fold_producer_transpose
)
