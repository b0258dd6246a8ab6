"""Folds and canonicalization patterns of constant masks and of the ops that use them."""

from pyopt.dialects import arith, vector
from pyopt.dialects.vector.common import UNIT_DIM, get_vector_dims, get_vector_type
from pyopt.ir import (
    DenseElementsAttr,
    IntegerAttr,
    IntOrValue,
    Op,
    Value,
    clone_with_element_type,
    fold_to_int_or_value,
    get_bit_width,
    get_splat_attr,
    i1,
)
from pyopt.rewrite import Rewriter, canonical, register_fold
from pyopt.rewrite.patterns import FoldResult
from pyopt.transforms.tensor.casts import fold_memref_cast_operands, replace_op_if_valid
from pyopt.transforms.vector.builder import VectorBuilder, get_masking_op
lazy from pyopt.analysis.speculation import is_in_bounds
lazy from pyopt.transforms.affine.builders import get_or_create_index_value
lazy from pyopt.transforms.vector.scalar_accesses import has_linear_addresses
lazy from pyopt.transforms.vector.transfer_utils import has_contiguous_inner_dim

register_fold(vector.LoadOp, vector.StoreOp, vector.MaskedReadOp, vector.MaskedWriteOp)(
    fold_memref_cast_operands
)


def get_uniform_mask_value(mask: Value) -> bool | None:
    """Return `True` or `False` if all lanes of `mask` are known to have that value, or `None`."""
    if isinstance(scalar := arith.get_constant_scalar(mask), IntegerAttr):
        return bool(scalar.value)
    producer, dims = mask.op, get_vector_dims(mask.type) or [UNIT_DIM]
    if isinstance(producer, vector.ConstantMaskOp):
        return (
            False
            if 0 in producer.mask_dim_sizes
            else producer.mask_dim_sizes == tuple([size for size, _ in dims]) or None
        )
    if not isinstance(producer, vector.CreateMaskOp):
        return None
    bounds = list(map(arith.constant_int, producer.bounds))
    if any(bound is not None and bound <= 0 for bound in bounds):
        return False
    return (
        all((bound or 0) >= size and not is_scalable for bound, (size, is_scalable) in zip(bounds, dims))
        or None
    )


@register_fold(vector.ConstantMaskOp)
def _fold_constant_mask(op: vector.ConstantMaskOp) -> FoldResult:
    mask_value = get_uniform_mask_value(op.result)
    return None if mask_value is None else get_splat_attr(mask_value, op.result.type)


def _get_vscale_multiplier(value: Value) -> int | None:
    """Return `n` if `value` is `n * vscale`, or `None`."""
    if isinstance(producer := value.op, arith.MulIOp):
        for lhs, rhs in (producer.operands, producer.operands[::-1]):
            if isinstance(lhs.op, vector.VScaleOp):
                return arith.constant_int(rhs)
    return 1 if isinstance(producer, vector.VScaleOp) else None


@canonical(vector.CreateMaskOp)
def convert_create_mask_to_constant_mask(op: vector.CreateMaskOp, rewriter: Rewriter) -> bool:
    sizes = [0] * len(op.bounds)
    if get_uniform_mask_value(op.result) is not False:
        for dim, (size, is_scalable) in enumerate(get_vector_dims(op.result.type) or [UNIT_DIM]):
            multiplier = _get_vscale_multiplier(op.bounds[dim])
            bound = None if is_scalable else arith.constant_int(op.bounds[dim])
            if bound is None and (multiplier is None or multiplier < size):
                return False
            sizes[dim] = size if bound is None else min(bound, size)
    rewriter.replace_with(op, vector.ConstantMaskOp(mask_dim_sizes=sizes, result=op.result.type))
    return True


def _get_mask_bounds(mask: Value) -> list[IntOrValue] | None:
    """Return the bounds of the `create_mask` or `constant_mask` of rank 1 or more that defines `mask`."""
    producer = mask.op
    if (
        not isinstance(producer, vector.CreateMaskOp | vector.ConstantMaskOp)
        or not get_vector_type(mask).rank
    ):
        return None
    return list(producer.bounds if isinstance(producer, vector.CreateMaskOp) else producer.mask_dim_sizes)


def _replace_with_mask(op: Op, bounds: list[IntOrValue], rewriter: Rewriter) -> bool:
    """Replace `op` by a `constant_mask` if `bounds` are all integers, and otherwise by a `create_mask`."""
    builder, result_type = VectorBuilder(rewriter), op.results[0].type
    if not bounds:
        return builder.replace(op, builder.create_constant(1, result_type))
    dims = get_vector_dims(result_type)
    sizes = [min(bound, size) for bound, (size, _) in zip(bounds, dims) if isinstance(bound, int)]
    if len(sizes) != len(bounds):
        return builder.replace(op, builder.create_mask(bounds, dims))
    sizes = sizes if min(sizes) > 0 else [0] * len(sizes)
    return builder.replace(op, builder.value(vector.ConstantMaskOp(mask_dim_sizes=sizes, result=result_type)))


@canonical(vector.TransposeOp)
def fold_transpose_of_mask(op: vector.TransposeOp, rewriter: Rewriter) -> bool:
    bounds = _get_mask_bounds(op.vector)
    return bounds is not None and _replace_with_mask(op, [bounds[dim] for dim in op.permutation], rewriter)


@canonical(vector.ExtractOp)
def fold_extract_of_mask(op: vector.ExtractOp, rewriter: Rewriter) -> bool:
    """Replace `op` by a smaller mask, if each extracted coordinate compares statically with its bound."""
    if (bounds := _get_mask_bounds(op.source)) is None:
        return False
    is_enabled, builder = True, VectorBuilder(rewriter)
    for coordinate, bound, (size, is_scalable) in zip(
        op.position, map(fold_to_int_or_value, bounds), get_vector_dims(op.source.type)
    ):
        if not isinstance(bound, int):
            is_enabled = False
        elif not isinstance(coordinate, int):
            is_enabled &= bound >= size and not is_scalable
        elif coordinate >= bound:
            return builder.replace(op, builder.create_constant(0, op.result.type))
    return is_enabled and _replace_with_mask(op, bounds[len(op.position) :], rewriter)


@canonical(vector.ExtractStridedSliceOp)
def fold_slice_of_mask(op: vector.ExtractStridedSliceOp, rewriter: Rewriter) -> bool:
    if (bounds := _get_mask_bounds(op.source)) is None:
        return False
    for dim, (bound, offset) in enumerate(zip(bounds, op.offsets)):
        bounds[dim] = (
            bound - offset
            if isinstance(bound, int)
            else rewriter.create_or_fold(arith.SubIOp(bound, get_or_create_index_value(rewriter, offset)))
        )
    return _replace_with_mask(op, bounds, rewriter)


@canonical(vector.ShapeCastOp)
def fold_shape_cast_of_mask(op: vector.ShapeCastOp, rewriter: Rewriter) -> bool:
    """Fold `op`, a shape cast that drops trailing unit dimensions whose bounds are 1, into the mask."""
    bounds, dims = _get_mask_bounds(op.source), get_vector_dims(op.result.type)
    if bounds is None or not dims or get_vector_dims(op.source.type)[: len(dims)] != dims:
        return False
    return all(fold_to_int_or_value(bound) == 1 for bound in bounds[len(dims) :]) and _replace_with_mask(
        op, bounds[: len(dims)], rewriter
    )


@canonical(vector.MaskOp)
def remove_trivial_mask(op: vector.MaskOp, rewriter: Rewriter) -> bool:
    """Remove the `vector.mask` `op` if its mask is all true or its region has no maskable op."""
    body = op.body.entry
    if op.masked_op is None and op.passthru is not None:
        if op.mask.type is not clone_with_element_type(op.passthru.type, i1):
            return False
        rewriter.replace_with(op, arith.SelectOp(op.mask, body.terminator.operands[0], op.passthru))
    elif op.masked_op is None or get_uniform_mask_value(op.mask):
        rewriter.replace(op, rewriter.inline_body(body))
    else:
        return False
    return True


def _get_reduced_alignment(op: Op, data: Value) -> int | None:
    """Return the `alignment` of `op` if it is less than one row of `data`, which a lowering may assume."""
    alignment, (row_length, _) = op.properties.get("alignment"), [UNIT_DIM, *get_vector_dims(data.type)][-1]
    return alignment if alignment and alignment * 8 < row_length * get_bit_width(data.type) else None


@canonical(vector.MaskedReadOp, vector.GatherOp)
def fold_uniformly_masked_load(op: vector.MaskedReadOp | vector.GatherOp, rewriter: Rewriter) -> bool:
    mask_value = None if isinstance(op.parent, vector.MaskOp) else get_uniform_mask_value(op.mask)
    if mask_value is False:
        rewriter.replace(op, [op.pass_thru])
    elif mask_value and isinstance(op, vector.MaskedReadOp) and has_contiguous_inner_dim(op.base):
        alignment = _get_reduced_alignment(op, op.result)
        load_op = vector.LoadOp(op.base, op.indices, alignment=alignment, result=op.result.type)
        return replace_op_if_valid(rewriter, op, load_op)
    else:
        return False
    return True


@canonical(vector.MaskedWriteOp, vector.ScatterOp)
def fold_uniformly_masked_store(op: vector.MaskedWriteOp | vector.ScatterOp, rewriter: Rewriter) -> bool:
    mask_value = get_uniform_mask_value(op.mask)
    if mask_value is False:
        rewriter.replace(op, [op.base] * len(op.results))
    elif mask_value and isinstance(op, vector.MaskedWriteOp) and has_contiguous_inner_dim(op.base):
        alignment = _get_reduced_alignment(op, op.value_to_store)
        store_op = vector.StoreOp(op.value_to_store, op.base, op.indices, alignment=alignment)
        return replace_op_if_valid(rewriter, op, store_op)
    else:
        return False
    return True


def _is_step_vector(indices: Value) -> bool:
    """Return whether `indices` is the 1-D vector `[0, 1, 2, ...]`."""
    constant, vector_type = indices.constant, get_vector_type(indices)
    if isinstance(constant, DenseElementsAttr) and vector_type.rank == 1 and not vector_type.is_scalable:
        scalars = map(constant.get_scalar, range(vector_type.element_count))
        return all(
            isinstance(scalar, IntegerAttr) and scalar.signed == lane for lane, scalar in enumerate(scalars)
        )
    return isinstance(indices.op, vector.StepOp)


def _is_within_one_row(op: vector.GatherOp | vector.ScatterOp) -> bool:
    """Return whether no lane of `op`, with offsets `[0, 1, 2, ...]`, can carry into the next row."""
    ((lane_count, is_scalable),), last_dim = get_vector_dims(op.indices.type), len(op.offsets) - 1
    return last_dim == 0 or (not is_scalable and is_in_bounds(op.base, last_dim, op.offsets[-1], lane_count))


@canonical(vector.GatherOp, vector.ScatterOp)
def convert_contiguous_gather_or_scatter(op: vector.GatherOp | vector.ScatterOp, rewriter: Rewriter) -> bool:
    """Replace `op`, a memref gather or scatter at offsets `[0, 1, 2, ...]`, by a masked load or store."""
    if (
        get_masking_op(op)
        or not op.offsets
        or not (has_contiguous_inner_dim(op.base) and has_linear_addresses(op))
        or not _is_step_vector(op.indices)
        or not _is_within_one_row(op)
    ):
        return False
    if isinstance(op, vector.GatherOp):
        alignment = _get_reduced_alignment(op, op.result)
        new_op: Op = vector.MaskedLoadOp(
            op.base, op.offsets, op.mask, op.pass_thru, alignment=alignment, result=op.result.type
        )
    else:
        alignment = _get_reduced_alignment(op, op.value_to_store)
        new_op = vector.MaskedStoreOp(op.base, op.offsets, op.mask, op.value_to_store, alignment=alignment)
    rewriter.replace_with(op, new_op)
    return True
