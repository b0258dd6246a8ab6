"""Folds subviews and reshapes into the ops that access them.

    %v = memref.subview %m[%k] [4] [2]
    %x = memref.load %v[%i]

becomes

    %j = affine.apply affine_map<()[s0, s1] -> (s0 + s1 * 2)>()[%k, %i]
    %x = memref.load %m[%j]
"""

from collections.abc import Sequence

from pyopt.dialects import affine, memref, vector
from pyopt.dialects.affine.scopes import get_affine_scope, is_top_level, is_valid_dim, is_valid_symbol
from pyopt.dialects.memref.layouts import get_strided_layout, infer_subview_type
from pyopt.ir import AffineMap, IntOrValue, MemRefType, Op, Value, get_shape
from pyopt.rewrite import PatternSet, Rewriter, pattern
from pyopt.transforms.affine.builders import (
    get_or_create_index_value,
    get_or_create_index_values,
    make_composed_multi_result_affine_apply,
)
from pyopt.transforms.memref.accesses import (
    ACCESS_OPS,
    SCALAR_ACCESS_OPS,
    Access,
    get_access,
    get_access_rewriter,
)
from pyopt.transforms.memref.builders import create_linear_index, create_mixed_sizes
from pyopt.transforms.tensor.casts import replace_op_with_result_type
from pyopt.transforms.tensor.slices import compose_slices
from pyopt.transforms.vector.transfer_utils import (
    get_permutation_map,
    get_transfer_axes,
)

_AliasOp = memref.SubViewOp | memref.ExpandShapeOp | memref.CollapseShapeOp


def _resolve_source_indices(
    rewriter: Rewriter, view_op: _AliasOp, indices: Sequence[IntOrValue], *, is_in_bounds: bool
) -> list[IntOrValue]:
    """Return the indices into the source of `view_op` of its element at `indices`."""
    source_indices: list[IntOrValue] = []
    if isinstance(view_op, memref.SubViewOp):
        source_indices += view_op.offsets
        for dim, start_index in zip(view_op.kept_dims, indices):
            source_indices[dim] = create_linear_index(
                rewriter, view_op.offsets[dim], [start_index], [view_op.strides[dim]]
            )
    elif isinstance(view_op, memref.ExpandShapeOp):
        for dim_group in view_op.reassociation:
            components = get_or_create_index_values(rewriter, [indices[dim] for dim in dim_group])
            basis = [view_op.output_shape[dim] for dim in dim_group]
            if len(dim_group) > 1 and 0 not in basis:
                linearize_op = affine.AffineLinearizeIndexOp(components, basis, disjoint=is_in_bounds)
                source_indices.append(rewriter.value(linearize_op))
            else:
                source_indices.append(components[0])
    elif not view_op.reassociation:
        source_indices += [0] * len(get_shape(view_op.src.type))
    else:
        sizes = create_mixed_sizes(rewriter.before(view_op), view_op.src)
        for dim_group, start_index in zip(view_op.reassociation, indices):
            linear_index, basis = (
                get_or_create_index_value(rewriter, start_index),
                [sizes[dim] for dim in dim_group],
            )
            if len(dim_group) > 1 and 0 not in basis:
                source_indices += rewriter.insert(
                    affine.AffineDelinearizeIndexOp.build(linear_index, basis)
                ).results
            else:
                source_indices += [linear_index] * len(dim_group)
    return source_indices


def _get_source_dim(view_op: _AliasOp, dim: int, *, is_spanned: bool) -> int | None:
    """Return the dimension of the source of `view_op` that `dim` runs along, or `None` if there is none.

    If `is_spanned`, consecutive elements of `dim` must be consecutive in that dimension.
    """
    if isinstance(view_op, memref.SubViewOp):
        source_dim = view_op.kept_dims[dim]
        return source_dim if not is_spanned or view_op.strides[source_dim] == 1 else None
    if isinstance(view_op, memref.ExpandShapeOp):
        return next((i for i, dim_group in enumerate(view_op.reassociation) if dim_group[-1] == dim), None)
    dim_group, shape = view_op.reassociation[dim], get_shape(view_op.src.type)
    # Consecutive elements of a collapsed dimension may be in different rows of the source.
    return (
        dim_group[-1]
        if not is_spanned or all(shape[outer_dim] == 1 for outer_dim in dim_group[:-1])
        else None
    )


def _is_foldable_vector_access(access: Access, view: _AliasOp) -> bool:
    """Return whether the lanes of vector `access` run along the innermost dimensions of `view`'s source."""
    source = view.operands[0]
    source_rank, view_rank = len(get_shape(source.type)), len(access.indices)
    if isinstance(access.op, vector.LoadOp | vector.StoreOp):
        vector_rank = len(get_shape((access.op.results or access.op.operands)[0].type))
        if source_rank < vector_rank:
            return False
    if (access.spanned_dims or not view_rank) and not _has_unit_inner_stride(source):
        return False
    return all(
        _get_source_dim(view, dim, is_spanned=True) == dim + source_rank - view_rank
        for dim in access.spanned_dims
    )


def _has_unit_inner_stride(value: Value) -> bool:
    return get_strided_layout(value.type).strides[-1:] in ((), (1,))


def _get_source_permutation_map(access: Access, view_op: _AliasOp) -> AffineMap | None:
    """Return the permutation map of the transfer of `access` on the source of `view_op`, if it has one."""
    op = access.op
    assert isinstance(op, vector.TransferOp)
    # Lanes past the end of the view are padding, but may be inside the source.
    if op.has_out_of_bounds_dim:
        return None
    source_axes = []
    for axis in get_transfer_axes(op):
        source_axis = (
            None if axis is None else _get_source_dim(view_op, axis, is_spanned=axis in access.spanned_dims)
        )
        if axis is not None and source_axis is None:
            return None
        source_axes.append(source_axis)
    return get_permutation_map(len(get_shape(view_op.operands[0].type)), source_axes)


@pattern(*ACCESS_OPS)
def _fold_view_into_access(op: Op, rewriter: Rewriter) -> bool:
    access = get_access(op)
    if access is None or not isinstance(view_op := access.base.op, _AliasOp):
        return False
    fields, is_scalar = {}, isinstance(op, SCALAR_ACCESS_OPS)
    if isinstance(op, vector.TransferOp):
        if (permutation_map := _get_source_permutation_map(access, view_op)) is None:
            return False
        fields["permutation_map"] = permutation_map
    elif not is_scalar and not _is_foldable_vector_access(access, view_op):
        return False
    rewriter = get_access_rewriter(rewriter, op)
    indices = _resolve_source_indices(rewriter, view_op, access.indices, is_in_bounds=is_scalar)
    access.redirect(rewriter, view_op.operands[0], indices, **fields)
    return True


@pattern(memref.SubViewOp)
def _fold_subview_of_subview(op: memref.SubViewOp, rewriter: Rewriter) -> bool:
    outer_subview = op.source.op
    if not isinstance(outer_subview, memref.SubViewOp):
        return False
    new_slice = compose_slices(rewriter, outer_subview, op.slice)
    dropped_dims = [*outer_subview.dropped_dims, *[outer_subview.kept_dims[dim] for dim in op.dropped_dims]]
    result_type = infer_subview_type(outer_subview.source.type_as(MemRefType), new_slice, dropped_dims)
    return replace_op_with_result_type(
        rewriter, op, result_type, source=outer_subview.source, **new_slice._asdict()
    )


def _has_affine_parameters(view_op: _AliasOp, access: Op) -> bool:
    """Return whether indices that are resolved through `view_op` are valid affine dimensions in `access`."""
    scope = get_affine_scope(access)
    if isinstance(view_op, memref.CollapseShapeOp):
        return None not in get_shape(view_op.src.type) or is_top_level(view_op.result)
    offsets, factors = (
        (view_op.offsets, view_op.strides)
        if isinstance(view_op, memref.SubViewOp)
        else ((), view_op.output_shape)
    )
    return all(isinstance(offset, int) or is_valid_dim(offset, scope) for offset in offsets) and all(
        isinstance(factor, int) or is_valid_symbol(factor, scope) for factor in factors
    )


@pattern(affine.AffineLoadOp, affine.AffineStoreOp)
def _fold_view_into_affine_access(op: affine.AffineLoadOp | affine.AffineStoreOp, rewriter: Rewriter) -> bool:
    if not isinstance(view_op := op.memref.op, _AliasOp) or not _has_affine_parameters(view_op, op):
        return False
    subscripts = make_composed_multi_result_affine_apply(rewriter, op.map, op.indices)
    indices = get_or_create_index_values(
        rewriter, _resolve_source_indices(rewriter, view_op, subscripts, is_in_bounds=True)
    )
    rewriter.update(op, memref=view_op.operands[0], indices=indices, map=AffineMap.identity(len(indices)))
    return True


FOLD_ALIAS_OPS = PatternSet(_fold_view_into_access, _fold_subview_of_subview)
FOLD_ALIAS_OPS_INTO_AFFINE_ACCESSES = PatternSet(_fold_view_into_affine_access)
