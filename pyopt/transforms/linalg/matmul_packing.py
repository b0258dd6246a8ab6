"""Finds the matrix multiplication in a structured op, and packs its operands into blocks."""

from collections.abc import Sequence
from typing import NamedTuple

from pyopt.analysis.reductions import match_combiner
from pyopt.analysis.structured_dims import infer_contraction_dims
from pyopt.dialects import linalg
from pyopt.dialects.indexing_utils import is_permutation
from pyopt.ir import IntOrValue, Op, PyoptError, TransformError
from pyopt.rewrite import PatternSet, Rewriter, pattern
from pyopt.rewrite.greedy import apply_patterns
from pyopt.transforms.affine.builders import d0, make_composed_affine_apply, s0
from pyopt.transforms.linalg.generalization import generalize_op
from pyopt.transforms.linalg.interchange import interchange_loops, prepare_loop_reordering
from pyopt.transforms.linalg.operand_transposition import transpose_packed_operand
from pyopt.transforms.linalg.packing import get_tile_sizes, is_divisor, pack_operands
from pyopt.transforms.linalg.padded_loops import check_paddable
from pyopt.transforms.utils.shapes import create_folded_dim


class BlockPackOptions(NamedTuple):
    """The parameters of `block_pack_matmuls`. Each sequence has the entries for M, N and K."""

    block_sizes: Sequence[int]
    multiples: Sequence[int] = (0, 0, 0)
    order: Sequence[int] = (0, 1, 2)
    allow_padding: bool = True
    transpose_lhs: tuple[bool, bool] = (False, False)
    """Whether the outer and the inner dimensions are in the order K, M."""
    transpose_rhs: tuple[bool, bool] = (True, True)
    """Whether the outer and the inner dimensions are in the order N, K."""


def find_matmul_loops(op: linalg.StructuredOp) -> list[int] | None:
    """Return the innermost M, N and K loops of `op`, a contraction on tensors, or `None` if it lacks one."""
    if len(op.inputs) != 2 or len(op.inits) != 1 or not op.has_tensor_semantics:
        return None
    dims = infer_contraction_dims(op)
    return [dims.m[-1], dims.n[-1], dims.k[-1]] if dims.m and dims.n and dims.k else None


def pack_matmul(
    op: linalg.StructuredOp,
    sizes: Sequence[IntOrValue],
    multiples: Sequence[int],
    order: Sequence[int],
    rewriter: Rewriter,
) -> linalg.GenericOp:
    """Make the M, N and K loops of `op` innermost, pack them by `sizes`, and return the packed op.

        matmul : 64x32, 32x48 -> 64x48                                   // sizes = [8, 16, 4]
            ->    unpack (generic : 8x8x8x4, 8x3x16x4 -> 8x3x8x16)

    `order` has their positions among the three innermost loops. A loop with a nonzero entry in `multiples`
    becomes a single tile, whose size is rounded up to that multiple.
    """
    if (matmul_loops := find_matmul_loops(op)) is None:
        raise TransformError(
            f"expected '{op.name}' on tensors to have the M, N and K loops of a matmul"
            f", but got the operand types ({', '.join(map(str, op.operand_types))})"
        )
    permutation = [loop for loop in range(op.loop_count) if loop not in matmul_loops]
    permutation += [matmul_loops[order.index(position)] for position in range(3)]
    size_by_loop = dict(zip(matmul_loops, sizes))
    check_paddable(op)
    get_tile_sizes(op, [size_by_loop.get(loop, 0) for loop in range(op.loop_count)])
    prepare_loop_reordering(op, [*permutation, *permutation[-3:]], rewriter)

    generic_op = generalize_op(op, rewriter)
    builder = rewriter.before(generic_op)
    for loop, multiple in zip(matmul_loops, multiples):
        if multiple:
            size = create_folded_dim(builder, *generic_op.get_loop_size_sources()[loop])
            size_by_loop[loop] = make_composed_affine_apply(builder, d0.ceildiv(s0) * s0, [size, multiple])
    generic_op = interchange_loops(generic_op, permutation, rewriter)
    return pack_operands(generic_op, [size_by_loop.get(loop, 0) for loop in permutation], rewriter)


def _is_plain_matmul(op: linalg.StructuredOp) -> bool:
    """Return whether `op` is a matmul or batch matmul whose operands are at most transposed."""
    batch_count = int(isinstance(op, linalg.BatchMatmulOp))
    if op.loop_count != batch_count + 3 or find_matmul_loops(op) is None:
        return False
    if any(
        len(indexing_map.results) != batch_count + 2
        or indexing_map.dim_positions[:batch_count] != (0,) * batch_count
        for indexing_map in op.indexing_maps
    ):
        return False
    return not isinstance(op, linalg.GenericOp) or match_combiner(op, 0) is not None


def _transpose_input_blocks(
    op: linalg.GenericOp,
    input_index: int,
    row_loops: Sequence[int],
    transpose: tuple[bool, bool],
    rewriter: Rewriter,
) -> linalg.GenericOp:
    """Order the outer and inner dimensions of a packed input: `row_loops` first, or last if `transpose`."""
    *batch_loops, outer_loop, _, inner_loop, _ = op.indexing_maps[input_index].dim_positions
    outer_order, inner_order = (
        (0, 1) if (loop != row_loop) == is_transposed else (1, 0)
        for loop, row_loop, is_transposed in zip((outer_loop, inner_loop), row_loops, transpose)
    )
    outer_permutation = [*range(len(batch_loops)), *[len(batch_loops) + dim for dim in outer_order]]
    pack = op.inputs[input_index].op
    assert isinstance(pack, linalg.PackOp)
    return transpose_packed_operand(op, pack, outer_permutation, inner_order, rewriter)[0]


def block_pack_matmuls(root: Op, options: BlockPackOptions, rewriter: Rewriter) -> None:
    """Pack each matmul on tensors in `root` as `options` specify. Without `block_sizes`, pack none.

    matmul : MxK, KxN -> MxN    ->    unpack (generic : MBxKBxmbxkb, NBxKBxnbxkb -> MBxNBxmbxnb)
    """
    if not is_permutation(options.order, 3):
        raise PyoptError(
            f"expected 'mnk-order' to be a permutation of 0, 1, 2, but got {list(options.order)}"
        )
    if any(size <= 0 and not multiple for size, multiple in zip(options.block_sizes, options.multiples)):
        raise PyoptError(f"expected positive 'block-factors', but got {list(options.block_sizes)}")

    @pattern(linalg.GenericOp, linalg.MatmulOp, linalg.BatchMatmulOp)
    def pack_blocks(op: linalg.StructuredOp, rewriter: Rewriter) -> bool:
        if not options.block_sizes or not _is_plain_matmul(op):
            return False
        loop_sizes = [op.static_loop_sizes()[loop] for loop in find_matmul_loops(op) or ()]
        tile_sizes = [multiple or size for size, multiple in zip(options.block_sizes, options.multiples)]
        if 0 in loop_sizes or not (options.allow_padding or all(map(is_divisor, tile_sizes, loop_sizes))):
            return False
        m_loop, _, k_loop = (op.loop_count - 3 + position for position in options.order)
        try:
            packed_op = pack_matmul(op, options.block_sizes, options.multiples, options.order, rewriter)
        except TransformError:
            return False
        packed_op = _transpose_input_blocks(
            packed_op, 0, (m_loop, m_loop + 3), options.transpose_lhs, rewriter
        )
        _transpose_input_blocks(packed_op, 1, (k_loop, k_loop + 3), options.transpose_rhs, rewriter)
        return True

    apply_patterns(root, PatternSet(pack_blocks), rewriter)
