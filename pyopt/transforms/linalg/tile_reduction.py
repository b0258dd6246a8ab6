"""Reduction tiling: fill a partial result with the neutral element, reduce tiles into it, and merge it.

A partial result has the dimensions of the init, and one partial dimension for each split reduction loop.
"""

from collections.abc import Sequence
from typing import NamedTuple

from pyopt.analysis.reductions import drop_overflow_flags
from pyopt.dialects import linalg
from pyopt.dialects.loop_like import CountedLoop
from pyopt.dialects.slicing import Slice
from pyopt.interfaces.tiling import (
    IterationTile,
    TilingResult,
)
from pyopt.ir import AffineDim, Attribute, IntOrValue, Op, TransformError, Value, get_shape
from pyopt.rewrite import Rewriter
from pyopt.transforms.affine.builders import (
    d0,
    d1,
    get_or_create_index_value,
    make_composed_affine_apply,
    s0,
    s1,
)
from pyopt.transforms.linalg.body_utils import build_generic_with_body
from pyopt.transforms.linalg.partial_reduction import MergeForm, PartialReduction
from pyopt.transforms.linalg.tiling.indexing import compute_operand_slice
from pyopt.transforms.linalg.tiling.structured import StructuredTilingModel
from pyopt.transforms.scf.tile_using_interface.loop_nests import (
    LoopNest,
    ProcInfo,
    check_mapping,
    create_for_nest,
    create_forall_nest,
    create_thread_nest,
    get_per_loop_sizes,
    get_tiled_dims,
)
from pyopt.transforms.scf.tile_using_interface.tile import check_sizes_dominate
from pyopt.transforms.scf.tile_using_interface.utils import create_slice
from pyopt.transforms.utils.shapes import create_folded_dim


class ReductionTilingOptions(NamedTuple):
    """Options that change the form of the IR, but not its values.

    With `follows_init`, a partial dimension is inserted at the index of its loop instead of last, the other
    sizes come from the init, and each thread takes a second slice of its partial result.
    """

    follows_init: bool = False
    merge_form: MergeForm = "reduce"


DEFAULT_OPTIONS = ReductionTilingOptions()


class ReductionTilingResult(NamedTuple):
    """`fills` and `merges` have an op for each reduced result. `op` computes one tile inside `loops`."""

    fills: Sequence[Op]
    op: Op
    merges: Sequence[Op]
    loops: Sequence[CountedLoop]


class _ReductionTiling:
    def __init__(
        self,
        op: linalg.StructuredOp,
        tiled_dims: Sequence[int],
        reduction_dims: Sequence[int],
        style: ReductionTilingOptions,
        rewriter: Rewriter,
    ) -> None:
        self.partial_reduction, self.model = PartialReduction(op), StructuredTilingModel(op)
        self.op, self.style, self.rewriter = op, style, rewriter.before(op)
        for loop in reduction_dims:
            if loop not in op.reduction_loops or reduction_dims.count(loop) > 1:
                raise TransformError(
                    f"expected 'reduction_dims' to be distinct reduction loops, but got {loop} in"
                    f" {list(reduction_dims)}"
                )
        self.split_loops = [loop for loop in reduction_dims or op.reduction_loops if loop in tiled_dims]
        if not self.split_loops:
            raise TransformError(
                "no reduction loop is tiled: expected a thread count or a tile size for one of the"
                f" dimensions {list(reduction_dims or op.reduction_loops)}"
            )
        self.model.check_indexing_maps(tiled_dims)
        unreduced_results = (
            self.partial_reduction.unreduced_results
            if len(self.partial_reduction.unreduced_results) < len(op.inits)
            else []
        )
        for result_index, init_map in enumerate(op.init_maps):
            if init_map.get_used_dims() & {*self.split_loops} and result_index not in unreduced_results:
                raise TransformError(
                    f"expected init maps that do not use a split reduction loop, but got {init_map}"
                )
        self.partial_dims: list[list[int]] = []
        self.fills: list[Op] = []

    def prepare_op(self) -> linalg.StructuredOp:
        """Return the op to tile. This is the first IR mutation, so call it after all checks."""
        self.op = self.partial_reduction.prepare_op(self.rewriter)
        self.model = StructuredTilingModel(self.op)
        self.partial_dims = [
            []
            if result_index in self.partial_reduction.unreduced_results
            else self._get_partial_dims(len(init_map.results))
            for result_index, init_map in enumerate(self.op.init_maps)
        ]
        return self.op

    def _get_partial_dims(self, rank: int) -> list[int]:
        if not self.style.follows_init:
            return list(range(rank, rank + len(self.split_loops)))
        loop_order = sorted(self.split_loops)
        return [min(loop, rank + loop_order.index(loop)) for loop in self.split_loops]

    def insert_partial_dims[T](
        self, result_index: int, entries: Sequence[T], partial_entries: Sequence[T]
    ) -> list[T]:
        """Return `entries`, one for each init dimension, with `partial_entries` at the partial dimensions."""
        all_entries = list(entries)
        for dim, partial_entry in sorted(
            zip(self.partial_dims[result_index], partial_entries), key=lambda dim_and_entry: dim_and_entry[0]
        ):
            all_entries.insert(dim, partial_entry)
        return all_entries

    def get_partial_slice(
        self, result_index: int, init_slice: Slice, offsets: Sequence[IntOrValue], sizes: Sequence[IntOrValue]
    ) -> Slice:
        return Slice.from_lists(
            self.insert_partial_dims(result_index, init_slice.offsets, offsets),
            self.insert_partial_dims(result_index, init_slice.sizes, sizes),
        )

    def create_loop_inits(
        self, domain: Sequence[IntOrValue], partial_sizes: Sequence[IntOrValue]
    ) -> list[Value]:
        """Create and return the loop inits: a partial result with `partial_sizes` for each reduced init."""
        loop_inits = list(self.op.inits)
        for result_index, (init, init_map) in enumerate(zip(self.op.inits, self.op.init_maps)):
            if result_index in self.partial_reduction.unreduced_results:
                continue
            sizes: list[IntOrValue] = []
            for dim, (static_size, loop) in enumerate(zip(get_shape(init.type), init_map.dim_positions)):
                if loop is None or static_size is not None or self.style.follows_init:
                    sizes.append(create_folded_dim(self.rewriter, init, dim))
                else:
                    sizes.append(get_or_create_index_value(self.rewriter, domain[loop]))
            self.fills.append(
                self.partial_reduction.create_partial_init(
                    self.rewriter, result_index, self.insert_partial_dims(result_index, sizes, partial_sizes)
                )
            )
            loop_inits[result_index] = self.fills[-1].results[0]
        return loop_inits

    def get_init_slices(self, rewriter: Rewriter, tile: IterationTile, inits: Sequence[Value]) -> list[Slice]:
        return [
            compute_operand_slice(rewriter, init, init_map, tile)
            for init, init_map in zip(inits, self.op.init_maps)
        ]

    def merge_and_replace(
        self, tiled_op: Op, nest: LoopNest, partial_results: Sequence[Value]
    ) -> ReductionTilingResult:
        assert isinstance(tiled_op, linalg.StructuredOp)
        drop_overflow_flags(tiled_op, self.rewriter)
        merge_ops = self.partial_reduction.merge_and_replace(
            self.rewriter, partial_results, self.partial_dims, self.style.merge_form
        )
        return ReductionTilingResult(self.fills[: len(merge_ops)], tiled_op, merge_ops, nest.loops)


def tile_reduction_using_for(
    op: linalg.StructuredOp,
    sizes: Sequence[IntOrValue],
    rewriter: Rewriter,
    *,
    reduction_dims: Sequence[int] = (),
    options: ReductionTilingOptions = DEFAULT_OPTIONS,
) -> ReductionTilingResult:
    """Tile the reduction of `op` with one accumulator for each tile element, so the tiled op is parallel.

    %r = sum %a : ?x? into %b    ->    %f = linalg.fill 0 : ?x5
                                       %p = scf.for %k step 5 iter_args(%t = %f) { %t += %a[0, %k][?, 5] }
                                       %r = linalg.reduce %p into %b dimensions = [1]
    """
    sizes = get_per_loop_sizes(sizes, op.loop_count, "tile size")
    check_sizes_dominate(op, sizes)
    tiling = _ReductionTiling(op, get_tiled_dims(sizes), reduction_dims, options, rewriter)
    op = tiling.prepare_op()
    iteration_domain = tiling.model.get_iteration_domain(tiling.rewriter)
    inits = tiling.create_loop_inits(iteration_domain, [sizes[loop] for loop in tiling.split_loops])
    loop_nest = create_for_nest(tiling.rewriter, iteration_domain, inits, sizes)
    partial_sizes = [loop_nest.tile.sizes[loop] for loop in tiling.split_loops]
    tile_positions = [
        tiling.get_partial_slice(result_index, init_slice, [0] * len(tiling.split_loops), partial_sizes)
        for result_index, init_slice in enumerate(
            tiling.get_init_slices(loop_nest.body_rewriter, loop_nest.tile, op.inits)
        )
    ]
    tile_op = tiling.model.create_tile_on_inits(
        loop_nest.body_rewriter, loop_nest.tile, loop_nest.destinations, tile_positions
    ).op
    assert isinstance(tile_op, linalg.StructuredOp)
    partial_exprs = list(map(AffineDim, tiling.split_loops))
    indexing_maps = [
        init_map.with_results(tiling.insert_partial_dims(result_index, init_map.results, partial_exprs))
        for result_index, init_map in enumerate(op.init_maps)
    ]
    iterators = [
        linalg.PARALLEL if loop in tiling.split_loops else iterator_type
        for loop, iterator_type in enumerate(op.iterator_types)
    ]
    input_maps = tile_op.input_maps if isinstance(tile_op, linalg.GenericOp) else op.input_maps
    tiled_op = build_generic_with_body(tile_op, tile_op.operands, [*input_maps, *indexing_maps], iterators)
    loop_nest.body_rewriter.replace_with(tile_op, tiled_op)
    return tiling.merge_and_replace(
        tiled_op, loop_nest, loop_nest.insert_result_tiles(tiled_op.results, tile_positions)
    )


def tile_reduction_using_forall(
    op: linalg.StructuredOp,
    rewriter: Rewriter,
    *,
    num_threads: Sequence[IntOrValue] = (),
    sizes: Sequence[IntOrValue] = (),
    reduction_dims: Sequence[int] = (),
    mapping: Sequence[Attribute] | None = None,
    options: ReductionTilingOptions = DEFAULT_OPTIONS,
) -> ReductionTilingResult:
    """Tile the reduction of `op` with an `scf.forall` that has one accumulator for each thread.

    With only `num_threads`, each thread reduces one contiguous tile. With `sizes` too, tiles of that size are
    distributed cyclically over the threads. With only `sizes`, there is one thread for each tile.

    %r = sum %a : ?x? into %b    ->    %f = linalg.fill 0 : ?x5
                                       %p = scf.forall (%i) in (5) shared_outs(%t = %f) {
                                         scf.for %k = 3 * %i step 15 { %t[?, %i] += sum %a[0, %k][?, 3] }
                                       }
                                       %r = linalg.reduce %p into %b dimensions = [1]
    """
    thread_counts = get_per_loop_sizes(num_threads, op.loop_count, "thread count")
    sizes = get_per_loop_sizes(sizes, op.loop_count, "tile size")
    check_sizes_dominate(op, [*thread_counts, *sizes])
    has_thread_counts = bool(get_tiled_dims(thread_counts))
    check_mapping(mapping, tiled_dims := get_tiled_dims(thread_counts if has_thread_counts else sizes))
    tiling = _ReductionTiling(op, tiled_dims, reduction_dims, options, rewriter)
    tiling.model.check_disjoint_writes([loop for loop in tiled_dims if loop not in tiling.split_loops])
    tiling.model.check_indexing_maps(get_tiled_dims(sizes))
    is_cyclic = has_thread_counts and bool(get_tiled_dims(sizes))
    if is_cyclic and tiling.partial_reduction.unreduced_results:
        raise TransformError(
            "expected either thread counts or tile sizes, but got both: init"
            f" #{tiling.partial_reduction.unreduced_results[0]} is not reduced, so each thread needs one"
            " contiguous tile"
        )
    op, rewriter = tiling.prepare_op(), tiling.rewriter
    iteration_domain = tiling.model.get_iteration_domain(rewriter)
    if not has_thread_counts:
        thread_counts = [
            size if size == 0 else make_composed_affine_apply(rewriter, s0.ceildiv(s1), [dim_size, size])
            for dim_size, size in zip(iteration_domain, sizes)
        ]
    inits = tiling.create_loop_inits(iteration_domain, [thread_counts[loop] for loop in tiling.split_loops])
    if has_thread_counts:
        loop_nest = create_thread_nest(rewriter, iteration_domain, inits, thread_counts, mapping=mapping)
        partial_offsets: list[IntOrValue] = [
            loop_nest.induction_variables[loop] for loop in tiling.split_loops
        ]
    else:
        loop_nest = create_forall_nest(
            rewriter, iteration_domain, inits, sizes, mapping=mapping, normalized=False
        )
        partial_offsets = [
            make_composed_affine_apply(
                loop_nest.body_rewriter, s0 // s1, [loop_nest.induction_variables[loop], sizes[loop]]
            )
            for loop in tiling.split_loops
        ]
    init_slices = tiling.get_init_slices(loop_nest.body_rewriter, loop_nest.tile, op.inits)
    tile_positions = [
        tiling.get_partial_slice(result_index, init_slice, partial_offsets, [1] * len(partial_offsets))
        for result_index, init_slice in enumerate(init_slices)
    ]
    if is_cyclic or options.follows_init:
        thread_inits = [
            create_slice(loop_nest.body_rewriter, *arguments).results[0]
            for arguments in zip(loop_nest.destinations, tile_positions, tiling.partial_dims)
        ]
        if is_cyclic:
            tiling_result = _create_cyclic_reduction(tiling, loop_nest, thread_inits, thread_counts, sizes)
        else:
            full_slices = [
                Slice.from_lists([0] * len(init_slice.sizes), init_slice.sizes) for init_slice in init_slices
            ]
            tiling_result = tiling.model.create_tile_on_inits(
                loop_nest.body_rewriter, loop_nest.tile, thread_inits, full_slices
            )
    else:
        tiling_result = tiling.model.create_tile_on_inits(
            loop_nest.body_rewriter,
            loop_nest.tile,
            loop_nest.destinations,
            tile_positions,
            tiling.partial_dims,
        )
    return tiling.merge_and_replace(
        tiling_result.op, loop_nest, loop_nest.insert_result_tiles(tiling_result.values, tile_positions)
    )


def _create_cyclic_reduction(
    tiling: _ReductionTiling,
    thread_loop: LoopNest,
    thread_inits: list[Value],
    thread_counts: Sequence[IntOrValue],
    sizes: Sequence[IntOrValue],
) -> TilingResult:
    """Create one thread's loops in `thread_loop`: cyclic over split loops, over its own range otherwise."""
    body_rewriter, thread_tile = thread_loop.body_rewriter, thread_loop.tile
    proc_infos = {
        loop: ProcInfo(thread_loop.induction_variables[loop], thread_counts[loop])
        for loop in tiling.split_loops
        if sizes[loop] != 0
    }
    blocked_dims = [loop for loop in thread_tile.tiled_dims if loop not in proc_infos]
    iteration_domain = [
        thread_tile.sizes[loop] if loop in blocked_dims else dim_size
        for loop, dim_size in enumerate(tiling.model.get_iteration_domain(body_rewriter))
    ]
    loop_nest = create_for_nest(body_rewriter, iteration_domain, thread_inits, sizes, proc_infos=proc_infos)
    offsets = [
        make_composed_affine_apply(loop_nest.body_rewriter, d0 + d1, [thread_tile.offsets[loop], offset])
        if loop in blocked_dims
        else offset
        for loop, offset in enumerate(loop_nest.tile.offsets)
    ]
    tile_positions = tiling.get_init_slices(
        loop_nest.body_rewriter, loop_nest.tile._replace(use_operand_sizes=True), loop_nest.destinations
    )
    may_be_empty = thread_tile.may_be_empty and bool(blocked_dims)
    tile = IterationTile(
        offsets,
        loop_nest.tile.sizes,
        {*blocked_dims, *loop_nest.tile.tiled_dims},
        may_be_empty,
        use_operand_sizes=True,
    )
    tiling_result = tiling.model.create_tile_on_inits(
        loop_nest.body_rewriter, tile, loop_nest.destinations, tile_positions
    )
    return tiling_result._replace(values=loop_nest.insert_result_tiles(tiling_result.values, tile_positions))
