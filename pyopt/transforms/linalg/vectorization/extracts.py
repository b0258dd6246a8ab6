"""Vectorizes a `tensor.extract` in the body of a structured op, as a transfer if possible, else as a gather.

tensor.extract %t[%k, linalg.index 0]    ->    vector.transfer_read %t[%k, 0]
tensor.extract %t[%element]              ->    vector.gather %t[0] [%elements]
"""

from collections.abc import Callable

from pyopt.dialects import arith, linalg, tensor, vector
from pyopt.dialects.vector.common import UNIT_DIM, Dim, get_vector_dims, make_vector_type
from pyopt.ir import TransformError, Value, VectorType, i1
from pyopt.transforms.affine.builders import get_or_create_index_value
from pyopt.transforms.linalg.vectorization.state import VectorizationState
from pyopt.transforms.linalg.vectorization.transfer_utils import (
    check_vector_element_type,
    create_zero_indices,
)
from pyopt.transforms.vector.reductions import collapse_vector_dims
from pyopt.transforms.vector.transfer_utils import get_permutation_map

VectorValueLookup = Callable[[Value, list[Dim] | None], Value]
"""Returns the vectorized form of a body value, broadcast to the dimensions if they are given."""


def check_extract(op: tensor.ExtractOp, state: VectorizationState) -> None:
    check_vector_element_type(op.result.type)
    if len(op.indices) != 1 and not state.options.nd_extract:
        raise TransformError(
            f"expected 'vectorize_nd_extract' for a 'tensor.extract' with {len(op.indices)} indices"
        )


def _compute_lane_strides(state: VectorizationState, loop: int | None) -> dict[Value, int | None]:
    """Return the stride between lanes of each body value (`None` if unknown), if only `loop` is non-unit."""
    strides: dict[Value, int | None] = dict.fromkeys(state.op.body.entry.arguments)
    for op in state.op.body.entry.body_ops:
        operand_strides = [strides.get(value, 0) for value in op.operands]
        known_strides = [stride for stride in operand_strides if stride is not None]
        stride: int | None = 0 if operand_strides == [0] * len(operand_strides) else None
        if isinstance(op, linalg.IndexOp):
            stride = int(op.dim == loop)
        elif isinstance(op, arith.AddIOp | arith.SubIOp) and len(known_strides) == 2:
            stride = (
                sum(known_strides) if isinstance(op, arith.AddIOp) else known_strides[0] - known_strides[1]
            )
        strides.update(dict.fromkeys(op.results, stride))
    return strides


def vectorize_extract(
    op: tensor.ExtractOp, state: VectorizationState, get_vector_value: VectorValueLookup
) -> Value:
    """Create the vector code for `op`, and return the vector of extracted elements."""
    non_unit_loops = [loop for loop in state.loops if state.dims[loop] != UNIT_DIM]
    if op.indices and len(non_unit_loops) > 1:
        return _create_gather(op, state, get_vector_value)
    value_strides = _compute_lane_strides(state, non_unit_loops[0] if non_unit_loops else None)
    strides = [value_strides.get(value, 0) for value in op.indices]
    is_contiguous = strides[-1:] == [1]
    if any(stride != 0 for stride in strides[: len(strides) - is_contiguous]):
        return _create_gather(op, state, get_vector_value)
    # Without a mask, the element would be read even if the loops do not run.
    if op.indices and not is_contiguous and None in state.shape:
        return _create_gather(op, state, get_vector_value)
    builder, rank = state.builder, len(op.indices)
    axes: list[int | None] = [None] * len(state.loops)
    if is_contiguous:
        for distance in range(min(rank, non_unit_loops[0] + 1)):
            axes[non_unit_loops[0] - distance] = rank - 1 - distance
        if any(size is None and axis is None for size, axis in zip(state.shape, axes)):
            return _create_gather(op, state, get_vector_value)

    def extract_first_lane(value: Value) -> Value:
        if not isinstance(value.type, VectorType):
            return value
        return builder.extract(builder.reshape(value, [collapse_vector_dims(get_vector_dims(value.type))]), 0)

    indices = [extract_first_lane(get_vector_value(value, None)) for value in op.indices]
    vector_type, padding = make_vector_type(state.dims, op.result.type), builder.create_poison(op.result.type)
    in_bounds = [True] * len(axes)
    read_op = vector.TransferReadOp.build(
        vector_type,
        op.tensor,
        indices,
        padding,
        permutation_map=get_permutation_map(rank, axes),
        in_bounds=in_bounds,
    )
    (value,) = builder.insert_masked(
        state.get_or_create_mask([loop for loop in state.loops if axes[loop] is not None]), read_op
    )
    return value if state.loops else builder.extract(value)


def _create_gather(
    op: tensor.ExtractOp, state: VectorizationState, get_vector_value: VectorValueLookup
) -> Value:
    builder, dims = state.builder, state.dims
    if not dims:
        return builder.value(
            tensor.ExtractOp(op.tensor, [get_vector_value(value, None) for value in op.indices])
        )
    vector_type = make_vector_type(dims, op.result.type)
    all_true_mask, pass_thru = (
        builder.create_constant(1, make_vector_type(dims, i1)),
        builder.create_constant(0, vector_type),
    )
    base_indices, offsets = create_zero_indices(builder, op.tensor), get_vector_value(op.indices[0], dims)
    for dim, index_value in enumerate(op.indices[1:], 1):
        size = builder.value(tensor.DimOp(op.tensor, get_or_create_index_value(builder.rewriter, dim)))
        offsets = builder.combine("mul", offsets, builder.broadcast(size, dims))
        offsets = builder.combine("add", get_vector_value(index_value, dims), offsets)
    gather_op = vector.GatherOp(
        op.tensor, base_indices, offsets, all_true_mask, pass_thru, result=vector_type
    )
    return builder.insert_masked(state.get_or_create_mask(state.loops), gather_op)[0]
