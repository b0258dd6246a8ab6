"""Lowers `vector.mask`, `vector.create_mask` and `vector.constant_mask`."""

from pyopt.dialects import arith, vector
from pyopt.dialects.vector.common import get_vector_dims, get_vector_type, make_vector_type
from pyopt.ir import (
    DenseElementsAttr,
    FloatAttr,
    FloatType,
    IntegerAttr,
    Value,
    VectorType,
    get_element_type_or_self,
    i1,
    i32,
    i64,
    index,
)
from pyopt.rewrite import PatternSet, Rewriter, pattern
from pyopt.transforms.affine.builders import get_or_create_index_values
from pyopt.transforms.vector.builder import (
    Position,
    VectorBuilder,
    check_unrolling,
    get_arith_mnemonic,
    has_arith_element_type,
)
from pyopt.transforms.vector.loads import mask_out_of_bounds
lazy from pyopt.analysis.reductions import get_neutral_element
lazy from pyopt.transforms.tensor.splats import get_splat_value
lazy from pyopt.transforms.vector.transfer_utils import clone_with_fields, get_transfer_axes

MAX_FOLDED_LANES = 4096
"""Elements in a vector constant, other than a splat, that a fold or pattern makes."""


@pattern(vector.MaskOp)
def lower_masked_transfer(op: vector.MaskOp, rewriter: Rewriter) -> bool:
    """Lower `op`, `mask %m { transfer_read %a[%i] }`, to `transfer_read %a[%i], %m`; a gather likewise."""
    masked_op, builder = op.masked_op, VectorBuilder(rewriter)
    if not isinstance(masked_op, vector.TransferOp | vector.GatherOp):
        return False
    # A transfer on a base of vectors takes no mask operand.
    if isinstance(masked_op, vector.TransferOp) and isinstance(
        get_element_type_or_self(masked_op.base.type), VectorType
    ):
        return False
    results = rewriter.insert(
        clone_with_fields(masked_op, mask=builder.intersect_masks(masked_op.mask, op.mask))
    ).results
    if op.passthru is not None:
        result_mask = op.mask
        if isinstance(masked_op, vector.TransferOp):
            axes = [~dim if axis is None else axis for dim, axis in enumerate(get_transfer_axes(masked_op))]
            mask_axes = sorted([axis for axis in axes if axis >= 0])
            result_mask = result_mask if mask_axes else builder.extract(result_mask, 0)
            result_mask = builder.align_dims(
                result_mask, mask_axes, axes, get_vector_dims(masked_op.vector_type)
            )
        results = [builder.select(result_mask, results[0], op.passthru)]
    rewriter.replace(op, results)
    return True


@pattern(vector.MaskOp)
def lower_masked_reduction(op: vector.MaskOp, rewriter: Rewriter) -> bool:
    """Replace the masked-off lanes of a `vector.reduction` with the neutral element; drop the mask `op`."""
    if not isinstance(masked_op := op.masked_op, vector.ReductionOp) or not has_arith_element_type(
        masked_op.vector
    ):
        return False
    builder, element_type = VectorBuilder(rewriter), get_element_type_or_self(masked_op.vector.type)
    mnemonic = get_arith_mnemonic(masked_op.kind, element_type)
    neutral_element = (
        FloatAttr(-0.0, element_type)
        if mnemonic == "addf" and isinstance(element_type, FloatType) and element_type.format.signed
        else get_neutral_element(mnemonic, element_type, masked_op.fastmath)
    )
    lanes = builder.select(
        op.mask, masked_op.vector, builder.create_constant(neutral_element, masked_op.vector.type)
    )
    rewriter.replace_with(op, clone_with_fields(masked_op, vector=lanes))
    return True


def _lower_to_comparisons(
    op: vector.CreateMaskOp | vector.ConstantMaskOp, rewriter: Rewriter, use_32bit_indices: bool
) -> bool:
    """Lower `op` to rows of `step < bound`, which are all false past an outer bound."""
    builder, vector_type = VectorBuilder(rewriter), get_vector_type(op.result)
    if vector_type.is_scalable and (vector_type.rank > 1 or isinstance(op, vector.ConstantMaskOp)):
        return False
    check_unrolling(op, vector_type.shape[:-1])
    sizes = op.mask_dim_sizes if isinstance(op, vector.ConstantMaskOp) else op.operands
    *outer_bounds, inner_bound = get_or_create_index_values(rewriter, sizes)
    if not vector_type.rank:
        return builder.replace(op, builder.broadcast(builder.compare("slt", 0, inner_bound), []))
    dims = get_vector_dims(vector_type)[-1:]
    lane_indices = builder.value(vector.StepOp(result=make_vector_type(dims, index)))
    if use_32bit_indices:
        lane_indices = builder.value(arith.IndexCastOp(lane_indices, result=make_vector_type(dims, i32)))
        inner_bound = _saturate_to_i32(builder, inner_bound)
    row_mask = builder.compare("slt", lane_indices, builder.broadcast(inner_bound, dims))
    false_row = builder.create_constant(0, row_mask.type)

    def create_row(position: Position) -> Value:
        in_bounds = None
        for coordinate, bound in zip(position, outer_bounds):
            in_bounds = builder.intersect_masks(in_bounds, builder.compare("slt", coordinate, bound))
        return builder.select(in_bounds, row_mask, false_row)

    return builder.replace(
        op, builder.insert_subvectors(builder.create_poison(vector_type), vector_type.rank - 1, create_row)
    )


def _saturate_to_i32(builder: VectorBuilder, bound: Value) -> Value:
    """Return the `index` value `bound` as an `i32` in [0, 2^31). Truncation alone would wrap around."""
    bound = builder.rewriter.create_or_fold(arith.IndexCastOp(bound, result=i64))
    bound = builder.rewriter.create_or_fold(arith.MaxSIOp(bound, builder.create_constant(0, i64)))
    bound = builder.rewriter.create_or_fold(arith.MinSIOp(bound, builder.create_constant(2**31 - 1, i64)))
    return builder.rewriter.create_or_fold(arith.TruncIOp(bound, result=i32))


@pattern(vector.StepOp)
def fold_step_to_constant(op: vector.StepOp, rewriter: Rewriter) -> bool:
    vector_type = op.result.type_as(VectorType)
    if vector_type.is_scalable or vector_type.element_count > MAX_FOLDED_LANES:
        return False
    lanes = DenseElementsAttr.from_scalars(
        vector_type, [IntegerAttr(lane, index) for lane in range(vector_type.element_count)]
    )
    rewriter.replace(op, [rewriter.create_constant(lanes, vector_type)])
    return True


def get_mask_lowering_patterns(use_32bit_indices: bool) -> PatternSet:
    """Return the patterns that lower masks. With `use_32bit_indices`, lane indices are compared as `i32`."""

    @pattern(vector.CreateMaskOp, vector.ConstantMaskOp)
    def lower_create_mask(op: vector.CreateMaskOp | vector.ConstantMaskOp, rewriter: Rewriter) -> bool:
        return _lower_to_comparisons(op, rewriter, use_32bit_indices)

    return PatternSet(lower_masked_transfer, lower_masked_reduction, lower_create_mask)


@pattern(vector.CreateMaskOp)
def unroll_create_mask(op: vector.CreateMaskOp, rewriter: Rewriter) -> bool:
    """Build the n-D mask `op` from rank n - 1 masks, each selected by comparing with the outermost bound."""
    builder, vector_type = VectorBuilder(rewriter), get_vector_type(op.result)
    if vector_type.rank < 2 or vector_type.scalable[0]:
        return False
    check_unrolling(op, vector_type.shape[:1])
    row_mask = builder.create_mask(op.bounds[1:], get_vector_dims(vector_type)[1:])
    false_row = builder.create_constant(0, row_mask.type)
    result = builder.insert_subvectors(
        builder.create_constant(0, vector_type),
        1,
        lambda position: builder.select(
            builder.compare("sgt", op.bounds[0], position[0]), row_mask, false_row
        ),
    )
    return builder.replace(op, result)


@pattern(vector.ConstantMaskOp)
def unroll_constant_mask(op: vector.ConstantMaskOp, rewriter: Rewriter) -> bool:
    """Replace the mask `op` by a constant if 1-D, or by insertions of a mask of rank n - 1 if n-D."""
    builder, vector_type, sizes = VectorBuilder(rewriter), get_vector_type(op.result), op.mask_dim_sizes
    # The fold of `op` has replaced a 0-D mask and a scalable 1-D one, which are uniform.
    if not vector_type.rank or vector_type.scalable[0]:
        return False
    check_unrolling(op, vector_type.shape[:1])
    if vector_type.rank == 1:
        lanes = [IntegerAttr(int(lane < sizes[0]), i1) for lane in range(vector_type.shape[0])]
        return builder.replace(
            op, rewriter.create_constant(DenseElementsAttr.from_scalars(vector_type, lanes), vector_type)
        )
    row_type = make_vector_type(get_vector_dims(vector_type)[1:], i1)
    row_mask = builder.value(vector.ConstantMaskOp(mask_dim_sizes=sizes[1:], result=row_type))
    result = builder.create_constant(0, vector_type)
    for coordinate in range(sizes[0]):
        result = builder.insert(row_mask, result, coordinate)
    return builder.replace(op, result)


@pattern(vector.CreateMaskOp)
def materialize_create_mask(op: vector.CreateMaskOp, rewriter: Rewriter) -> bool:
    """Replace `op`, a mask of rank 0 or 1, by the comparison of its bound with the lane indices."""
    builder, vector_type = VectorBuilder(rewriter), get_vector_type(op.result)
    if vector_type.rank > 1 or vector_type.is_scalable:
        return False
    check_unrolling(op, vector_type.shape)
    lane_type = vector_type.with_element_type(i64)
    lane_indices = [IntegerAttr(lane, i64) for lane in range(vector_type.element_count)]
    lanes = rewriter.create_constant(DenseElementsAttr.from_scalars(lane_type, lane_indices), lane_type)
    bound = builder.value(arith.IndexCastOp(op.bounds[0], result=i64))
    return builder.replace(
        op, builder.compare("sgt", builder.broadcast(bound, get_vector_dims(vector_type)), lanes)
    )


@pattern(arith.SelectOp)
def convert_mask_select_to_broadcast(op: arith.SelectOp, rewriter: Rewriter) -> bool:
    """Rewrite `op`, `select %c, dense<true>, dense<false>` with a scalar `%c`, as `broadcast %c`."""
    condition, *select_values = op.operands
    if condition.type is not i1 or not isinstance(op.result.type, VectorType):
        return False
    builder = VectorBuilder(rewriter)
    return list(map(get_splat_value, select_values)) == [
        IntegerAttr(1, i1),
        IntegerAttr(0, i1),
    ] and builder.replace(op, builder.broadcast(condition, get_vector_dims(op.result.type)))


UNROLL_MASKS = PatternSet(unroll_create_mask, unroll_constant_mask)
MATERIALIZE_MASKS = PatternSet(materialize_create_mask, mask_out_of_bounds, convert_mask_select_to_broadcast)
