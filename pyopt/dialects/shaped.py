"""Shape utilities, type constraints and base classes shared by the tensor and memref dialects."""

from collections.abc import Iterable, Sequence

from pyopt.ir import (
    IntOrValue,
    Op,
    Operand,
    Result,
    Shape,
    ShapedType,
    Type,
    Value,
    are_shapes_compatible,
    fold_to_int_or_value,
    get_element_type_or_self,
    get_shape,
    index,
)
from pyopt.ir.constraints import Constraint
from pyopt.ir.properties import I64
from pyopt.ir.traits import NO_EFFECT, PURE, SPECULATABLE

CONVERSION_FORMAT = "$source attr-dict `:` type($source) `to` type($result)"


def is_power_of_two(number: int) -> bool:
    return number > 0 and number.bit_count() == 1


ALIGNMENT = I64.with_predicate("a power of 2, of type i64", is_power_of_two)


def get_static_sizes(sizes: Iterable[IntOrValue]) -> Shape:
    """Return `sizes` with `None` for each SSA value: `(4, None)` for `[4, %n]`."""
    return tuple([size if isinstance(size, int) else None for size in sizes])


def get_dynamic_sizes(sizes: Iterable[IntOrValue]) -> list[Value]:
    """Return the SSA values in `sizes`: `[%n]` for `[4, %n]`."""
    return [size for size in sizes if not isinstance(size, int)]


def get_mixed_values(shape: Shape, dynamic: Iterable[Value]) -> list[IntOrValue]:
    """Return `shape` with each `None` replaced from `dynamic`: `[4, %n]` for `(4, None)` and `[%n]`."""
    values = iter(dynamic)
    return [next(values) if size is None else size for size in shape]


def preserves_static_information(
    refined_shape: Sequence[int | None], original_shape: Sequence[int | None]
) -> bool:
    """Return whether `refined_shape` preserves every static entry of `original_shape`."""
    return len(refined_shape) == len(original_shape) and all(
        original_size is None or refined_size == original_size
        for refined_size, original_size in zip(refined_shape, original_shape)
    )


def join_shapes(lhs_shape: Sequence[int | None], rhs_shape: Sequence[int | None]) -> Shape:
    """Return the most static shape that the compatible `lhs_shape` and `rhs_shape` imply."""
    return tuple(
        [rhs_size if lhs_size is None else lhs_size for lhs_size, rhs_size in zip(lhs_shape, rhs_shape)]
    )


def constrain_rank(constraint: Constraint, rank: int) -> Constraint:
    return Constraint(
        f"{constraint.description} of rank {rank}",
        lambda value_type: constraint.accepts(value_type) and len(get_shape(value_type)) == rank,
    )


def constrain_static_shape(constraint: Constraint) -> Constraint:
    return Constraint(
        f"{constraint.description} of static shape",
        lambda value_type: constraint.accepts(value_type) and None not in get_shape(value_type),
    )


def constrain_nonzero_rank(constraint: Constraint) -> Constraint:
    return Constraint(
        f"{constraint.description} whose rank is not 0",
        lambda value_type: (
            constraint.accepts(value_type)
            and not (isinstance(value_type, ShapedType) and value_type.rank == 0)
        ),
    )


def check_dynamic_sizes(op: Op, sizes: Sequence[Value], shaped_type: Type) -> None:
    op.expect_count(sizes, get_shape(shaped_type).count(None), "dynamic size")


def check_index_count(op: Op, indices: Sequence[Value], container: Value) -> None:
    op.expect_count(indices, len(get_shape(container.type)), "subscript")


class DimLike(Op):
    """Base class of ops that return the size of one dimension of a tensor or memref."""

    traits = NO_EFFECT
    result_name = "dim"
    source = Operand()
    result = Result(index)
    index = Operand(index)
    format = "attr-dict $source `,` $index `:` type($source)"

    @property
    def dimension(self) -> int | None:
        """The value of `index` if it is a constant less than the source rank, else `None`."""
        dim = fold_to_int_or_value(self.index)
        return dim if isinstance(dim, int) and 0 <= dim < len(get_shape(self.source.type)) else None

    def is_speculatable(self) -> bool:
        return self.dimension is not None


class RankLike(Op):
    traits = PURE | SPECULATABLE
    source = Operand()
    result = Result(index)
    format = "$source attr-dict `:` type($source)"


class ReshapeLike(Op):
    """Base class of ops that reshape `source` to the sizes in the operand `shape`."""

    traits = PURE
    result_name = "reshape"
    source = Operand()
    shape = Operand()
    result = Result()
    format = "$source `(` $shape `)` attr-dict `:` functional-type(operands, results)"

    def verify(self) -> None:
        check_same_element_type(self, self.source.type, self.result.type)
        (length,), result = get_shape(self.shape.type), self.result.type
        if isinstance(result, ShapedType) and length != result.rank:
            raise self.error(
                f"expected 'shape' to have the static length {result.rank} (the result rank), "
                f"but got {self.shape.type}"
            )


def check_same_element_type(op: Op, lhs_type: Type, rhs_type: Type) -> None:
    if get_element_type_or_self(lhs_type) is not get_element_type_or_self(rhs_type):
        raise op.error(f"expected the same element type, but got {lhs_type} and {rhs_type}")


def may_have_same_shape(lhs_type: Type, rhs_type: Type) -> bool:
    return not (
        isinstance(lhs_type, ShapedType) and isinstance(rhs_type, ShapedType)
    ) or are_shapes_compatible(lhs_type.shape, rhs_type.shape)


def check_same_shape_and_elements(op: Op, lhs_type: Type, rhs_type: Type) -> None:
    check_same_element_type(op, lhs_type, rhs_type)
    if not may_have_same_shape(lhs_type, rhs_type):
        raise op.error(f"expected compatible shapes, but got {lhs_type} and {rhs_type}")


def linearize_static_indices(shape: Shape, indices: Sequence[object]) -> int | None:
    """Return the row-major linear index of `indices`, or `None` unless they are static and within `shape`."""
    linear_index = 0
    for subscript, size in zip(indices, shape):
        if not isinstance(subscript, int) or size is None or not 0 <= subscript < size:
            return None
        linear_index = linear_index * size + subscript
    return linear_index
