"""Vectorizes convolutions and poolings with one window dimension.

conv_1d(%in : 6, %w : 3) outs(%out : 4)    ->    %out + %in[0:4] * %w[0] + %in[1:5] * %w[1] + %in[2:6] * %w[2]

The operands are read in full, and transposed so that the batch is first and the channels are last. Each
window offset then accumulates a slice of the input, times a slice of the filter, into the output.
"""

from typing import NamedTuple

from pyopt.dialects import linalg, vector
from pyopt.dialects.indexing_utils import get_indexing_loops, invert_permutation, match_window_expr
from pyopt.dialects.vector.common import Dim, get_vector_dims, get_vector_type, make_vector_type
from pyopt.ir import AffineDim, TransformError, Value, get_element_type_or_self
from pyopt.transforms.linalg.vectorization.contractions import match_accumulation
from pyopt.transforms.linalg.vectorization.state import VectorizationState
from pyopt.transforms.linalg.vectorization.transfer_utils import create_zero_indices
from pyopt.transforms.utils.shapes import get_mixed_sizes
from pyopt.transforms.vector.builder import check_unrolling
from pyopt.transforms.vector.contractions import Loops
from pyopt.transforms.vector.reduction_to_contract import build_contraction

# For the input, the filter and the output, the roles of their dimensions after the transposes:
# n batch, w width, k window, c input channel, f output channel, g channel of a depthwise convolution.
_LAYOUTS = {
    "plain": ("w", "k", "w"),
    "channels": ("nwc", "kcf", "nwf"),
    "depthwise": ("nwg", "kg", "nwg"),
    "pooling": ("nwn", "k", "nwn"),
}


class _Window(NamedTuple):
    """The input is indexed by `width * stride + window * dilation`."""

    width: int
    window: int
    stride: int
    dilation: int


def has_window(op: linalg.StructuredOp) -> bool:
    results = op.indexing_maps[0].results if len(op.inputs) == 2 and op.reduction_loops else ()
    return any(len(expr.get_used_dims()) > 1 for expr in results)


def _match_window(op: linalg.StructuredOp) -> _Window:
    input_map, *other_maps = op.indexing_maps
    window_exprs = [expr for expr in input_map.results if not isinstance(expr, AffineDim)]
    loops = sorted(window_exprs[0].get_used_dims(), key=lambda loop: loop in op.reduction_loops)
    if (
        len(window_exprs) == 1
        and len(loops) == 2
        and all(indexing_map.is_projected_permutation for indexing_map in other_maps)
        and (steps := match_window_expr(window_exprs[0], loops, op.loop_count))
    ):
        return _Window(loops[0], loops[1], *steps)
    raise TransformError(
        f"expected one window dimension, but got the input map {input_map}: decompose the convolution first"
    )


class _ConvolutionVectorizer:
    """Unrolls a 1-D convolution or pooling along its window."""

    def __init__(self, state: VectorizationState) -> None:
        self.state, self.builder, self.op = state, state.builder, state.op
        self.body = match_accumulation(self.op)
        self.window = window = _match_window(self.op)
        input_map, *other_maps = self.op.indexing_maps
        self.loops = [
            [window.width if loop is None else loop for loop in input_map.dim_positions],
            *map(get_indexing_loops, other_maps),
        ]
        self.layout = self._match_layout()
        self.permutations = [
            self._get_permutation(loops, roles) for loops, roles in zip(self.loops, _LAYOUTS[self.layout])
        ]
        self.dims = [dim if size is None else (size, False) for size, dim in zip(state.shape, state.dims)]
        dynamic_loops = [loop for loop, size in enumerate(state.shape) if size is None]
        if dynamic_loops and (dynamic_loops != self.loops[0][-1:] or self._get_role(dynamic_loops[0]) != "g"):
            raise TransformError(
                "expected only the trailing channels of a depthwise convolution to be dynamic,"
                f" but got the dynamic loops {dynamic_loops}"
            )
        if dynamic_loops and state.options.flatten_depthwise:
            raise TransformError(
                "expected a static channel size to flatten, but got a dynamic one"
                f" in the loops {dynamic_loops}"
            )
        self.is_masked = bool(dynamic_loops)

    def _get_role(self, loop: int) -> str:
        """Return the letter of `loop` in `_LAYOUTS`, or "?" if it has none."""
        operand_letters = "".join([name for name, loops in zip("ifo", self.loops) if loop in loops])
        if loop in self.window[:2]:
            return {(self.window.width, "io"): "w", (self.window.window, "f"): "k"}.get(
                (loop, operand_letters), "?"
            )
        return {"io": "n", "if": "c", "fo": "f", "ifo": "g"}.get(operand_letters, "?")

    def _match_layout(self) -> str:
        roles = [sorted(map(self._get_role, loops)) for loops in self.loops]
        for name, layout in _LAYOUTS.items():
            if roles == list(map(sorted, layout)) and (name == "pooling") == (len(self.body.casts) == 1):
                if len(set(self.loops[0])) == len(self.loops[0]):
                    return name
        raise TransformError(
            "expected the indexing maps of a 1-D convolution or pooling"
            f", but got operands that use the loops {self.loops}"
        )

    def _get_permutation(self, loops: Loops, roles: str) -> list[int]:
        remaining_loops, permutation = sorted(loops), []
        for role in roles:
            loop = next(loop for loop in remaining_loops if self._get_role(loop) == role)
            remaining_loops.remove(loop)
            permutation.append(loops.index(loop))
        return permutation

    def _create_mask(self, base: Value, dims: list[Dim]) -> Value | None:
        return (
            self.builder.create_mask(get_mixed_sizes(self.builder.rewriter, base), dims)
            if self.is_masked
            else None
        )

    def _read_operand(self, operand_index: int, dims: list[Dim]) -> Value:
        base, builder = self.op.operands[operand_index], self.builder
        indices, element_type = create_zero_indices(builder, base), get_element_type_or_self(base.type)
        padding, in_bounds = builder.create_constant(0, element_type), [True] * len(dims)
        operand_vectors = vector.TransferReadOp.build(
            make_vector_type(dims, element_type), base, indices, padding, in_bounds=in_bounds
        )
        return builder.insert_masked(self._create_mask(base, dims), operand_vectors)[0]

    def _extract_width_slice(self, source: Value, start: int, count: int) -> Value:
        shape, dim = list(get_vector_type(source).shape), int(self.layout != "plain")
        shape[dim] = count
        return self.builder.extract_slice(source, self._get_offsets(start), shape)

    def _get_offsets(self, start: int) -> list[int]:
        return [start] if self.layout == "plain" else [0, start, 0]

    def vectorize(self) -> list[Value]:
        builder, (width_loop, window_loop, stride, dilation) = self.builder, self.window
        width, window_size = self.dims[width_loop][0], self.dims[window_loop][0]
        step = width if stride == 1 else 1
        width_offsets = range(0, width, step)
        check_unrolling(self.op, [window_size, len(width_offsets)])
        self.state.create_loop_sizes()
        dims = [[self.dims[loop] for loop in loops] for loops in self.loops]
        dims[0][self.loops[0].index(width_loop)] = (
            (width - 1) * stride + (window_size - 1) * dilation + 1,
            False,
        )
        operand_indices = (0, 2) if self.layout == "pooling" else (0, 1, 2)
        operand_vectors = [
            self._read_operand(operand_index, dims[operand_index]) for operand_index in operand_indices
        ]
        source, *filters, output = [
            builder.transpose(value, self.permutations[operand_index])
            for value, operand_index in zip(operand_vectors, operand_indices)
        ]
        slices = [
            [
                self._extract_width_slice(source, width_offset * stride + k * dilation, step)
                for width_offset in width_offsets
            ]
            for k in range(window_size)
        ]
        weights = [
            [builder.extract(filter_vector, k) for filter_vector in filters] for k in range(window_size)
        ]
        accumulators = [
            self._extract_width_slice(output, width_offset, step) for width_offset in width_offsets
        ]
        for input_slices, weight in zip(slices, weights):
            accumulators = [
                self._accumulate(input_slice, acc, *weight)
                for input_slice, acc in zip(input_slices, accumulators)
            ]
        for width_offset, acc in zip(width_offsets, accumulators):
            output = builder.insert_slice(acc, output, self._get_offsets(width_offset))
        output, base = builder.transpose(output, invert_permutation(self.permutations[2])), self.op.inits[0]
        write_op = vector.TransferWriteOp.build(
            output, base, create_zero_indices(builder, base), in_bounds=[True] * len(dims[2])
        )
        return builder.insert_masked(self._create_mask(base, dims[2]), write_op)

    def _accumulate(self, input_slice: Value, acc: Value, weight: Value | None = None) -> Value:
        builder, body = self.builder, self.body
        if weight is None:
            return builder.combine(body.kind, body.apply_cast(builder, 0, input_slice), acc)
        if self.layout == "depthwise":
            return self._accumulate_depthwise(input_slice, acc, weight)
        operands = body.apply_cast(builder, 0, input_slice), body.apply_cast(builder, 1, weight), acc
        if self.layout == "plain":
            return builder.value(vector.OuterProductOp(*operands, kind=body.kind, result=acc.type))
        return builder.value(build_contraction(operands, [[0, 1, 3], [3, 2], [0, 1, 2]], 4, body.kind))

    def _accumulate_depthwise(self, input_slice: Value, acc: Value, weight: Value) -> Value:
        builder, body, is_flat = self.builder, self.body, self.state.options.flatten_depthwise
        dims = result_dims = get_vector_dims(acc.type)
        _, width, channel_count = get_vector_type(acc).shape
        if is_flat:
            dims = [result_dims[0], (width * channel_count, False)]
            input_slice, acc = builder.reshape(input_slice, dims), builder.reshape(acc, dims)
        input_slice = body.apply_cast(builder, 0, input_slice)
        if is_flat:
            weight = builder.shuffle(weight, weight, [*range(channel_count)] * width)
        weight = body.apply_cast(builder, 1, builder.broadcast(weight, dims))
        acc = builder.multiply_accumulate(body.kind, input_slice, weight, acc)
        return builder.reshape(acc, result_dims) if is_flat else acc


def vectorize_convolution(state: VectorizationState) -> list[Value]:
    """Create the vector code for the convolution `state.op`, and return the replacements of its results."""
    return _ConvolutionVectorizer(state).vectorize()
