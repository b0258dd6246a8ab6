"""Computes the slices of a structured op's operands that one tile accesses."""

from collections.abc import Collection, Sequence
from functools import lru_cache

from pyopt.analysis.affine_simplify import flatten_expr
from pyopt.dialects import linalg
from pyopt.dialects.affine import AffineApplyOp
from pyopt.dialects.slicing import Slice
from pyopt.interfaces.tiling import (
    IterationTile,
)
from pyopt.ir import (
    AffineConstant,
    AffineDim,
    AffineExpr,
    AffineMap,
    IntOrValue,
    Value,
)
from pyopt.ir.affine import AffineBinary, cache_expressions
from pyopt.rewrite import Rewriter
from pyopt.transforms.affine.builders import d0, d1, get_or_create_index_value, make_composed_affine_apply
from pyopt.transforms.scf.tile_using_interface.utils import create_clamped_size, may_be_zero
from pyopt.transforms.utils.shapes import create_folded_dim


@lru_cache(maxsize=1024)
def is_sliceable_expr(expr: AffineExpr) -> bool:
    """Return whether `expr` is a linear combination of loops with non-negative coefficients."""
    if any(isinstance(subexpr, AffineBinary) and subexpr.operator not in "+*" for subexpr in expr.walk()):
        return False
    terms = flatten_expr(expr)
    return terms is not None and all(
        coefficient >= 0 and isinstance(term, AffineDim | AffineConstant)
        for term, coefficient in terms.items()
    )


@cache_expressions
def _get_window_maps(expr: AffineExpr, loop_count: int) -> tuple[AffineMap, AffineMap]:
    """Return the maps from a tile's offsets and sizes to the offset and size of the range of `expr`."""
    origin_expr = expr.replace([0] * loop_count)
    last_index_expr = expr.replace([AffineDim(loop) - 1 for loop in range(loop_count)])
    return AffineMap(loop_count, 0, [expr - origin_expr]), AffineMap(loop_count, 0, [last_index_expr + 1])


def _recompose_affine_apply(rewriter: Rewriter, index_value: IntOrValue) -> IntOrValue:
    """Recreate the `affine.apply` of `index_value` at the insertion point, to match mlir-opt's op order."""
    is_affine_apply = isinstance(index_value, Value) and isinstance(index_value.op, AffineApplyOp)
    return make_composed_affine_apply(rewriter, d0, [index_value]) if is_affine_apply else index_value


def compute_operand_slice(
    rewriter: Rewriter, operand: Value, indexing_map: AffineMap, tile: IterationTile
) -> Slice:
    """Return the slice of `operand` that `tile` accesses. Non-sliceable dimensions keep their full range."""
    offsets: list[IntOrValue] = []
    sizes: list[IntOrValue] = []
    for dim, (expr, loop) in enumerate(zip(indexing_map.results, indexing_map.dim_positions)):
        offset: IntOrValue
        if loop is not None and (loop in tile.tiled_dims or not tile.use_operand_sizes):
            offset, size = (
                _recompose_affine_apply(rewriter, tile.offsets[loop]),
                _recompose_affine_apply(rewriter, tile.sizes[loop]),
            )
        elif _is_window(expr, tile):
            offset, size = _compute_window_slice(rewriter, operand, dim, expr, tile)
        else:
            offset, size = 0, create_folded_dim(rewriter, operand, dim)
        offsets.append(offset)
        sizes.append(size)
    return Slice.from_lists(offsets, sizes)


def _is_window(expr: AffineExpr, tile: IterationTile) -> bool:
    used_dims = expr.get_used_dims()
    if not used_dims or not is_sliceable_expr(expr):
        return False
    is_static = all(isinstance(tile.sizes[loop], int) for loop in used_dims)
    return not used_dims.isdisjoint(tile.tiled_dims) or (is_static and not tile.use_operand_sizes)


def _compute_window_slice(
    rewriter: Rewriter, operand: Value, dim: int, expr: AffineExpr, tile: IterationTile
) -> tuple[IntOrValue, IntOrValue]:
    """Return the offset and size of the range of `expr` in dimension `dim` of `operand`.

    If a loop is empty, the op reads nothing, and `operand` may be smaller than that range.
    """
    used_dims = expr.get_used_dims()
    offset_map, size_map = _get_window_maps(expr, len(tile.sizes))
    offset = make_composed_affine_apply(rewriter, offset_map, tile.offsets)
    if 0 in [tile.sizes[loop] for loop in used_dims]:
        return offset, 0
    size = make_composed_affine_apply(rewriter, size_map, tile.sizes)
    if any(
        may_be_zero(tile.sizes[loop])
        for loop in used_dims
        if tile.may_be_empty or loop not in tile.tiled_dims
    ):
        size = create_clamped_size(rewriter, operand, dim, offset, size)
    return offset, size


def get_non_sliceable_dims(indexing_map: AffineMap, tiled_dims: Collection[int]) -> list[int]:
    """Return the results of `indexing_map` that use `tiled_dims` in a non-sliceable expression."""
    compound_dims = [dim for dim, loop in enumerate(indexing_map.dim_positions) if loop is None]
    return [
        dim
        for dim in compound_dims
        if not is_sliceable_expr(indexing_map.results[dim])
        and indexing_map.results[dim].get_used_dims() & {*tiled_dims}
    ]


def get_strided_dims(indexing_map: AffineMap, tiled_dims: Collection[int]) -> dict[int, tuple[int, int]]:
    """Return the loop and the stride of each result such as `5 - i` or `2 * i + 1`, for `i` in
    `tiled_dims`.
    """
    strided_dims = {}
    for dim, (expr, direct_loop) in enumerate(zip(indexing_map.results, indexing_map.dim_positions)):
        if (
            direct_loop is None
            and len(used_dims := expr.get_used_dims()) == 1
            and (loop := min(used_dims)) in tiled_dims
        ):
            terms = flatten_expr(expr) or {}
            if [term for term in terms if term.get_used_dims()] == [AffineDim(loop)]:
                strided_dims[dim] = loop, terms[AffineDim(loop)]
    return strided_dims


def shift_indices(op: linalg.StructuredOp, offsets: Sequence[IntOrValue], rewriter: Rewriter) -> None:
    """Add `offsets` to each `linalg.index` of the tiled `op`, so that it indexes the original domain."""
    for index_op in op.get_index_ops():
        if offsets[index_op.dim] != 0:
            users = set(index_op.result.users)
            after_index_op = rewriter.after(index_op)
            shifted_index = get_or_create_index_value(
                after_index_op,
                make_composed_affine_apply(after_index_op, d0 + d1, [index_op.result, offsets[index_op.dim]]),
            )
            rewriter.replace_uses(index_op.result, shifted_index, users.__contains__)


def get_loop_sizes(op: linalg.StructuredOp, rewriter: Rewriter) -> list[IntOrValue]:
    """Return the size of each loop of `op`, from the first operand that the loop indexes directly."""
    size_sources = [operand_dims[0] for operand_dims in linalg.get_loop_operand_dims(op.indexing_maps)]
    sizes = {
        (operand_index, dim): create_folded_dim(rewriter, op.operands[operand_index], dim)
        for operand_index, dim in sorted(size_sources)
    }
    return [sizes[source] for source in size_sources]
