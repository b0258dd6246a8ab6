"""Emits a kernel as loops over register tiles.

    scf.forall (blocks of the parallel loops) {
      scf.for (tiles that read different panels) {
        copy the panel of the packed operand
        scf.for (tiles that share the panel) {
          %acc = init
          %acc = scf.for (reduction loops) iter_args(%acc) { root, unrolled over the tile }
          store epilogue(%acc)
    } } }

A loop that its tile size does not divide is followed by one for its remainder, whose last vector is masked.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from itertools import batched, product
from typing import NamedTuple

from pyopt.codegen.accumulators import select_accumulator
from pyopt.codegen.cache_hints import writes_whole_lines
from pyopt.codegen.kernels import Access, Kernel, Stage, collapse_loops, restrict_kernel
from pyopt.codegen.machine import MachineModel
from pyopt.codegen.streams import is_single_stream, split_streams
from pyopt.codegen.thread_blocks import get_panel_loops, select_block_sizes
from pyopt.codegen.tile_sizes import (
    MAX_TILE_OPS,
    Tiling,
    count_body_ops,
    select_reduction_chunk,
    select_tiling,
    should_unroll,
)
from pyopt.codegen.vector_bodies import evaluate_stage
from pyopt.codegen.vector_memory import (
    MAX_SHUFFLED_STRIDE,
    Lanes,
    Point,
    load,
    prefetch,
    store_nontemporal,
    store_tile,
)
from pyopt.dialects import memref, scf
from pyopt.ir import IntOrValue, Value, VectorType
from pyopt.transforms.memref.views import compute_linear_offset, compute_product, compute_row_major_strides
from pyopt.transforms.utils.kernel_builder import KernelBuilder


class _Tile(NamedTuple):
    """The first iteration and the extent of a tile along each loop. A dynamic extent fits in one vector."""

    origin: tuple[IntOrValue, ...]
    extents: tuple[IntOrValue, ...]

    def with_loop(self, loop: int, start: IntOrValue, extent: IntOrValue) -> _Tile:
        return _Tile(
            (*self.origin[:loop], start, *self.origin[loop + 1 :]),
            (*self.extents[:loop], extent, *self.extents[loop + 1 :]),
        )


type _TileBody = Callable[[KernelBuilder, _Tile, Sequence[Value]], Sequence[Value]]


def emit_kernel(builder: KernelBuilder, kernel: Kernel, machine: MachineModel) -> None:
    """Create the loops that compute `kernel`, on `machine.thread_count` threads if it is large enough."""
    tiling = select_tiling(kernel, machine)
    if is_single_stream(kernel, tiling):
        for part, part_tiling in split_streams(builder, kernel, tiling):
            _KernelEmitter(part, part_tiling, machine).emit(builder)
        return
    if (chunk_size := select_reduction_chunk(kernel, tiling, machine)) is None:
        _KernelEmitter(kernel, tiling, machine).emit(builder)
        return
    # The output accumulates the chunks, so the elementwise stages run before and after all of them.
    origin, sizes, loop = (0,) * len(kernel.sizes), kernel.sizes, kernel.parallel_count

    def emit_chunks(lower_bound: IntOrValue, upper: IntOrValue, step: int) -> None:
        def emit_chunk(builder: KernelBuilder, start: IntOrValue, _: Sequence[Value]) -> Sequence[Value]:
            chunk = _Tile(origin, sizes).with_loop(loop, start, step)
            _KernelEmitter(restrict_kernel(builder, kernel, kernel.root, *chunk), tiling, machine).emit(
                builder
            )
            return ()

        builder.create_for(lower_bound, upper, step, (), emit_chunk)

    if kernel.init:
        emit_kernel(builder, restrict_kernel(builder, kernel, kernel.init, origin, sizes), machine)
    size = sizes[loop]
    assert isinstance(size, int)
    emit_chunks(0, size - size % chunk_size, chunk_size)
    emit_chunks(size - size % chunk_size, size, size % chunk_size)
    if kernel.epilogue:
        emit_kernel(builder, restrict_kernel(builder, kernel, kernel.epilogue, origin, sizes), machine)


class _KernelEmitter:
    def __init__(self, kernel: Kernel, tiling: Tiling, machine: MachineModel) -> None:
        self.kernel = kernel
        self.machine = machine._replace(thread_count=1)
        self.tiling = tiling
        self.block_sizes = select_block_sizes(kernel, self.tiling, machine.thread_count)
        self.block_starts: Mapping[int, Value] = {}

    def emit(self, builder: KernelBuilder) -> None:
        kernel = self.kernel
        if self.block_sizes:
            upper_bounds = [kernel.sizes[loop] for loop in self.block_sizes]
            forall_op = builder.rewriter.insert(
                scf.ForallOp.build(upper_bounds, steps=[*self.block_sizes.values()])
            )
            self.block_starts = dict(zip(self.block_sizes, forall_op.induction_variables))
            builder = builder.enter(forall_op.body.terminator)
        outer_loops = get_panel_loops(kernel, self.tiling)
        first_tile = _Tile((0,) * len(kernel.sizes), (1,) * len(kernel.sizes))
        self._create_loops(builder, outer_loops, first_tile, (), self._emit_panel)

    def _create_loops(
        self,
        builder: KernelBuilder,
        loops: Sequence[int],
        tile: _Tile,
        inits: Sequence[Value],
        build_body: _TileBody,
    ) -> Sequence[Value]:
        """Create the nest over the tiles of `loops` within this thread's block, and return its results."""
        if not loops:
            return build_body(builder, tile, inits)
        loop = loops[0]
        size, tile_size = self.kernel.sizes[loop], self.tiling.get_tile_size(loop)
        unit_size = self.tiling.width if loop == self.tiling.vector_loop else 1

        def create_loop(
            lower_bound: IntOrValue,
            upper: IntOrValue,
            step: int,
            inits: Sequence[Value],
            *,
            is_clamped: bool = False,
        ) -> Sequence[Value]:
            def build_iteration(
                builder: KernelBuilder, start: IntOrValue, iter_args: Sequence[Value]
            ) -> Sequence[Value]:
                extent = builder.create_min(builder.create_sub(size, start), step) if is_clamped else step
                inner_tile = tile.with_loop(loop, start, extent)
                return self._create_loops(builder, loops[1:], inner_tile, iter_args, build_body)

            if len(loops) == 1 and should_unroll(self.kernel, self.tiling, loop):
                assert isinstance(size, int)
                for start in range(size):
                    inits = build_iteration(builder, start, inits)
                return inits
            return builder.create_for(lower_bound, upper, step, inits, build_iteration)

        start: IntOrValue = 0
        upper_bound, full_end = size, builder.round_down(size, tile_size)
        if loop in self.block_starts:
            start = self.block_starts[loop]
            upper_bound = builder.create_min(builder.create_add(start, self.block_sizes[loop]), size)
        if full_end != 0:
            upper = full_end if upper_bound is size else builder.create_min(upper_bound, full_end)
            inits = create_loop(start, upper, tile_size, inits)
        if full_end == size:
            return inits
        # Blocks are multiples of the tile size, so only the last one ends after `full_end`.
        if isinstance(size, int):
            return create_loop(full_end, upper_bound, size % tile_size, inits)
        return create_loop(full_end, upper_bound, unit_size, inits, is_clamped=unit_size > 1)

    def _emit_panel(self, builder: KernelBuilder, tile: _Tile, _: Sequence[Value]) -> Sequence[Value]:
        kernel, packed_input = self.kernel, self.tiling.packed_input
        if packed_input is None:
            return self._emit_tile(builder, kernel, tile)
        source = kernel.root.accesses[packed_input]
        panel = self._pack(builder, source, tile)
        inputs = tuple([panel if operand is source else operand for operand in kernel.root.inputs])
        packed_kernel = replace(kernel, root=replace(kernel.root, inputs=inputs))
        inner_loops = [loop for loop in kernel.parallel_loops if source.strides[loop] == 0]
        self._create_loops(
            builder,
            inner_loops,
            tile,
            (),
            lambda builder, tile, _: self._emit_tile(builder, packed_kernel, tile),
        )
        builder.rewriter.insert(memref.DeallocOp(panel.buffer))
        return ()

    def _pack(self, builder: KernelBuilder, source: Access, tile: _Tile) -> Access:
        """Copy what `tile` reads of `source` to a new buffer, and return the access that replaces it."""
        kernel, vector_loop, width = self.kernel, self.tiling.vector_loop, self.tiling.width
        assert vector_loop is not None
        extent = tile.extents[vector_loop]
        row_size = math.ceil(extent / width) * width if isinstance(extent, int) else width
        loops = [loop for loop in kernel.reduction_loops if source.strides[loop] != 0]
        sizes = [kernel.sizes[loop] for loop in loops]
        strides = compute_row_major_strides(builder, [*sizes, row_size])
        buffer = builder.rewriter.value(
            memref.AllocOp.build([compute_product(builder, [*sizes, row_size])], source.element_type)
        )
        panel_strides = dict(zip([*loops, vector_loop], strides))
        # A transposing copy reads few rows at a time, each from start to end.
        is_transposed = source.strides[vector_loop] not in range(MAX_SHUFFLED_STRIDE + 1)
        loops.insert(0 if is_transposed else len(loops), vector_loop)
        start_offset = compute_linear_offset(builder, source.offset, tile.origin, source.strides)
        copy_kernel = Kernel(
            sizes=tuple([extent if loop == vector_loop else kernel.sizes[loop] for loop in loops]),
            parallel_count=len(loops),
            outputs=(Access(buffer, 0, tuple([panel_strides[loop] for loop in loops])),),
            root=Stage(
                None, (Access(source.buffer, start_offset, tuple([source.strides[loop] for loop in loops])),)
            ),
        )
        emit_kernel(builder, collapse_loops(copy_kernel), self.machine)
        offset = builder.create_sub(0, tile.origin[vector_loop])
        return Access(
            buffer, offset, tuple([panel_strides.get(loop, 0) for loop in range(len(kernel.sizes))])
        )

    def _get_points(self, tile: _Tile, *, has_lanes: bool = True) -> list[list[Point]]:
        """Return the points of `tile` by row: one for each vector, or one scalar without `has_lanes`."""
        tiling, width = self.tiling, self.tiling.width
        vector_loop = tiling.vector_loop if has_lanes else None
        row_count = 1 if tiling.row_loop is None else tile.extents[tiling.row_loop]
        assert isinstance(row_count, int)
        extent = 1 if vector_loop is None else tile.extents[vector_loop]
        lane_counts: Sequence[IntOrValue] = (
            [min(width, extent - lane) for lane in range(0, extent, width)]
            if isinstance(extent, int)
            else [extent]
        )
        is_square = not self.kernel.reduction_loops and row_count == extent == width
        points = []
        for row_index, (vector_index, lane_count) in product(range(row_count), enumerate(lane_counts)):
            offsets = {tiling.row_loop: row_index, vector_loop: vector_index * width}
            points.append(
                Point(
                    tile.origin,
                    tuple([offsets.get(loop, 0) for loop in range(len(tile.origin))]),
                    None if vector_loop is None else Lanes(vector_loop, width, lane_count),
                    tiling.row_loop if is_square else None,
                )
            )
        return [list(row_points) for row_points in batched(points, len(lane_counts), strict=True)]

    def _emit_tile(self, builder: KernelBuilder, kernel: Kernel, tile: _Tile) -> Sequence[Value]:
        reduces_lanes = self.tiling.vector_loop in kernel.reduction_loops
        points = [
            point
            for row_points in self._get_points(tile, has_lanes=not reduces_lanes)
            for point in row_points
        ]
        values = [self._create_initial_values(builder, point) for point in points]
        if reduces_lanes:
            values = self._reduce_across_lanes(builder, tile, values)
        elif kernel.reduction_loops:
            values = self._reduce_in_order(builder, kernel, tile, points, values)
        else:
            values = [
                evaluate_stage(builder, kernel, kernel.root, *point_and_values)
                for point_and_values in zip(points, values)
            ]
        epilogue = kernel.epilogue
        if epilogue and 4 * count_body_ops(epilogue.body) * len(points) <= MAX_TILE_OPS:
            values = [
                evaluate_stage(builder, kernel, epilogue, *point_and_values)
                for point_and_values in zip(points, values)
            ]
            epilogue = None
        for output, output_values in zip(kernel.outputs, zip(*values)):
            if kernel.is_nontemporal and writes_whole_lines(kernel, self.tiling):
                for value, point in zip(output_values, points):
                    store_nontemporal(builder, value, output, point)
            else:
                store_tile(builder, output_values, output, points, self.tiling.row_loop)
            builder.invalidate_loads(output.buffer)
        for access, point in product(kernel.prefetches, points):
            prefetch(builder, access, point)
        if epilogue:
            emit_kernel(builder, restrict_kernel(builder, kernel, epilogue, *tile), self.machine)
        return ()

    def _create_initial_values(self, builder: KernelBuilder, point: Point) -> list[Value]:
        kernel = self.kernel
        is_read = (
            kernel.init.reads_outputs if kernel.init else kernel.root.reads_outputs or kernel.reduction_loops
        )
        values = [load(builder, output, point) for output in kernel.outputs if is_read]
        return evaluate_stage(builder, kernel, kernel.init, point, values) if kernel.init else values

    def _reduce_in_order(
        self,
        builder: KernelBuilder,
        kernel: Kernel,
        tile: _Tile,
        points: Sequence[Point],
        initial_values: Sequence[Sequence[Value]],
    ) -> list[list[Value]]:
        """Run the reduction loops of `tile` with one accumulator per output element, and return those."""
        output_count = len(kernel.outputs)

        def flatten(builder: KernelBuilder, values: Sequence[Sequence[Value]]) -> list[Value]:
            is_scalar = self.tiling.vector_loop is None
            return [
                initial_value if is_scalar else builder.broadcast(initial_value, self.tiling.width)
                for row_values in values
                for initial_value in row_values
            ]

        def build_step(builder: KernelBuilder, tile: _Tile, accumulators: Sequence[Value]) -> Sequence[Value]:
            return flatten(
                builder,
                [
                    evaluate_stage(builder, kernel, kernel.root, point._replace(origin=tile.origin), values)
                    for point, values in zip(points, batched(accumulators, output_count, strict=True))
                ],
            )

        inits = flatten(builder, initial_values)
        results = self._create_loops(builder, kernel.reduction_loops, tile, inits, build_step)
        return [list(values) for values in batched(results, output_count, strict=True)]

    def _reduce_across_lanes(
        self, builder: KernelBuilder, tile: _Tile, initial_values: Sequence[Sequence[Value]]
    ) -> list[list[Value]]:
        """Run `tile`'s reduction loops with one accumulator per lane; return each row's merged values."""
        kernel, width, vector_count = self.kernel, self.tiling.width, self.tiling.vector_count
        output_count = len(kernel.outputs)
        encodings = [
            select_accumulator(combiner, VectorType([width], output.element_type))
            for combiner, output in zip(kernel.combiners, kernel.outputs)
        ]

        def update(builder: KernelBuilder, point: Point, accumulators: Sequence[Value]) -> list[Value]:
            assert point.lanes is not None
            arguments = [
                encoding.get_body_argument(builder, accumulator)
                for encoding, accumulator in zip(encodings, accumulators)
            ]
            yielded_values = evaluate_stage(builder, kernel, kernel.root, point, arguments)
            return [
                point.lanes.select_active(
                    builder, encoding.create_update(builder, value, accumulator), accumulator
                )
                for encoding, value, accumulator in zip(encodings, yielded_values, accumulators)
            ]

        def build_step(builder: KernelBuilder, tile: _Tile, accumulators: Sequence[Value]) -> Sequence[Value]:
            results = list(accumulators)
            for row_index, row_points in enumerate(self._get_points(tile)):
                for vector_index, point in enumerate(row_points):
                    start_index = (row_index * vector_count + vector_index) * output_count
                    indices = slice(start_index, start_index + output_count)
                    results[indices] = update(builder, point, accumulators[indices])
            return results

        identities = [encoding.encode(builder, encoding.create_identity(builder)) for encoding in encodings]
        # The vector loop is innermost, since it has the smallest strides.
        loops = sorted(kernel.reduction_loops, key=lambda loop: loop == self.tiling.vector_loop)
        inits = identities * (len(initial_values) * vector_count)
        results = self._create_loops(builder, loops, tile, inits, build_step)
        return [
            [
                encoding.merge_lanes(builder, row_results[output_index::output_count], value)
                for output_index, (encoding, value) in enumerate(zip(encodings, values))
            ]
            for values, row_results in zip(
                initial_values, batched(results, vector_count * output_count, strict=True)
            )
        ]
