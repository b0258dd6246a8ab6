"""Reassociation indices and the base classes of `expand_shape` and `collapse_shape` ops."""

from collections.abc import Iterable, Sequence

from pyopt.dialects.indexing_utils import compute_static_product, format_shape
from pyopt.dialects.shaped import check_same_element_type, get_static_sizes
from pyopt.ir import IndexList, Op, Operand, Property, Result, Shape, ShapedType, are_shapes_compatible
from pyopt.ir.field_checks import cache_by_signature
from pyopt.ir.properties import I64_ARRAY, make_array_codec
from pyopt.ir.traits import PURE

Reassociation = Sequence[Sequence[int]]
"""For each dimension of the collapsed shape, its dimensions in the expanded one."""


def infer_collapsed_shape(shape: Shape, reassociation: Reassociation) -> Shape:
    return tuple([compute_static_product([shape[dim] for dim in dim_group]) for dim_group in reassociation])


def create_reassociation(group_lengths: Iterable[int]) -> list[list[int]]:
    """Return consecutive reassociation groups of the given `group_lengths`: `[[0, 1], [2]]` for `[2, 1]`."""
    dim_groups, start_dim = [], 0
    for length in group_lengths:
        dim_groups.append(list(range(start_dim, start_dim + length)))
        start_dim += length
    return dim_groups


class ReassociativeReshapeOp(Op):
    traits = PURE
    src = Operand()
    reassociation = Property(make_array_codec(I64_ARRAY))
    result = Result()

    def check_groups(self, collapsed: ShapedType, expanded: ShapedType) -> None:
        dim_groups = self.reassociation
        check_same_element_type(self, collapsed, expanded)
        if collapsed.rank > expanded.rank:
            raise self.error(
                f"expected the expanded type to have at least rank {collapsed.rank}, but got {expanded}"
            )
        self.expect_count(dim_groups, collapsed.rank, "reassociation group")
        if not dim_groups:
            if any(size not in (1, None) for size in expanded.shape):
                raise self.error(
                    f"expected only unit dimensions in a reshape to or from rank 0, but got {expanded}"
                )
        elif not all(dim_groups) or [dim for dim_group in dim_groups for dim in dim_group] != list(
            range(expanded.rank)
        ):
            raise self.error(
                f"expected 'reassociation' to list each dimension of {expanded} once, in order, "
                f"but got {[list(dim_group) for dim_group in dim_groups]}"
            )
        if (shape := infer_collapsed_shape(expanded.shape, dim_groups)) != collapsed.shape:
            raise self.error(
                f"expected the collapsed type of {expanded} to be {collapsed.with_shape(shape)}, "
                f"but got {collapsed}"
            )


class CollapseLike(ReassociativeReshapeOp):
    format = "$src $reassociation attr-dict `:` type($src) `into` type($result)"

    @cache_by_signature
    def verify(self) -> None:
        self.check_groups(self.result.type_as(ShapedType), self.src.type_as(ShapedType))


class ExpandLike(ReassociativeReshapeOp):
    output_shape = IndexList("static_output_shape")
    format = "$src $reassociation `output_shape` $output_shape attr-dict `:` type($src) `into` type($result)"

    @cache_by_signature
    def verify(self) -> None:
        result = self.result.type_as(ShapedType)
        self.check_groups(self.src.type_as(ShapedType), result)
        self.expect_count(self.output_shape, result.rank, "output size")
        output_sizes = get_static_sizes(self.output_shape)
        if not are_shapes_compatible(output_sizes, result.shape) or any(
            size and size < 0 for size in output_sizes
        ):
            raise self.error(
                f"expected 'output_shape' to be compatible with {result}, "
                f"but got {format_shape(output_sizes)}"
            )
