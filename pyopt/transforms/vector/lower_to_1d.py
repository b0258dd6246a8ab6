"""Lowers all vector ops to the 1-D ops that LLVM supports."""

from functools import cache

from pyopt.dialects import vector
from pyopt.dialects.vector.common import get_vector_dims, get_vector_type, make_vector_type
from pyopt.dialects.vector.memory import MaskedReadOp, MaskedWriteOp
from pyopt.ir import MemRefType, Op, Value, VectorType, get_element_type_or_self
from pyopt.rewrite import PatternSet, Rewriter, pattern
from pyopt.transforms.vector.contractions import LOWER_OUTER_PRODUCTS, get_contraction_lowering_patterns
from pyopt.transforms.vector.loads import get_transfer_lowering_patterns, mask_out_of_bounds
from pyopt.transforms.vector.masks import get_mask_lowering_patterns
from pyopt.transforms.vector.reductions import get_multi_reduction_lowering_patterns, lower_scan
from pyopt.transforms.vector.scalar_accesses import MASKED_ACCESSES, add_index, scalarize_masked_access
from pyopt.transforms.vector.shape_lowering import (
    LOWER_BROADCASTS,
    LOWER_SHAPE_CASTS,
    LOWER_SLICES,
    get_transpose_lowering_patterns,
)
from pyopt.transforms.vector.transfer_loops import get_transfer_to_scf_patterns
lazy from pyopt.transforms.vector.builder import (
    Position,
    VectorBuilder,
    check_unrolling,
    get_masking_op,
    iterate_positions,
)
lazy from pyopt.transforms.vector.transfer_maps import LOWER_PERMUTATION_MAPS
lazy from pyopt.transforms.vector.transfer_utils import clone_with_fields

_Access = vector.LoadOp | vector.StoreOp | MaskedReadOp | MaskedWriteOp
_GatherOrScatter = vector.GatherOp | vector.ScatterOp


@pattern(vector.LoadOp, vector.StoreOp, *MASKED_ACCESSES)
def unroll_memory_access(op: _Access | _GatherOrScatter, rewriter: Rewriter) -> bool:
    """Unroll the n-D memory access `op` into one 1-D access per row."""
    vector_fields = {name: value for name, value in op.get_field_values().items() if _is_vector(value)}
    vector_type = (
        get_vector_type([*op.results, *vector_fields.values()][0])
        if isinstance(op.base.type, MemRefType)
        else None
    )
    if vector_type is None or vector_type.rank < 2 or any(vector_type.scalable[:-1]) or get_masking_op(op):
        return False
    if isinstance(get_element_type_or_self(op.base.type), VectorType):
        return False
    if not isinstance(op, _GatherOrScatter) and len(op.indices) < vector_type.rank:
        return False
    check_unrolling(op, vector_type.shape[:-1])
    builder = VectorBuilder(rewriter)

    def create_row_access(position: Position) -> Op:
        fields: dict[str, object] = {
            name: builder.extract(value, *position) for name, value in vector_fields.items()
        }
        if not isinstance(op, _GatherOrScatter):
            offsets = [0] * (len(op.indices) - vector_type.rank) + [*position, 0]
            fields["indices"] = [
                add_index(builder, indices, offset) for indices, offset in zip(op.indices, offsets)
            ]
            fields["alignment"] = None
        if op.results:
            fields["result"] = make_vector_type(get_vector_dims(vector_type)[-1:], vector_type.element_type)
        return rewriter.insert(clone_with_fields(op, **fields))

    if op.results:
        return builder.replace(
            op,
            builder.insert_subvectors(
                builder.create_poison(vector_type),
                vector_type.rank - 1,
                lambda indices: create_row_access(indices).results[0],
            ),
        )
    for position in iterate_positions(vector_type.shape[:-1]):
        create_row_access(position)
    return builder.replace(op)


def _is_vector(field: object) -> bool:
    return isinstance(field, Value) and isinstance(field.type, VectorType)


@pattern(vector.ExtractOp, vector.InsertOp)
def lower_dynamic_position(op: vector.ExtractOp | vector.InsertOp, rewriter: Rewriter) -> bool:
    """Lower a dynamic outer position of `op` to a select among all rows, since LLVM needs a constant."""
    aggregate = op.source if isinstance(op, vector.ExtractOp) else op.dest
    builder, position, shape = VectorBuilder(rewriter), op.position, get_vector_type(aggregate).shape
    dim = next(
        (dim for dim, coordinate in enumerate(position[: len(shape) - 1]) if isinstance(coordinate, Value)),
        None,
    )
    if dim is None or get_vector_type(aggregate).scalable[dim]:
        return False
    check_unrolling(op, shape[: len(position)])
    result = None
    for coordinate in range(shape[dim]):
        candidate = builder.value(
            clone_with_fields(op, position=[*position[:dim], coordinate, *position[dim + 1 :]])
        )
        result = (
            candidate
            if result is None
            else builder.select(builder.compare("eq", position[dim], coordinate), candidate, result)
        )
    return result is not None and builder.replace(op, result)


@cache
def get_1d_lowering_patterns(
    contraction_strategy: str = "outerproduct",
    transpose_strategy: str = "eltwise",
    use_32bit_mask_indices: bool = False,
) -> PatternSet:
    """Return the patterns that lower all vector ops to 1-D ones, with the two given strategies.

    With `use_32bit_mask_indices`, a mask compares its lane indices as `i32`.
    Out-of-bounds and non-contiguous transfers are lowered to `scf` and `affine` ops.
    """
    return (
        get_mask_lowering_patterns(use_32bit_mask_indices)
        + get_contraction_lowering_patterns(contraction_strategy)
        + LOWER_OUTER_PRODUCTS
        + get_multi_reduction_lowering_patterns()
        + get_transpose_lowering_patterns(transpose_strategy)
        + LOWER_SHAPE_CASTS
        + LOWER_BROADCASTS
        + LOWER_SLICES
        + LOWER_PERMUTATION_MAPS
        + get_transfer_lowering_patterns()
        + get_transfer_to_scf_patterns(unroll=True)
        + PatternSet(
            mask_out_of_bounds,
            lower_scan,
            unroll_memory_access,
            scalarize_masked_access,
            lower_dynamic_position,
        )
    )
