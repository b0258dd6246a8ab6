"""The partitionable loops and the workload of an op, and the tiling models of the slice ops."""

from collections.abc import Sequence
from typing import Any

from pyopt.dialects import linalg, tensor
from pyopt.dialects.flow import AXES
from pyopt.dialects.shaped import get_dynamic_sizes
from pyopt.dialects.slicing import Slice
from pyopt.interfaces.tiling import (
    IterationTile,
    TilingInterface,
    TilingResult,
)
from pyopt.ir import IntOrValue, Op, Value, get_shape
from pyopt.rewrite import Rewriter
from pyopt.transforms.scf.tile_using_interface.utils import create_slice, get_tiling_model
from pyopt.transforms.tensor.slices import compose_slices
from pyopt.transforms.utils.shapes import get_mixed_sizes


class _ExtractSliceTilingModel(TilingInterface[tensor.ExtractSliceOp]):
    @property
    def loop_count(self) -> int:
        return len(get_shape(self.op.slice_value.type))

    def get_iteration_domain(self, rewriter: Rewriter) -> list[IntOrValue]:
        return self.op.reduced_sizes

    def get_destinations(self, rewriter: Rewriter) -> list[Value]:
        return [
            rewriter.value(
                tensor.EmptyOp(get_dynamic_sizes(self.op.reduced_sizes), result=self.op.result.type)
            )
        ]

    def get_tiled_implementation(
        self, rewriter: Rewriter, tile: IterationTile, destinations: Sequence[Value]
    ) -> TilingResult:
        slice_parameters = compose_slices(rewriter, self.op, Slice.from_lists(tile.offsets, tile.sizes))
        slice_op = create_slice(rewriter, self.op.source, slice_parameters, self.op.dropped_dims)
        return TilingResult(slice_op, slice_op.results, [slice_op])


class _InsertSliceTilingModel(TilingInterface[tensor.InsertSliceOp]):
    @property
    def loop_count(self) -> int:
        return len(get_shape(self.op.slice_value.type))

    def get_iteration_domain(self, rewriter: Rewriter) -> list[IntOrValue]:
        return get_mixed_sizes(rewriter, self.op.source)

    def get_tiled_implementation(
        self, rewriter: Rewriter, tile: IterationTile, destinations: Sequence[Value]
    ) -> TilingResult:
        slice_op = create_slice(rewriter, self.op.source, Slice.from_lists(tile.offsets, tile.sizes))
        return TilingResult(slice_op, slice_op.results, [slice_op])

    def get_result_tile_position(
        self, rewriter: Rewriter, result_index: int, tile: IterationTile, destination: Value
    ) -> Slice:
        return compose_slices(rewriter, self.op, Slice.from_lists(tile.offsets, tile.sizes))

    def covers_result(self, result_index: int) -> bool:
        return False

    def get_result_loops(self, result_index: int) -> None:
        return None


def is_linalg_tensor_op(op: Op | None) -> bool:
    """Return whether `op` is a linalg compute op with tensor results."""
    return isinstance(op, linalg.StructuredOp | linalg.SoftmaxOp | linalg.RelayoutOp) and bool(op.results)


def is_compute_op(op: Op) -> bool:
    """Return whether `op` can be the tiled root of a dispatch."""
    return is_linalg_tensor_op(op) or isinstance(op, tensor.ExtractSliceOp | tensor.InsertSliceOp)


def get_dispatch_tiling_model(op: Op) -> TilingInterface[Any]:
    # The slice models are not registered, because fusion would treat every slice as a producer.
    if isinstance(op, tensor.ExtractSliceOp):
        return _ExtractSliceTilingModel(op)
    return _InsertSliceTilingModel(op) if isinstance(op, tensor.InsertSliceOp) else get_tiling_model(op)


def get_partitionable_loops(op: Op) -> list[int]:
    """Return the loops of `op` that can be distributed, innermost first: in the order x, y, z."""
    if op.name == "linalg.mmt4d":
        return [1, 0]
    model = get_dispatch_tiling_model(op)
    loops: Sequence[int] = range(model.loop_count)
    if isinstance(op, linalg.StructuredOp):
        sizes = op.static_loop_sizes()
        loops = [loop for loop in op.parallel_loops if sizes[loop] != 1]
    return [loop for loop in reversed(loops) if model.can_tile([loop], in_parallel=True)][: len(AXES)]


def get_workload(op: Op, rewriter: Rewriter) -> list[IntOrValue]:
    """Return the iteration counts of `op` along x, y and z."""
    domain = get_dispatch_tiling_model(op).get_iteration_domain(rewriter)
    extents = [domain[loop] for loop in get_partitionable_loops(op)]
    return extents + [1] * (len(AXES) - len(extents))
