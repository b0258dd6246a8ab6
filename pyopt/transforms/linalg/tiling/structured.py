"""The `TilingInterface` model of structured ops."""

from collections.abc import Collection, Sequence

from pyopt.dialects import linalg
from pyopt.dialects.indexing_utils import get_indexing_loops
from pyopt.dialects.slicing import Slice
from pyopt.interfaces.tiling import (
    IterationTile,
    OrderIndependentRewrite,
    TilingInterface,
    TilingResult,
)
from pyopt.ir import (
    AffineDim,
    IntOrValue,
    TensorType,
    TransformError,
    Value,
)
from pyopt.rewrite import Rewriter
from pyopt.transforms.affine.builders import d0, d1, get_or_create_index_value, make_composed_affine_apply
from pyopt.transforms.linalg.tiling.indexing import (
    compute_operand_slice,
    get_loop_sizes,
    get_non_sliceable_dims,
    get_strided_dims,
    shift_indices,
)
from pyopt.transforms.scf.tile_using_interface.loop_nests import create_for_nest
from pyopt.transforms.scf.tile_using_interface.utils import clone_with_operands, create_slice
from pyopt.transforms.utils.shapes import get_mixed_sizes
lazy from pyopt.analysis.reductions import drop_overflow_flags, find_combiners, has_ordered_effects
lazy from pyopt.analysis.selections import match_selection
lazy from pyopt.transforms.linalg.body_utils import create_element_read, emit_scalar_iteration
lazy from pyopt.transforms.linalg.generalization import generalize_op
lazy from pyopt.transforms.linalg.tiling.selections import OrderIndependentSelection


def _find_read_inits(op: linalg.StructuredOp, result_index: int) -> list[int]:
    """Return the inits whose elements result `result_index` depends on, also through earlier iterations."""
    body = op.read_only_body
    init_arguments, yielded_values = body.arguments[len(op.inputs) :], body.terminator.operands
    worklist, visited_values = [yielded_values[result_index]], set()
    for value in worklist:
        if value.block is not body or value in visited_values:
            continue
        visited_values.add(value)
        if value.op:
            worklist += value.op.get_used_values()
        elif value in init_arguments:
            worklist.append(yielded_values[init_arguments.index(value)])
    return [init_index for init_index, argument in enumerate(init_arguments) if argument in visited_values]


@TilingInterface.register(linalg.StructuredOp)
class StructuredTilingModel(TilingInterface[linalg.StructuredOp]):
    @property
    def loop_count(self) -> int:
        return self.op.loop_count

    def check_tiling(self, tiled_dims: Sequence[int], *, in_parallel: bool) -> None:
        self.check_indexing_maps(tiled_dims, allow_any_init_map=True)
        self._check_effect_order(tiled_dims, in_parallel=in_parallel)
        if in_parallel:
            self.check_disjoint_writes(tiled_dims, allow_strides=isinstance(self.op, linalg.GenericOp))
            self.check_indexing_maps(
                tiled_dims, allow_any_init_map=not self._has_scattered_writes(tiled_dims)
            )
        elif self.is_reordered_by(tiled_dims) and self._depends_on_update_order():
            try:
                find_combiners(self.op)
            except TransformError as error:
                failure_reason = error.diagnostic.message
                raise TransformError(
                    f"these tiles change the order of a reduction, and {failure_reason}"
                ) from None

    def _check_effect_order(self, tiled_dims: Sequence[int], *, in_parallel: bool) -> None:
        """Raise `TransformError` if tiling `tiled_dims` reorders side effects along the reduction loops."""
        op = self.op
        if any(loop in tiled_dims for loop in op.reduction_loops) and has_ordered_effects(op):
            sizes = op.static_loop_sizes()
            loops = [loop for loop in op.reduction_loops if sizes[loop] != 1]
            if reordered_loops := [loop for loop in loops[0 if in_parallel else 1 :] if loop in tiled_dims]:
                raise TransformError(
                    f"tiling the reduction loops {reordered_loops} would reorder the side effects of the body"
                )

    def _depends_on_update_order(self) -> bool:
        """Return whether the body reads an init, or tiling could change the last write to an element.

        That write is in the last iteration of the reduction loops, unless an index such as `i + k` uses one.
        """
        op = self.op
        return any(argument.uses for argument in op.init_arguments) or any(
            loop is None and not expr.get_used_dims().isdisjoint(op.reduction_loops)
            for indexing_map in op.init_maps
            for expr, loop in zip(indexing_map.results, indexing_map.dim_positions)
        )

    def check_indexing_maps(self, tiled_dims: Collection[int], *, allow_any_init_map: bool = False) -> None:
        """Raise `TransformError` if the indexing maps or operand shapes prevent tiling along `tiled_dims`."""
        op = self.op
        # The verifier accepts a mismatch if another loop is dynamic.
        for loop, operand_dims in enumerate(linalg.get_loop_operand_dims(op.indexing_maps)):
            sizes = [
                linalg.get_operand_shape(op.operands[operand_index].type)[dim]
                for operand_index, dim in operand_dims
            ]
            if len(static_sizes := {size for size in sizes if size is not None}) > 1:
                raise TransformError(
                    f"expected equal operand sizes in dimension {loop}, but got {sorted(static_sizes)}"
                )
        if isinstance(op, linalg.GenericOp) and allow_any_init_map:
            return
        for indexing_map in op.init_maps if isinstance(op, linalg.GenericOp) else op.indexing_maps:
            if dims := get_non_sliceable_dims(indexing_map, tiled_dims):
                raise TransformError(
                    f"cannot tile the non-sliceable expression '{indexing_map.results[dims[0]]}' of"
                    f" {indexing_map}"
                )

    def check_disjoint_writes(self, tiled_dims: Collection[int], *, allow_strides: bool = False) -> None:
        """Raise `TransformError` if two tiles along `tiled_dims` can write the same element of an init."""
        for init_index, indexing_map in enumerate(self.op.init_maps):
            strided_loops = (
                [loop for loop, _ in get_strided_dims(indexing_map, tiled_dims).values()]
                if allow_strides
                else []
            )
            for loop in tiled_dims:
                if loop not in (*indexing_map.dim_positions, *strided_loops):
                    is_reduction = self.op.iterator_types[loop] == linalg.REDUCTION
                    hint = "; for a reduction, use tile_reduction_using_forall" if is_reduction else ""
                    raise TransformError(
                        f"threads along dimension {loop} would race on init #{init_index}{hint}"
                    )

    def is_reordered_by(self, tiled_dims: Sequence[int]) -> bool:
        """Return whether tiling `tiled_dims` in this order reorders the updates of some init element."""
        for indexing_map in self.op.init_maps:
            reduced_loops = [
                loop for loop in range(indexing_map.dim_count) if loop not in indexing_map.dim_positions
            ]
            if any(loop in tiled_dims for loop in reduced_loops[1:]):
                sizes = self.op.static_loop_sizes()
                if any(
                    loop in tiled_dims for loop in [loop for loop in reduced_loops if sizes[loop] != 1][1:]
                ):
                    return True
        return False

    def get_single_tile_size(self, loop: int) -> int | None:
        is_written = any(loop in indexing_map.get_used_dims() for indexing_map in self.op.init_maps)
        return None if is_written else self.op.static_loop_sizes()[loop]

    def get_iteration_domain(self, rewriter: Rewriter) -> list[IntOrValue]:
        return get_loop_sizes(self.op, rewriter)

    def get_tiled_implementation(
        self, rewriter: Rewriter, tile: IterationTile, destinations: Sequence[Value]
    ) -> TilingResult:
        op, inits = self.op, destinations or self.op.inits
        if self._has_scattered_writes(tile.tiled_dims):
            return self._tile_by_elements(rewriter, tile, inits)
        strided_dims = [get_strided_dims(indexing_map, tile.tiled_dims) for indexing_map in op.init_maps]
        if not any(strided_dims) or not isinstance(op, linalg.GenericOp):
            return self.create_tile_on_inits(rewriter, tile, inits)
        tile_positions = [
            self.get_result_tile_position(rewriter, result_index, tile, init)
            for result_index, init in enumerate(inits)
        ]
        tiling_result = self.create_tile_on_inits(rewriter, tile, inits, tile_positions)
        assert isinstance(tiling_result.op, linalg.GenericOp)
        indexing_maps = [
            indexing_map.with_results(
                [
                    AffineDim(dims[dim][0]) if dim in dims else expr
                    for dim, expr in enumerate(indexing_map.results)
                ]
            )
            for indexing_map, dims in zip(op.init_maps, strided_dims)
        ]
        rewriter.update(tiling_result.op, indexing_maps=[*tiling_result.op.input_maps, *indexing_maps])
        return tiling_result

    def _has_scattered_writes(self, tiled_dims: Collection[int]) -> bool:
        """Return whether the elements that a tile of `tiled_dims` writes are no strided slice of an init."""
        dims = [
            (indexing_map, get_non_sliceable_dims(indexing_map, tiled_dims))
            for indexing_map in self.op.init_maps
        ]
        return any(
            dim not in get_strided_dims(indexing_map, tiled_dims)
            for indexing_map, scattered in dims
            for dim in scattered
        )

    def _tile_by_elements(
        self, rewriter: Rewriter, tile: IterationTile, inits: Sequence[Value]
    ) -> TilingResult:
        """Create loops over `tile` that update the unsliced `inits` one element at a time."""
        tensors = inits if self.op.results else []
        loop_nest = create_for_nest(rewriter, tile.sizes, tensors, [1] * self.loop_count)
        indices = [
            get_or_create_index_value(
                loop_nest.body_rewriter,
                make_composed_affine_apply(loop_nest.body_rewriter, d0 + d1, offset_pair),
            )
            for offset_pair in zip(tile.offsets, loop_nest.tile.offsets)
        ]
        template_op = self.op.clone()
        if self.is_reordered_by(sorted(tile.tiled_dims)):
            drop_overflow_flags(template_op, Rewriter())
        values = loop_nest.yield_results(
            emit_scalar_iteration(
                template_op, indices, loop_nest.destinations or inits, loop_nest.body_rewriter
            )
        )
        template_op.erase()
        return TilingResult(loop_nest.loops[0], values)

    def create_tile_on_inits(
        self,
        rewriter: Rewriter,
        tile: IterationTile,
        inits: Sequence[Value],
        positions: Sequence[Slice] = (),
        dropped: Sequence[Collection[int]] = (),
    ) -> TilingResult:
        """Create the tiled op. `positions`, if any, are the slices of `inits`, without the `dropped` dims."""
        op, operands = self.op, [*self.op.inputs, *inits]
        operand_slices: list[Slice | None] = []
        for operand_index, indexing_map in enumerate(op.input_maps if positions else op.indexing_maps):
            value = operands[operand_index]
            is_result = operand_index >= op.segments[0] and isinstance(value.type, TensorType)
            used_loops = (
                indexing_map.get_used_dims()
                if tile.use_operand_sizes or None in indexing_map.dim_positions
                else indexing_map.dim_positions
            )
            is_sliced = (
                any(loop in tile.tiled_dims for loop in used_loops)
                if tile.use_operand_sizes
                else bool(used_loops)
            )
            operand_slices.append(
                compute_operand_slice(rewriter, value, indexing_map, tile) if is_sliced or is_result else None
            )
        slices = [
            operand_slice and create_slice(rewriter, value, operand_slice)
            for value, operand_slice in zip(operands, operand_slices)
        ]
        for init_index, init_slice in enumerate(positions):
            slices.append(
                create_slice(rewriter, inits[init_index], init_slice, dropped[init_index] if dropped else ())
            )
        operands = [slice_op.results[0] if slice_op else value for slice_op, value in zip(slices, operands)]
        tiled_op = clone_with_operands(rewriter, op, operands, operands[op.segments[0] :])
        self._gather_scattered_inputs(tiled_op, tile, rewriter)
        if not isinstance(op, linalg.NamedOp) or op.name == "linalg.fill_rng_2d":
            tiled_op = self._offset_index_ops(tiled_op, tile, rewriter)
        if self.is_reordered_by(sorted(tile.tiled_dims)):
            drop_overflow_flags(tiled_op, rewriter)
        return TilingResult(tiled_op, tiled_op.results, [slice_op for slice_op in slices if slice_op])

    def _offset_index_ops(
        self, tiled_op: linalg.StructuredOp, tile: IterationTile, rewriter: Rewriter
    ) -> linalg.StructuredOp:
        if isinstance(tiled_op, linalg.NamedOp):
            # The body of a named op is not printed, so only a generic op can hold the offsets.
            tiled_op = generalize_op(tiled_op, rewriter)
        shift_indices(tiled_op, tile.offsets, rewriter)
        return tiled_op

    def _gather_scattered_inputs(
        self, tiled_op: linalg.StructuredOp, tile: IterationTile, rewriter: Rewriter
    ) -> None:
        """Read each input with `mod`, `floordiv` or a reversal in its map by element in `tiled_op`'s body."""
        for operand_index, indexing_map in enumerate(self.op.input_maps):
            if not (dims := get_non_sliceable_dims(indexing_map, tile.tiled_dims)):
                continue
            body_rewriter, operand = rewriter.at_start(tiled_op.body.entry), self.op.operands[operand_index]
            indices = [
                body_rewriter.value(linalg.IndexOp(dim=loop)) for loop in range(indexing_map.dim_count)
            ]
            rewriter.replace_uses(
                tiled_op.body.entry.arguments[operand_index],
                create_element_read(body_rewriter, operand, indexing_map, indices),
            )
            # Keep the operand, because its other dimensions may define the size of a loop.
            indexing_maps = list(tiled_op.indexing_maps)
            indexing_maps[operand_index] = indexing_map.with_results(
                [0 if dim in dims else expr for dim, expr in enumerate(indexing_map.results)]
            )
            rewriter.update(tiled_op, indexing_maps=indexing_maps)

    def get_result_tile_position(
        self, rewriter: Rewriter, result_index: int, tile: IterationTile, destination: Value
    ) -> Slice:
        indexing_map = self.op.init_maps[result_index]
        if self._has_scattered_writes(tile.tiled_dims):
            return Slice.from_lists([0] * len(indexing_map.results), get_mixed_sizes(rewriter, destination))
        if not isinstance(self.op, linalg.GenericOp) or not (
            strided_dims := get_strided_dims(indexing_map, tile.tiled_dims)
        ):
            return compute_operand_slice(rewriter, destination, indexing_map, tile)
        unit_stride_map = indexing_map.with_results(
            [0 if dim in strided_dims else expr for dim, expr in enumerate(indexing_map.results)]
        )
        offsets, sizes, strides = [
            list(slice_entries)
            for slice_entries in compute_operand_slice(rewriter, destination, unit_stride_map, tile)
        ]
        for dim, (loop, stride) in strided_dims.items():
            offsets[dim] = make_composed_affine_apply(
                rewriter, indexing_map.with_results([indexing_map.results[dim]]), tile.offsets
            )
            sizes[dim], strides[dim] = tile.sizes[loop], stride
        return Slice(offsets, sizes, strides)

    def get_operand_loops(self, operand_index: int) -> Sequence[int] | None:
        indexing_map = self.op.indexing_maps[operand_index]
        loops = get_indexing_loops(indexing_map)
        return loops if len({*loops}) == len(indexing_map.results) else None

    def get_result_loops(self, result_index: int) -> Sequence[int | None] | None:
        indexing_map = self.op.init_maps[result_index]
        non_constant_map = indexing_map.with_results(
            [expr for expr in indexing_map.results if expr.get_used_dims()]
        )
        return indexing_map.dim_positions if non_constant_map.is_projected_permutation else None

    def can_produce_tile(self, result_index: int, tiled_dims: Collection[int]) -> bool:
        is_complete = all(
            loop in self.op.init_maps[init_index].dim_positions
            for init_index in _find_read_inits(self.op, result_index)
            for loop in tiled_dims
        )
        return is_complete and self.can_tile(sorted(tiled_dims), in_parallel=False)

    def covers_result(self, result_index: int) -> bool:
        return self.op.init_maps[result_index].is_projected_permutation

    def overwrites_init(self, result_index: int) -> bool:
        op = self.op
        return not op.init_arguments[result_index].uses and op.init_maps[result_index].is_permutation

    def get_order_independent_rewrite(
        self, tiled_dims: Sequence[int], multi_tile_dims: Sequence[int]
    ) -> OrderIndependentRewrite | None:
        """Return the rewrite of a selection, such as an argmax, whose ties tiling `tiled_dims` reorders."""
        op = self.op
        if not (self.is_reordered_by(multi_tile_dims) and op.has_tensor_semantics):
            return None
        if has_ordered_effects(op) or not (selection := match_selection(op)):
            return None
        self.check_indexing_maps(tiled_dims)
        find_combiners(op, selection.choices)
        return OrderIndependentSelection(op, selection)
