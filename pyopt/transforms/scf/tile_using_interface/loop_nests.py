"""Loop nests over the tiles of an iteration domain, independent of the tiled op."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from pyopt.dialects import scf, tensor
from pyopt.dialects.affine import AffineMinOp
from pyopt.dialects.indexing_utils import is_permutation
from pyopt.dialects.loop_like import CountedLoop
from pyopt.interfaces.tiling import (
    IterationTile,
    TilePosition,
)
from pyopt.ir import AffineMap, Attribute, IntOrValue, TransformError, Value, fold_to_int_or_value
from pyopt.ir.affine import cache_expressions
from pyopt.ir.diagnostics import format_count
from pyopt.rewrite import Rewriter
from pyopt.transforms.affine.builders import (
    d0,
    d1,
    get_or_create_index_values,
    make_composed_affine_apply,
    make_composed_affine_max,
    make_composed_affine_min,
    s0,
    s1,
)
from pyopt.transforms.utils.shapes import create_verifiable_slice


class ProcInfo(NamedTuple):
    """Distributes the tiles of a loop cyclically; `id` is the current one of `processor_count` processors."""

    id: IntOrValue
    processor_count: IntOrValue


class LoopNest(NamedTuple):
    """The `loops`, outermost first, the `tile` of one iteration, and a rewriter in the innermost body.

    `destinations` are the iter args of the innermost loop, and `induction_variables` is keyed by tiled
    dimension.
    """

    loops: Sequence[CountedLoop]
    tile: IterationTile
    body_rewriter: Rewriter
    destinations: Sequence[Value]
    induction_variables: Mapping[int, Value]

    def insert_result_tiles(
        self, values: Sequence[Value], positions: Sequence[TilePosition]
    ) -> Sequence[Value]:
        """Insert `values` into `destinations` at `positions`, and return the results of the outermost
        loop.
        """
        slices = [
            create_verifiable_slice(self.body_rewriter, destination, *slice_parameters)
            for destination, slice_parameters in zip(self.destinations, positions)
        ]
        insertions = list(zip(values, self.destinations, slices))
        innermost_loop = self.loops[-1] if self.loops else None
        if isinstance(innermost_loop, scf.ForallOp):
            terminator_rewriter = self.body_rewriter.at_end(innermost_loop.in_parallel.body)
            for value, destination, slice_parameters in insertions:
                terminator_rewriter.insert(
                    tensor.ParallelInsertSliceOp.build(value, destination, *slice_parameters)
                )
            return self.loops[0].results
        updated_tensors = [
            self.body_rewriter.value(tensor.InsertSliceOp.build(value, destination, *slice_parameters))
            for value, destination, slice_parameters in insertions
        ]
        return self.yield_results(updated_tensors)

    def yield_results(self, updated: Sequence[Value]) -> Sequence[Value]:
        """Yield `updated` through a nest of `scf.for`, and return the results of the outermost loop."""
        for loop in reversed(self.loops):
            self.body_rewriter.set_operands(loop.body.terminator, updated)
            updated = loop.results
        return updated


def get_per_loop_sizes(entries: Sequence[IntOrValue], loop_count: int, entry_name: str) -> list[IntOrValue]:
    """Validate tile sizes or thread counts, and return them padded to `loop_count` with zeros (untiled)."""
    normalized_sizes = [
        size_entry if isinstance(size_entry, int) or fold_to_int_or_value(size_entry) != 0 else 0
        for size_entry in entries
    ]
    if any(size_entry != 0 for size_entry in normalized_sizes[loop_count:]):
        raise TransformError(
            f"expected at most {format_count(loop_count, entry_name)}, one for each loop,"
            f" but got {len(entries)}"
        )
    for size_entry in map(fold_to_int_or_value, normalized_sizes):
        if isinstance(size_entry, int) and size_entry < 0:
            raise TransformError(f"expected a non-negative {entry_name}, but got {size_entry}")
    return [*normalized_sizes[:loop_count], *[0] * (loop_count - len(normalized_sizes))]


def get_tiled_dims(sizes: Sequence[IntOrValue], interchange: Sequence[int] = ()) -> list[int]:
    """Return the loops whose entry in `sizes` is not zero, in the nesting order of `interchange`."""
    loop_order = [*interchange, *range(len(interchange), len(sizes))]
    if not is_permutation(loop_order):
        raise TransformError(
            f"expected 'interchange' to be a permutation of [0, {len(interchange)}), but got"
            f" {list(interchange)}"
        )
    return [loop for loop in loop_order if loop < len(sizes) and sizes[loop] != 0]


@cache_expressions
def _get_bounded_size_map(upper_bound: int, step: int) -> AffineMap:
    return AffineMap(1, 0, [upper_bound - d0, step])


def _create_bounded_size(
    rewriter: Rewriter, offset: IntOrValue, dim_size: IntOrValue, size: IntOrValue
) -> IntOrValue:
    """Return the size of the tile at `offset`, which is less than `size` for a partial last tile."""
    step, upper_bound = fold_to_int_or_value(size), fold_to_int_or_value(dim_size)
    if isinstance(step, int) and (step == 1 or (isinstance(upper_bound, int) and upper_bound % step == 0)):
        return step
    if isinstance(step, int) and isinstance(upper_bound, int) and isinstance(offset, Value) and not offset.op:
        # An induction variable has no producer to compose with.
        return rewriter.value(AffineMinOp.build(_get_bounded_size_map(upper_bound, step), [offset]))
    return make_composed_affine_min(rewriter, [s0 - d0, s1], [offset, dim_size, size])


def _create_iteration_tile(
    rewriter: Rewriter,
    iteration_domain: Sequence[IntOrValue],
    sizes: Sequence[IntOrValue],
    offsets: Mapping[int, IntOrValue],
) -> IterationTile:
    tile_sizes = list(iteration_domain)
    for loop, offset in offsets.items():
        tile_sizes[loop] = _create_bounded_size(rewriter, offset, iteration_domain[loop], sizes[loop])
    return IterationTile(
        [offsets.get(loop, 0) for loop in range(len(iteration_domain))], tile_sizes, tuple(offsets)
    )


def create_for_nest(
    rewriter: Rewriter,
    iteration_domain: Sequence[IntOrValue],
    inits: Sequence[Value],
    sizes: Sequence[IntOrValue],
    *,
    interchange: Sequence[int] = (),
    proc_infos: Mapping[int, ProcInfo] | None = None,
) -> LoopNest:
    """Create an `scf.for` for each non-zero entry of `sizes`. Loops in `proc_infos` are distributed."""
    tiled_dims = get_tiled_dims(sizes, interchange)
    lower_bounds: list[IntOrValue] = [0] * len(tiled_dims)
    steps = [sizes[loop] for loop in tiled_dims]
    for depth, loop in enumerate(tiled_dims):
        if proc_infos and loop in proc_infos:
            lower_bounds[depth], steps[depth] = [
                make_composed_affine_apply(rewriter, s0 * s1, [entry, sizes[loop]])
                for entry in proc_infos[loop]
            ]
    bounds = [
        get_or_create_index_values(rewriter, bound_entries)
        for bound_entries in (lower_bounds, [iteration_domain[loop] for loop in tiled_dims], steps)
    ]
    loops = []
    for lower_bound, upper_bound, step in zip(*bounds):
        loops.append(for_op := rewriter.insert(scf.ForOp.build(lower_bound, upper_bound, step, inits)))
        rewriter, inits = rewriter.before(for_op.body.terminator), for_op.iter_args
    induction_variables = {loop: for_op.induction_variable for loop, for_op in zip(tiled_dims, loops)}
    return LoopNest(
        loops,
        _create_iteration_tile(rewriter, iteration_domain, sizes, induction_variables),
        rewriter,
        inits,
        induction_variables,
    )


def _insert_forall(
    rewriter: Rewriter, loop: scf.ForallOp, tiled_dims: Sequence[int]
) -> tuple[Rewriter, dict[int, Value]]:
    return rewriter.before(rewriter.insert(loop).in_parallel), dict(zip(tiled_dims, loop.induction_variables))


def create_forall_nest(
    rewriter: Rewriter,
    iteration_domain: Sequence[IntOrValue],
    inits: Sequence[Value],
    sizes: Sequence[IntOrValue],
    *,
    interchange: Sequence[int] = (),
    mapping: Sequence[Attribute] | None = None,
    normalized: bool = True,
) -> LoopNest:
    """Create an `scf.forall` with one thread for each tile. If `normalized`, its steps are 1, else
    `sizes`.
    """
    tiled_dims = get_tiled_dims(sizes, interchange)
    if normalized:
        thread_counts = [
            make_composed_affine_apply(rewriter, s0.ceildiv(s1), [iteration_domain[loop], sizes[loop]])
            for loop in tiled_dims
        ]
        loop = scf.ForallOp.build(thread_counts, inits, mapping=mapping)
    else:
        upper_bounds, steps = (
            [iteration_domain[loop] for loop in tiled_dims],
            [sizes[loop] for loop in tiled_dims],
        )
        loop = scf.ForallOp.build(upper_bounds, inits, steps=steps, mapping=mapping)
    body_rewriter, induction_variables = _insert_forall(rewriter, loop, tiled_dims)
    tile_offsets = {
        loop_index: make_composed_affine_apply(
            body_rewriter, d0 * s0, [induction_variable, sizes[loop_index]]
        )
        if normalized
        else induction_variable
        for loop_index, induction_variable in induction_variables.items()
    }
    return LoopNest(
        [loop],
        _create_iteration_tile(body_rewriter, iteration_domain, sizes, tile_offsets),
        body_rewriter,
        loop.iter_args,
        induction_variables,
    )


def create_thread_nest(
    rewriter: Rewriter,
    iteration_domain: Sequence[IntOrValue],
    inits: Sequence[Value],
    thread_counts: Sequence[IntOrValue],
    *,
    mapping: Sequence[Attribute] | None = None,
) -> LoopNest:
    """Create an `scf.forall` with `thread_counts` threads. The last tiles may be partial or empty."""
    tiled_dims = get_tiled_dims(thread_counts)
    block_sizes = {
        loop: make_composed_affine_apply(
            rewriter, s0.ceildiv(s1), [iteration_domain[loop], thread_counts[loop]]
        )
        for loop in tiled_dims
    }
    forall_op = scf.ForallOp.build([thread_counts[loop] for loop in tiled_dims], inits, mapping=mapping)
    body_rewriter, induction_variables = _insert_forall(rewriter, forall_op, tiled_dims)
    offsets: list[IntOrValue] = [0] * len(iteration_domain)
    sizes, may_be_empty = list(iteration_domain), False
    for loop, block_size in block_sizes.items():
        dim_size, thread_count = (
            fold_to_int_or_value(iteration_domain[loop]),
            fold_to_int_or_value(thread_counts[loop]),
        )
        offsets[loop], sizes[loop] = (
            make_composed_affine_apply(body_rewriter, d0 * s0, [induction_variables[loop], block_size]),
            block_size,
        )
        excess_size = (
            block_size * thread_count - dim_size
            if isinstance(block_size, int) and isinstance(thread_count, int) and isinstance(dim_size, int)
            else None
        )
        if excess_size != 0:
            sizes[loop] = make_composed_affine_min(
                body_rewriter,
                [d0, d1],
                [make_composed_affine_apply(body_rewriter, s0 - d0, [offsets[loop], dim_size]), block_size],
            )
        if excess_size is None or (isinstance(block_size, int) and excess_size >= block_size > 0):
            sizes[loop], may_be_empty = (
                make_composed_affine_max(body_rewriter, [d0, d1], [0, sizes[loop]]),
                True,
            )
    return LoopNest(
        [forall_op],
        IterationTile(offsets, sizes, tiled_dims, may_be_empty),
        body_rewriter,
        forall_op.iter_args,
        induction_variables,
    )


def check_mapping(mapping: Sequence[Attribute] | None, tiled_dims: Sequence[int]) -> None:
    """Raise `TransformError` unless `tiled_dims` is non-empty and `mapping`, if any, has the same length."""
    if not tiled_dims:
        raise TransformError("expected a non-zero thread count or tile size, but all are zero")
    if mapping and len(mapping) != len(tiled_dims):
        raise TransformError(
            f"expected 'mapping' to have {format_count(len(tiled_dims), 'element')}, one for each tiled loop,"
            " but got"
            f" {len(mapping)}"
        )
