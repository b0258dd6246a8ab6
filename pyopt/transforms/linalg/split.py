"""Splits an op in two along one loop."""

from pyopt.analysis.value_bounds import is_less_or_equal
from pyopt.dialects import linalg
from pyopt.interfaces.tiling import (
    IterationTile,
)
from pyopt.ir import IntOrValue, Op, TransformError, Value, fold_to_int_or_value
from pyopt.rewrite import Rewriter
from pyopt.transforms.affine.builders import (
    d0,
    d1,
    make_composed_affine_apply,
    make_composed_affine_min,
)
from pyopt.transforms.scf.tile_using_interface.loop_nests import LoopNest
from pyopt.transforms.scf.tile_using_interface.tile import check_sizes_dominate
from pyopt.transforms.scf.tile_using_interface.utils import get_tiling_model


def check_loop(loop: int, loop_count: int) -> None:
    if not 0 <= loop < loop_count:
        raise TransformError(f"expected a dimension in the range [0, {loop_count}), but got {loop}")


def check_split(op: Op, loop: int, split_point: IntOrValue) -> None:
    """Raise `TransformError` if `op` cannot be split at `split_point` of `loop`."""
    model = get_tiling_model(op)
    check_loop(loop, model.loop_count)
    check_sizes_dominate(op, [split_point])
    if isinstance(static_point := fold_to_int_or_value(split_point), int) and static_point < 0:
        raise TransformError(f"expected a non-negative split point, but got {static_point}")
    model.check_tiling([loop], in_parallel=False)


def has_upper_range(op: linalg.StructuredOp, loop: int, split_point: IntOrValue) -> bool:
    """Return whether `loop` of `op` may have iterations at or after `split_point`."""
    value, dim = op.get_loop_size_sources()[loop]
    size = linalg.get_operand_shape(value.type)[dim]
    return size is None or not is_less_or_equal(size, split_point)


def split_op(
    op: linalg.StructuredOp, loop: int, split_point: IntOrValue, rewriter: Rewriter
) -> tuple[Op, Op | None]:
    """Split `op` at `split_point` of `loop`, and return both ops. The second is `None` if it would be empty.

    %r = exp %a into %b    ->    %h = insert_slice (exp %a[0][42] into %b[0][42]) into %b
                                 %r = insert_slice (exp %a[42][58] into %h[42][58]) into %h
    """
    check_split(op, loop, split_point)
    if not has_upper_range(op, loop, split_point):
        return op, None
    model, rewriter = get_tiling_model(op), rewriter.before(op)
    iteration_domain = model.get_iteration_domain(rewriter)
    lower_size = make_composed_affine_min(rewriter, [d0, d1], [split_point, iteration_domain[loop]])
    upper_size = make_composed_affine_apply(rewriter, d0 - d1, [iteration_domain[loop], lower_size])
    values, tiled_ops = model.get_destinations(rewriter), []
    for offset, size in ((0, lower_size), (lower_size, upper_size)):
        offsets: list[IntOrValue] = [
            offset if loop_index == loop else 0 for loop_index in range(len(iteration_domain))
        ]
        sizes = [
            size if loop_index == loop else loop_size for loop_index, loop_size in enumerate(iteration_domain)
        ]
        tile = IterationTile(offsets, sizes, [loop], may_be_empty=isinstance(size, Value))
        tiling_result = model.get_tiled_implementation(rewriter, tile, values)
        tile_positions = [
            model.get_result_tile_position(rewriter, result_index, tile, destination)
            for result_index, destination in enumerate(values)
        ]
        values = list(
            LoopNest((), tile, rewriter, values, {}).insert_result_tiles(tiling_result.values, tile_positions)
        )
        tiled_ops.append(tiling_result.op)
    rewriter.replace(op, values)
    return tiled_ops[0], tiled_ops[1]
