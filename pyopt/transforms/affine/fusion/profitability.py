"""The cost model of affine fusion: it minimizes intermediate storage, with bounded recomputation."""

from collections.abc import Sequence
from math import inf, prod

from pyopt.analysis.affine_accesses import Access
from pyopt.analysis.integer_relations import get_constant_range, project_output
from pyopt.analysis.trip_counts import get_trip_count
from pyopt.dialects.affine import AffineForOp
from pyopt.ir import Op
from pyopt.transforms.affine.fusion.nests import get_enclosing_loops
from pyopt.transforms.affine.fusion.private_memrefs import compute_window
from pyopt.transforms.affine.fusion.slices import Slice


def _count_executed_ops(loop: AffineForOp, trip_counts: dict[Op, float]) -> float:
    body_cost = sum(
        _count_executed_ops(op, trip_counts) if isinstance(op, AffineForOp) else 1
        for op in loop.body.body_ops
    )
    return trip_counts[loop] * body_cost


def _get_sliced_trip_count(fused_slice: Slice, loop: AffineForOp) -> float:
    """Return the largest trip count of the source loop `loop` in one step."""
    dim = len(get_enclosing_loops(loop, fused_slice.pair.source.op))
    iterations = project_output(fused_slice.get_executions(loop.body.terminator), dim)
    distances = get_constant_range(iterations.reverse().apply_range(iterations).deltas())
    return (distances.stop - 1) // loop.step + 1 if distances else inf


def estimate_extra_computation(fused: Slice) -> float:
    """Return the fraction by which `fused` increases the executed ops of both nests; `inf` if unknown."""
    source, destination = fused.pair.source, fused.pair.destination
    assert isinstance(source.op, AffineForOp) and isinstance(destination.op, AffineForOp)
    loops = source.op.find_ops(AffineForOp) + destination.op.find_ops(AffineForOp)
    trip_counts: dict[Op, float] = {loop: get_trip_count(loop) or inf for loop in loops}
    if inf in trip_counts.values():
        return 0 if fused.is_bijective else inf
    source_cost, destination_cost = (
        _count_executed_ops(op, trip_counts) for op in (source.op, destination.op)
    )
    sliced_counts: dict[Op, float] = {loop: _get_sliced_trip_count(fused, loop) for loop in fused.bounds}
    slice_cost = _count_executed_ops(source.op, trip_counts | sliced_counts)
    if all(sliced_counts.get(loop) == 1 for loop in source.op.find_ops(AffineForOp)):
        # The stores of a single iteration can be forwarded to their loads.
        written_memrefs = source.get_memrefs(is_write=True)
        slice_cost -= len(
            source.get_accesses(written_memrefs, is_write=True)
            + destination.get_accesses(written_memrefs, is_write=False)
        )
    fused_cost = destination_cost + prod(trip_counts[loop] for loop in fused.steps) * slice_cost
    return fused_cost / (source_cost + destination_cost) - 1


def choose_slice(slices: Sequence[Slice], access: Access, tolerance: float) -> Slice | None:
    """Return the first of `slices` in which the source's `access` has the smallest footprint, or `None`.

    Only slices that increase the computation by at most the fraction `tolerance` qualify.
    """

    def estimate_footprint(fused_slice: Slice) -> float:
        window = compute_window(fused_slice.get_footprint(access), len(access.extents), fused_slice)
        return prod(window.shape) if window else inf

    eligible_slices = [
        fused_slice for fused_slice in slices if estimate_extra_computation(fused_slice) <= tolerance
    ]
    return min(eligible_slices, key=estimate_footprint, default=None)
