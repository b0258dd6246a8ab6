"""Loop versioning: a run-time condition selects between a loop and a copy of it."""

from collections.abc import Iterable

from pyopt.dialects import arith, memref, scf
from pyopt.dialects.affine import AffineMinOp
from pyopt.ir import AffineConstant, MemRefType, Op, Value, get_bit_width
from pyopt.rewrite import Rewriter
from pyopt.transforms.affine.builders import get_or_create_index_value
from pyopt.transforms.scf.guards import create_if_for_results, move_into_branch
from pyopt.transforms.scf.splitting import check_cloned_op_count
from pyopt.transforms.utils.conditions import create_conjunction
from pyopt.transforms.utils.expressions import Expr, wrap_values
lazy from pyopt.transforms.utils.op_lists import remap_operands


def version_loop(loop: Op, condition: Value, rewriter: Rewriter) -> None:
    """Move `loop` into the then branch of an `scf.if` on `condition`, whose else branch has a clone of it."""
    builder = rewriter.before(loop)
    if_op = create_if_for_results(loop, condition, builder, with_else=True)
    for region, version in ((if_op.else_region, builder.clone(loop)), (if_op.then_region, loop)):
        move_into_branch(region.entry, [version], version.results, builder)


def specialize_loop(loop: scf.ForOp | scf.ParallelOp, rewriter: Rewriter) -> None:
    """Version `loop` for full tiles if each upper bound is an `affine.min` with a constant.

    scf.for %i = 0 to min(8, %n)    ->    scf.if min(8, %n) == 8 { scf.for %i = 0 to 8 } else { ... }
    """
    bounds = [loop.upper_bound] if isinstance(loop, scf.ForOp) else loop.upper_bounds
    constant_lists = [
        [expr.value for expr in bound.op.map.results if isinstance(expr, AffineConstant)]
        if isinstance(bound.op, AffineMinOp)
        else []
        for bound in bounds
    ]
    if not all(constant_lists):
        return
    check_cloned_op_count(loop, 2)
    builder = rewriter.before(loop)
    full_sizes, conditions = [], []
    for bound, constants in zip(bounds, constant_lists):
        full_sizes.append(get_or_create_index_value(builder, min(constants)))
        conditions.append(builder.value(arith.CmpIOp(bound, full_sizes[-1], predicate="eq")))
    version_loop(loop, create_conjunction(conditions, builder), rewriter)
    remap_operands(loop.walk_materialized(), dict(zip(bounds, full_sizes)), rewriter)


def guard_with_overlap_check(
    loop: Op, buffer_pairs: Iterable[tuple[Value, Value]], rewriter: Rewriter
) -> None:
    """Version `loop`, so that it runs only if the two memrefs of each of `buffer_pairs` are disjoint."""
    builder = rewriter.before(loop)
    address_ranges: dict[Value, tuple[Expr, Expr]] = {}
    conditions = []
    for buffer_pair in buffer_pairs:
        for buffer in buffer_pair:
            if buffer not in address_ranges:
                address_ranges[buffer] = _create_address_range(buffer, builder)
        (lhs_start, lhs_end), (rhs_start, rhs_end) = map(address_ranges.__getitem__, buffer_pair)
        is_disjoint = lhs_end.compare("ule", rhs_start).apply("arith.ori", rhs_end.compare("ule", lhs_start))
        conditions.append(is_disjoint.value)
    if conditions:
        version_loop(loop, create_conjunction(conditions, builder), rewriter)


def _create_address_range(buffer: Value, rewriter: Rewriter) -> tuple[Expr, Expr]:
    """Create the address of the first byte of the strided memref `buffer`, and the one after its last."""
    buffer_type = buffer.type_as(MemRefType)
    rank, element_bytes = len(buffer_type.shape), get_bit_width(buffer_type.element_type) // 8
    metadata = rewriter.insert(memref.ExtractStridedMetadataOp(buffer))
    address = rewriter.value(memref.ExtractAlignedPointerAsIndexOp(buffer))
    pointer, first_offset, *layout = wrap_values([address, *metadata.results[1:]], rewriter.value)
    last_offset = first_offset
    for size, stride in zip(layout[:rank], layout[rank:]):
        span = (size - 1) * stride
        first_offset, last_offset = (
            first_offset + span.apply("arith.minsi", 0),
            last_offset + span.apply("arith.maxsi", 0),
        )
    return pointer + first_offset * element_bytes, pointer + (last_offset + 1) * element_bytes
