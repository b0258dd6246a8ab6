"""Ops that query the shape of a tensor or access its elements by index."""

from collections.abc import Sequence

from pyopt.dialects.indexing_utils import drop_indices
from pyopt.dialects.shaped import (
    DimLike,
    RankLike,
    check_index_count,
    constrain_nonzero_rank,
    linearize_static_indices,
)
from pyopt.ir import (
    Flag,
    Op,
    Operand,
    Operands,
    Property,
    Result,
    TensorType,
    Value,
    fold_to_int_or_value,
    get_element_type_or_self,
    get_shape,
    index,
)
from pyopt.ir.constraints import INTEGER_OR_INDEX, RANKED_TENSOR, TENSOR
from pyopt.ir.properties import DENSE_I64_ARRAY
from pyopt.ir.traits import NO_EFFECT, PURE


class DimOp(DimLike, name="tensor.dim"):
    """Return the size of dimension `index` of `source`."""

    source = Operand(constrain_nonzero_rank(TENSOR))


class RankOp(RankLike, name="tensor.rank"):
    """Return the rank of a tensor."""

    result_name = "rank"
    source = Operand(TENSOR)


class ExtractOp(Op, name="tensor.extract"):
    """Return the element of `tensor` at `indices`."""

    traits = NO_EFFECT
    result_name = "extracted"
    tensor = Operand(RANKED_TENSOR)
    indices = Operands(index)
    result = Result(like="tensor", via=get_element_type_or_self)
    format = "$tensor `[` $indices `]` attr-dict `:` type($tensor)"

    def verify(self) -> None:
        check_index_count(self, self.indices, self.tensor)

    @property
    def linear_index(self) -> int | None:
        """The row-major linear index of the element, if `indices` are constant and in bounds."""
        return linearize_static_indices(
            get_shape(self.tensor.type), list(map(fold_to_int_or_value, self.indices))
        )


class InsertOp(Op, name="tensor.insert"):
    """Return `dest` with the element at `indices` replaced."""

    traits = PURE
    result_name = "inserted"
    scalar = Operand(like="dest", via=get_element_type_or_self)
    dest = Operand(RANKED_TENSOR)
    indices = Operands(index)
    result = Result(RANKED_TENSOR, like="dest")
    format = "$scalar `into` $dest `[` $indices `]` attr-dict `:` type($dest)"

    def verify(self) -> None:
        check_index_count(self, self.indices, self.dest)


def _check_gather_scatter_types(
    op: Op, base: Value, indices: Value, dims: Sequence[int], gathered: Value
) -> None:
    base_type, indices_shape = base.type_as(TensorType), get_shape(indices.type)
    if not dims or list(dims) != sorted(set(dims)) or dims[0] < 0 or dims[-1] >= base_type.rank:
        raise op.error(
            f"expected one or more dimensions of {base_type} in increasing order, but got {list(dims)}"
        )
    if indices_shape[-1:] != (len(dims),):
        raise op.error(
            f"expected the last dimension of 'indices' to have size {len(dims)}, but got {indices.type}"
        )
    full = base_type.with_shape(
        [*indices_shape[:-1], *[1 if dim in dims else size for dim, size in enumerate(base_type.shape)]]
    )
    reduced = base_type.with_shape([*indices_shape[:-1], *drop_indices(base_type.shape, dims)])
    if gathered.type not in (full, reduced):
        raise op.error(f"expected the type of the slices to be {full} or {reduced}, but got {gathered.type}")


class GatherOp(Op, name="tensor.gather"):
    """Extract the slices of `source` at the coordinates `indices` along `gather_dims`."""

    traits = PURE
    result_name = "gather"
    source = Operand(RANKED_TENSOR)
    indices = Operand(RANKED_TENSOR.with_element_constraint(INTEGER_OR_INDEX))
    gather_dims = Property(DENSE_I64_ARRAY)
    unique = Flag()
    result = Result(RANKED_TENSOR)
    format = (
        "$source `[` $indices `]` `gather_dims` `(` $gather_dims `)` (`unique` $unique^)? attr-dict"
        " `:` functional-type(operands, results)"
    )

    def verify(self) -> None:
        _check_gather_scatter_types(self, self.source, self.indices, self.gather_dims, self.result)


class ScatterOp(Op, name="tensor.scatter"):
    """Insert the slices of `source` into `dest` at the coordinates `indices` along `scatter_dims`."""

    traits = PURE
    result_name = "scatter"
    source = Operand(RANKED_TENSOR)
    dest = Operand(RANKED_TENSOR)
    indices = Operand(RANKED_TENSOR.with_element_constraint(INTEGER_OR_INDEX))
    scatter_dims = Property(DENSE_I64_ARRAY)
    unique = Flag()
    result = Result(RANKED_TENSOR)
    format = (
        "$source `into` $dest `[` $indices `]` `scatter_dims` `(` $scatter_dims `)` (`unique` $unique^)?"
        " attr-dict `:` functional-type(operands, results)"
    )

    def verify(self) -> None:
        _check_gather_scatter_types(self, self.dest, self.indices, self.scatter_dims, self.source)
        if not self.unique:
            raise self.error("expected the 'unique' attribute: duplicate indices are undefined behavior")
