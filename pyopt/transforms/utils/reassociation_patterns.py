"""Folds and patterns of `expand_shape` and `collapse_shape` chains on tensors and memrefs."""

import math
from collections.abc import Sequence

from pyopt.dialects import arith
from pyopt.dialects.indexing_utils import compute_static_product
from pyopt.dialects.reassociation import (
    CollapseLike,
    ExpandLike,
    Reassociation,
    ReassociativeReshapeOp,
    create_reassociation,
)
from pyopt.dialects.shaped import get_dynamic_sizes
from pyopt.ir import IntOrValue, MemRefType, Shape, Value, get_shape
from pyopt.rewrite import Rewriter, canonical, register_fold
lazy from pyopt.transforms.affine.builders import get_or_create_index_value
lazy from pyopt.transforms.tensor.casts import replace_op_with_cast


def _has_layout(*values: Value) -> bool:
    return any(isinstance(value.type, MemRefType) and value.type.layout is not None for value in values)


def is_determined_by_element_count(shape: Sequence[int | None]) -> bool:
    """Return whether the element count determines every dynamic size of `shape`."""
    return None not in shape or (shape.count(None) == 1 and 0 not in shape)


def _get_group_shape(shape: Shape, group: Sequence[int]) -> Shape:
    return tuple([shape[dim] for dim in group])


@register_fold(ReassociativeReshapeOp)
def fold_identity_reshape(op: ReassociativeReshapeOp) -> Value | None:
    if op.src.type is op.result.type:
        return op.src
    producer = op.src.op
    if not isinstance(producer, ReassociativeReshapeOp) or producer.src.type is not op.result.type:
        return None
    shape = get_shape(op.result.type)
    is_inverse = producer.reassociation == op.reassociation and (
        isinstance(producer, ExpandLike)
        or all(
            is_determined_by_element_count(_get_group_shape(shape, dim_group))
            for dim_group in op.reassociation
        )
    )
    return producer.src if is_inverse or is_determined_by_element_count(shape) else None


def _replace_with_reshape(
    rewriter: Rewriter,
    op: ReassociativeReshapeOp,
    op_class: type[ReassociativeReshapeOp],
    source: Value,
    dim_groups: Reassociation,
    sizes: Sequence[IntOrValue] = (),
) -> bool:
    operands = (source, sizes) if issubclass(op_class, ExpandLike) else (source,)
    rewriter.replace_with(op, op_class(*operands, reassociation=list(dim_groups), result=op.result.type))
    return True


@canonical(ReassociativeReshapeOp)
def compose_reassociative_reshapes(op: ReassociativeReshapeOp, rewriter: Rewriter) -> bool:
    producer = op.src.op
    if not isinstance(producer, type(op)) or _has_layout(producer.src, op.src, op.result):
        return False
    low_rank_op, high_rank_op = (producer, op) if isinstance(op, ExpandLike) else (op, producer)
    dim_groups = [
        [dim for intermediate_dim in dim_group for dim in high_rank_op.reassociation[intermediate_dim]]
        for dim_group in low_rank_op.reassociation
    ]
    return _replace_with_reshape(
        rewriter,
        op,
        type(op),
        producer.src,
        dim_groups,
        op.output_shape if isinstance(op, ExpandLike) else (),
    )


def _get_relative_reassociation(
    fine_groups: Reassociation, coarse_groups: Reassociation
) -> Reassociation | None:
    """Return the indices of the `fine_groups` in each of `coarse_groups`, or `None` if one overlaps two."""
    group_counts = {dim_group[-1]: group_count for group_count, dim_group in enumerate(fine_groups, 1)}
    if any(dim_group[-1] not in group_counts for dim_group in coarse_groups):
        return None
    end_indices = [group_counts[dim_group[-1]] for dim_group in coarse_groups]
    return [
        list(range(start_index, end_index)) for start_index, end_index in zip([0, *end_indices], end_indices)
    ]


def _create_product(rewriter: Rewriter, sizes: Sequence[IntOrValue]) -> IntOrValue:
    static_factor = math.prod([size for size in sizes if isinstance(size, int)])
    if not (factors := get_dynamic_sizes(sizes)):
        return static_factor
    product = factors[0]
    remaining_factors: list[IntOrValue] = [*factors[1:], static_factor]
    for factor in remaining_factors[:-1] if static_factor == 1 else remaining_factors:
        product = rewriter.value(arith.MulIOp(product, get_or_create_index_value(rewriter, factor)))
    return product


@canonical(CollapseLike)
def compose_collapse_of_expand(op: CollapseLike, rewriter: Rewriter) -> bool:
    expand_op = op.src.op
    if not isinstance(expand_op, ExpandLike) or _has_layout(expand_op.src, op.src, op.result):
        return False
    expand_groups, collapse_groups = expand_op.reassociation, op.reassociation
    dim_groups = (
        _get_relative_reassociation(expand_groups, collapse_groups)
        if len(expand_groups) > len(collapse_groups)
        else _get_relative_reassociation(collapse_groups, expand_groups)
    )
    if dim_groups is None:
        return False
    if len(expand_groups) == len(collapse_groups):
        return replace_op_with_cast(rewriter, op, expand_op.src)
    if len(expand_groups) > len(collapse_groups):
        return _replace_with_reshape(rewriter, op, type(op), expand_op.src, dim_groups)
    output_shape = expand_op.output_shape
    sizes = [
        _create_product(rewriter, [output_shape[dim] for dim in dim_group]) if size is None else size
        for size, dim_group in zip(get_shape(op.result.type), collapse_groups)
    ]
    return _replace_with_reshape(rewriter, op, type(expand_op), expand_op.src, dim_groups, sizes)


def _get_leading_group_lengths(expanded_shape: Shape, collapsed_shape: Shape) -> list[int] | None:
    """Return the lengths of the shortest leading groups of `expanded_shape` that yield `collapsed_shape`.

    `collapsed_shape` must be static. Return `None` if there are no such groups.
    """
    group_lengths: list[int] = []
    for size in collapsed_shape:
        start_dim = sum(group_lengths)
        end_dims = range(start_dim + 1, len(expanded_shape) + 1)
        end_dim = next(
            (
                end_dim
                for end_dim in end_dims
                if compute_static_product(expanded_shape[start_dim:end_dim]) == size
            ),
            None,
        )
        if end_dim is None:
            return None
        group_lengths.append(end_dim - start_dim)
    return group_lengths


def _infer_group_lengths(expanded_shape: Shape, collapsed_shape: Shape) -> list[int] | None:
    """Return the group lengths that collapse `expanded_shape` to `collapsed_shape`, or `None`.

    The shapes have equal element counts. Return `None` if the static sizes do not determine the groups.
    """
    if not is_determined_by_element_count(collapsed_shape) or 0 in collapsed_shape:
        return None
    free_dim = collapsed_shape.index(None) if None in collapsed_shape else len(collapsed_shape) - 1
    leading_lengths = _get_leading_group_lengths(expanded_shape, collapsed_shape[:free_dim])
    trailing_lengths = _get_leading_group_lengths(expanded_shape[::-1], collapsed_shape[:free_dim:-1])
    if leading_lengths is None or trailing_lengths is None:
        return None
    free_sizes = expanded_shape[sum(leading_lengths) : len(expanded_shape) - sum(trailing_lengths)]
    return (
        [*leading_lengths, len(free_sizes), *trailing_lengths[::-1]]
        if free_sizes and compute_static_product(free_sizes) == collapsed_shape[free_dim]
        else None
    )


@canonical(ExpandLike)
def compose_expand_of_collapse(op: ExpandLike, rewriter: Rewriter) -> bool:
    collapse_op = op.src.op
    if not isinstance(collapse_op, CollapseLike) or _has_layout(collapse_op.src, op.src, op.result):
        return False
    group_shapes = [
        [_get_group_shape(shape, dim_group) for dim_group in dim_groups] or [shape]
        for shape, dim_groups in [
            (get_shape(collapse_op.src.type), collapse_op.reassociation),
            (get_shape(op.result.type), op.reassociation),
        ]
    ]
    rank_difference = len(get_shape(op.result.type)) - len(get_shape(collapse_op.src.type))
    if not rank_difference or not get_shape(collapse_op.src.type):
        return False
    lengths = []
    for expanded_shape, collapsed_shape in zip(
        *(group_shapes[::-1] if rank_difference > 0 else group_shapes)
    ):
        if (
            not collapsed_shape
            or (group_lengths := _infer_group_lengths(expanded_shape, collapsed_shape)) is None
        ):
            return False
        lengths += group_lengths
    op_class = type(op) if rank_difference > 0 else type(collapse_op)
    return _replace_with_reshape(
        rewriter, op, op_class, collapse_op.src, create_reassociation(lengths), op.output_shape
    )
