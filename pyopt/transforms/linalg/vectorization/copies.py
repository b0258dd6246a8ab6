"""Vectorizes the ops that only move elements: packs, unpacks, pads, insertions and copies."""

from collections.abc import Sequence

from pyopt.dialects import linalg, memref, tensor, vector
from pyopt.dialects.indexing_utils import invert_permutation
from pyopt.dialects.vector.common import Dim
from pyopt.interfaces.shapes import ValueDim
from pyopt.interfaces.vectorization import VectorizationInterface, VectorizeOptions
from pyopt.ir import (
    MemRefType,
    Op,
    ScalarAttr,
    TensorType,
    TransformError,
    Value,
    VectorType,
    fold_to_int_or_value,
    get_element_type_or_self,
    get_shape,
)
from pyopt.ir.types import has_signedness
from pyopt.rewrite import Rewriter
from pyopt.transforms.affine.builders import get_or_create_index_values
from pyopt.transforms.linalg.vectorization.transfer_utils import (
    check_vector_element_type,
    create_full_read,
    create_full_write,
    matches_vector_dims,
    resolve_vector_dims,
)
from pyopt.transforms.tensor.splats import get_splat_value, has_negative_padding, materialize_padding_value
from pyopt.transforms.utils.shapes import create_folded_dim, reify_result_shape
from pyopt.transforms.vector.builder import VectorBuilder
from pyopt.transforms.vector.reductions import collapse_vector_dims
from pyopt.transforms.vector.transfer_utils import get_permutation_map


class CopyLikeModel[OpT: Op](VectorizationInterface[OpT]):
    """The base model of ops that become one `vector.transfer_read` and one `vector.transfer_write`."""

    is_tensor_copy = True

    def create_vector_ops(
        self, op: OpT, builder: VectorBuilder, requested_dims: Sequence[Dim], /
    ) -> list[Value]:
        """Create the vector code for `op`, and return the replacements of its results."""
        raise NotImplementedError

    def get_vectorized_value(self) -> Value:
        """Return the operand or result to whose dimensions the vector sizes refer."""
        return self.op.operands[0]

    def vectorize(self, rewriter: Rewriter, options: VectorizeOptions) -> list[Value]:
        check_vector_element_type(get_element_type_or_self(self.op.operands[0].type))
        return self.create_vector_ops(self.op, VectorBuilder(rewriter), options.dims)

    def get_bounded_sizes(self, options: VectorizeOptions) -> list[list[ValueDim]]:
        return [[ValueDim(self.get_vectorized_value(), dim)] for dim in range(len(options.dims))]


def _get_relayout_dims(
    op: linalg.RelayoutOp, requested_dims: Sequence[Dim]
) -> tuple[list[Dim], list[Dim], list[int]]:
    """Return the packed and unpacked vector dims, and the permutation that puts each tile after its outer
    dim.
    """
    packed_dims, rank = resolve_vector_dims(op.packed_type.shape, requested_dims), op.unpacked_type.rank
    if not matches_vector_dims(tuple(op.constant_tiles), packed_dims[rank:]):
        raise TransformError(
            f"expected constant inner tiles that equal their vector sizes, but got {list(op.constant_tiles)}"
            f" and {[size for size, _ in packed_dims[rank:]]}"
        )
    if sum([is_scalable for _, is_scalable in packed_dims]) > 1:
        raise TransformError(
            "expected at most one scalable vector size"
            f", but got {sum(is_scalable for _, is_scalable in packed_dims)}"
        )
    dim_groups = op.packed_dim_groups
    unpacked_dims = [
        collapse_vector_dims([packed_dims[packed_dim] for packed_dim in dim_group])
        for dim_group in dim_groups
    ]
    return packed_dims, unpacked_dims, [packed_dim for dim_group in dim_groups for packed_dim in dim_group]


def vectorize_pack(op: linalg.PackOp, builder: VectorBuilder, requested_dims: Sequence[Dim]) -> list[Value]:
    """Vectorize `op` by reading its source padded to full tiles.

    pack %t    ->    transfer_write (transpose (shape_cast (transfer_read %t)))
    """
    packed_dims, unpacked_dims, permutation = _get_relayout_dims(op, requested_dims)
    value = create_full_read(builder, op.source, unpacked_dims, op.padding_value, mask=bool(requested_dims))
    value = builder.transpose(
        builder.reshape(value, [packed_dims[packed_dim] for packed_dim in permutation]),
        invert_permutation(permutation),
    )
    return create_full_write(builder, value, op.dest, mask=bool(requested_dims))


def vectorize_unpack(
    op: linalg.UnPackOp, builder: VectorBuilder, requested_dims: Sequence[Dim]
) -> list[Value]:
    """Vectorize `op`, writing only the elements that fit its destination.

    unpack %t    ->    transfer_write (shape_cast (transpose (transfer_read %t)))
    """
    packed_dims, unpacked_dims, permutation = _get_relayout_dims(op, requested_dims)
    value = builder.reshape(
        builder.transpose(create_full_read(builder, op.source, packed_dims), permutation), unpacked_dims
    )
    return create_full_write(builder, value, op.dest, mask=bool(requested_dims))


def vectorize_pad(op: tensor.PadOp, builder: VectorBuilder, requested_dims: Sequence[Dim]) -> list[Value]:
    """Vectorize `op` as a masked read of its source and a write to a new tensor."""
    shape = get_shape(op.result.type)
    if not requested_dims or op.padding_value is None:
        raise TransformError(
            "expected 'vector_sizes' and a uniform padding value to vectorize a pad"
            f", but got {len(requested_dims)} vector sizes"
            f" and a {'non-' if op.padding_value is None else ''}uniform padding value"
        )
    dims = resolve_vector_dims(shape, requested_dims)
    # With a size of 1, low padding leaves no room for the source, and the mask is empty.
    if has_negative_padding(op) or any(
        fold_to_int_or_value(low_padding) != 0 and size != 1 for low_padding, size in zip(op.low, shape)
    ):
        raise TransformError(
            "expected zero low padding and non-negative high padding"
            f", but got a pad from {op.source.type} to {op.result.type}"
        )
    padding, sizes = (
        materialize_padding_value(op, builder.rewriter),
        reify_result_shape(builder.rewriter, op.result),
    )
    value = create_full_read(builder, op.source, dims, padding)
    empty_tensor = builder.value(
        tensor.EmptyOp.build(sizes, padding.type, op.result.type_as(TensorType).encoding)
    )
    return create_full_write(builder, value, empty_tensor)


def _get_uniform_element(source: Value) -> Value | ScalarAttr | None:
    """Return the scalar that every element of `source` equals, or `None` if there is no known one."""
    producer = source.op
    if isinstance(producer, linalg.FillOp) and producer.value.type is get_element_type_or_self(source.type):
        return producer.value
    if not isinstance(producer, vector.TransferWriteOp) or not producer.overwrites_base:
        return None
    broadcast_op = producer.vector.op
    if isinstance(broadcast_op, vector.BroadcastOp) and not isinstance(broadcast_op.source.type, VectorType):
        return broadcast_op.source
    return get_splat_value(producer.vector)


def vectorize_insert_slice(
    op: tensor.InsertSliceOp, builder: VectorBuilder, requested_dims: Sequence[Dim]
) -> list[Value]:
    """Vectorize `op`. Without `requested_dims`, dynamic sizes come from the destination if it is uniform."""
    if not op.has_unit_strides:
        raise TransformError(
            "expected unit strides to vectorize 'tensor.insert_slice', but got the strides"
            f" {[stride if isinstance(stride, int) else 'dynamic' for stride in op.strides]}"
        )
    shape, dest_shape = get_shape(op.source.type), get_shape(op.dest.type)
    kept_dims, fill_value = op.kept_dims, _get_uniform_element(op.dest)
    element_type = get_element_type_or_self(op.source.type)
    has_constants = not has_signedness(element_type)
    if not has_constants and not isinstance(fill_value, Value):
        fill_value = None
    if not requested_dims and fill_value is not None:
        vector_shape = tuple(
            [dest_shape[dim] if size is None else size for size, dim in zip(shape, kept_dims)]
        )
    else:
        vector_shape = shape
    dims = resolve_vector_dims(vector_shape, requested_dims)
    if isinstance(fill_value, Value):
        padding = fill_value
    elif has_constants:
        padding = builder.create_constant(fill_value or 0, element_type)
    else:
        padding = builder.create_poison(element_type)
    value = create_full_read(builder, op.source, dims, padding, mask=bool(requested_dims))
    indices, exact_size_flags = (
        get_or_create_index_values(builder.rewriter, op.offsets),
        [(size, False) == dim for size, dim in zip(shape, dims)],
    )
    zero_offset_flags = [fold_to_int_or_value(op.offsets[dim]) == 0 for dim in kept_dims]
    mask = None
    if requested_dims and not all(exact_size_flags):
        # Lanes past the source may only go where they change nothing.
        is_uniform_or_empty = fill_value is not None or isinstance(op.dest.op, tensor.EmptyOp)
        bounds = [
            create_folded_dim(builder.rewriter, op.dest, dim)
            if is_exact_size or (is_zero_offset and is_uniform_or_empty)
            else create_folded_dim(builder.rewriter, op.source, source_dim)
            for source_dim, (dim, is_exact_size, is_zero_offset) in enumerate(
                zip(kept_dims, exact_size_flags, zero_offset_flags)
            )
        ]
        mask = builder.create_mask(bounds, dims)
    in_bounds = [
        mask is not None or is_exact_size or is_zero_offset
        for is_exact_size, is_zero_offset in zip(exact_size_flags, zero_offset_flags)
    ]
    permutation_map = get_permutation_map(len(dest_shape), kept_dims)
    return builder.insert_masked(
        mask,
        vector.TransferWriteOp.build(
            value, op.dest, indices, permutation_map=permutation_map, in_bounds=in_bounds
        ),
    )


def vectorize_copy(op: memref.CopyOp, builder: VectorBuilder, requested_dims: Sequence[Dim]) -> list[Value]:
    """Vectorize `op` as a read of its source and a write to its target."""
    if not isinstance(op.source.type, MemRefType) or not isinstance(op.target.type, MemRefType):
        raise TransformError(f"expected ranked memrefs, but got {op.source.type} and {op.target.type}")
    dims = resolve_vector_dims(op.source.type.shape, requested_dims)
    resolve_vector_dims(op.target.type.shape, requested_dims)
    value = create_full_read(builder, op.source, dims)
    return create_full_write(
        builder, value if dims else builder.broadcast(builder.extract(value), []), op.target
    )
