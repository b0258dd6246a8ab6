"""Canonicalization patterns of `scf.forall` and `scf.parallel`."""

from typing import Any

from pyopt.dialects.indexing_utils import drop_indices
from pyopt.dialects.scf import ForallOp, ParallelOp
from pyopt.rewrite import Rewriter, canonical
from pyopt.transforms.affine.builders import get_or_create_index_value
lazy from pyopt.analysis.trip_counts import get_range_length
lazy from pyopt.transforms.scf.trivial import preserve_alloca_lifetimes, promote_if_single_iteration
lazy from pyopt.transforms.utils.shaped_patterns import fold_to_static_entry

_BOUND_FIELDS = ("lower_bounds", "upper_bounds", "steps")


def _get_trip_counts(op: ForallOp | ParallelOp) -> list[int | None]:
    return [get_range_length(*bounds) for bounds in zip(op.lower_bounds, op.upper_bounds, op.steps)]


def _replace_induction_variables(op: ForallOp | ParallelOp, dims: list[int], rewriter: Rewriter) -> None:
    """Replace the induction variables of the single-iteration `dims` of `op` by their lower bounds."""
    for dim in dims:
        if op.body.arguments[dim].uses:
            rewriter.replace_uses(
                op.body.arguments[dim], get_or_create_index_value(rewriter, op.lower_bounds[dim])
            )


def _set_dimensions(op: ForallOp | ParallelOp, bounds: dict[str, Any], rewriter: Rewriter) -> None:
    """Set the `bounds` of `op`, whose rank changes."""
    rewriter.update(op, **bounds)
    if isinstance(op, ParallelOp):
        # A discardable attribute may have one entry for each dimension, as `mapping` does.
        for key in list(op.attributes):
            rewriter.set_attribute(op, key, None)


@canonical(ForallOp)
def fold_constant_bounds(op: ForallOp, rewriter: Rewriter) -> bool:
    if all(value.constant is None for value in op.operands[: sum(op.segments[:3])]):
        return False
    bounds = {name: list(map(fold_to_static_entry, getattr(op, name))) for name in _BOUND_FIELDS}
    if all(bound_values == getattr(op, name) for name, bound_values in bounds.items()):
        return False
    rewriter.update(op, **bounds)
    return True


@canonical(ForallOp)
def remove_unused_shared_outputs(op: ForallOp, rewriter: Rewriter) -> bool:
    """Remove the shared outputs of `op` whose result is unused or that no op inserts into."""
    result_arg_pairs = zip(op.results, op.iter_args)
    dead_indices = [
        result.index
        for result, shared_output in result_arg_pairs
        if not result.uses or not op.get_parallel_inserts(shared_output)
    ]
    if not dead_indices:
        return False
    for output_index in dead_indices:
        shared_output, init = op.iter_args[output_index], op.inits[output_index]
        for insert_op in op.get_parallel_inserts(shared_output):
            rewriter.erase(insert_op)
        rewriter.replace_uses(shared_output, init)
        rewriter.replace_uses(op.results[output_index], init)
    op.erase_iter_args(rewriter, dead_indices)
    return True


@canonical(ForallOp, ParallelOp)
def fold_single_or_zero_iteration_dims(op: ForallOp | ParallelOp, rewriter: Rewriter) -> bool:
    """Remove the single-iteration dimensions of `op`, or `op` itself if it has no iterations.

    A loop with a device mapping is unchanged, because the mapping selects the processors that execute it.
    """
    if isinstance(op, ForallOp) and op.mapping is not None and op.mapping.elements:
        return False
    trip_counts = _get_trip_counts(op)
    if 0 in trip_counts:
        rewriter.replace(op, op.inits)
        return True
    unit_dims = [dim for dim, trip_count in enumerate(trip_counts) if trip_count == 1]
    if len(unit_dims) == op.rank:
        if isinstance(op, ForallOp):
            return promote_if_single_iteration(op, rewriter)
        _inline_single_iteration(op, rewriter)
    elif unit_dims:
        _replace_induction_variables(op, unit_dims, rewriter)
        op.body.erase_arguments(unit_dims)
        bounds = {name: drop_indices(getattr(op, name), unit_dims) for name in _BOUND_FIELDS}
        _set_dimensions(op, bounds, rewriter)
    return bool(unit_dims)


def _inline_single_iteration(op: ParallelOp, rewriter: Rewriter) -> None:
    preserve_alloca_lifetimes(op, rewriter)
    reduce_op = op.body.terminator
    rewriter.inline_block(op.body, op.lower_bounds)
    reductions = zip(reduce_op.regions, op.inits, reduce_op.operands)
    results = [rewriter.inline_body(region.entry, [init, value])[0] for region, init, value in reductions]
    rewriter.erase(reduce_op)
    rewriter.replace(op, results)


@canonical(ForallOp)
def replace_constant_induction_variables(op: ForallOp, rewriter: Rewriter) -> bool:
    dims = [
        dim
        for dim, trip_count in enumerate(_get_trip_counts(op))
        if trip_count == 1 and op.body.arguments[dim].uses
    ]
    _replace_induction_variables(op, dims, rewriter)
    return bool(dims)


@canonical(ParallelOp)
def merge_nested_loops(op: ParallelOp, rewriter: Rewriter) -> bool:
    inner_loop = op.body.first
    if (
        not isinstance(inner_loop, ParallelOp)
        or inner_loop.next is not op.body.last
        or op.results
        or inner_loop.results
    ):
        return False
    if any(value.block is op.body for value in inner_loop.operands):
        return False
    bounds = {name: getattr(op, name) + getattr(inner_loop, name) for name in _BOUND_FIELDS}
    induction_variables = [
        op.body.add_argument(value.type, value.location) for value in inner_loop.body.arguments
    ]
    rewriter.before(inner_loop).inline_body(inner_loop.body, induction_variables)
    rewriter.erase(inner_loop)
    _set_dimensions(op, bounds, rewriter)
    return True
