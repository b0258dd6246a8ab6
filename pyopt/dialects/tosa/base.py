"""The type, the property codecs and the base classes of the tosa dialect."""

from collections.abc import Iterable, Sequence
from typing import ClassVar, Self

from pyopt.dialects.indexing_utils import format_shape
from pyopt.ir import (
    Attribute,
    DenseElementsAttr,
    FloatAttr,
    FunctionType,
    IntegerAttr,
    IntegerType,
    Op,
    OpaqueAttr,
    ParseError,
    Property,
    Result,
    Shape,
    TensorType,
    Type,
    Value,
    get_element_type_or_self,
)
from pyopt.ir.constraints import TENSOR, Constraint, make_class_constraint
from pyopt.ir.interning import AsmFormatter
from pyopt.ir.properties import DENSE_I64_ARRAY, PropertyCodec, make_dialect_enum_codec
from pyopt.ir.traits import PURE
from pyopt.ir.types import are_shapes_compatible
from pyopt.limits import MAX_RANK
from pyopt.syntax import Fields, Printer, builds, prints, register_dialect_syntax
from pyopt.syntax.grammar import builders


class ShapeType(Type):
    """`!tosa.shape<rank>`: a list of `rank` integers that is known at compile time."""

    __match_args__ = ("rank",)
    rank: int

    def __new__(cls, rank: int) -> Self:
        return cls.intern(rank)

    def format_asm(self, nested: AsmFormatter) -> str:
        return f"!tosa.shape<{self.rank}>"


register_dialect_syntax("!tosa.shape", "tosa_shape_type")


@builds("tosa_shape_type")
def _build_shape_type(rank: int) -> ShapeType:
    if not 0 <= rank <= MAX_RANK:
        raise ParseError(f"expected a rank from 0 to {MAX_RANK}, but got {rank}")
    return ShapeType(rank)


def constrain_tensor_rank(rank: int) -> Constraint:
    """Return the constraint that accepts unranked tensors and tensors of `rank`."""
    return Constraint(
        f"a tensor of rank {rank}",
        lambda value_type: (
            value_type.rank == rank if isinstance(value_type, TensorType) else TENSOR.accepts(value_type)
        ),
    )


def make_sizes_codec(length: int, minimum: int | None = None) -> PropertyCodec[tuple[int, ...]]:
    """Return the codec of an `array<i64>` of `length` integers that are not less than `minimum`."""
    return DENSE_I64_ARRAY.with_predicate(
        f"an array<i64> of {length} integers" + ("" if minimum is None else f" of at least {minimum}"),
        lambda values: len(values) == length and (minimum is None or min(values) >= minimum),
    )


SHAPE = make_class_constraint("a !tosa.shape", ShapeType)
SCALAR_TENSOR = Constraint(
    "a tensor of shape 1", lambda t: t.shape == (1,) if isinstance(t, TensorType) else TENSOR.accepts(t)
)
NAN_MODE = make_dialect_enum_codec("#tosa.nan_mode<", "PROPAGATE IGNORE")
RESIZE_MODE = make_dialect_enum_codec("#tosa.resize_mode<", "NEAREST_NEIGHBOR BILINEAR")
ROUNDING_MODE = make_dialect_enum_codec("#tosa.rounding_mode<", "SINGLE_ROUND INEXACT_ROUND DOUBLE_ROUND")
_ENUM_CASES = {
    case: codec.encode(case) for codec in (NAN_MODE, RESIZE_MODE, ROUNDING_MODE) for case in codec.keywords
}
FORMAT = "operands attr-dict `:` functional-type(operands, results)"
ENUM_FORMAT = "custom<tosa_enum_op>"

builds("tosa_enum_case")(lambda keyword: _ENUM_CASES[str(keyword)])
builds("tosa_entry")(lambda key, value: (key, value))
builds("tosa_dictionary")(lambda *entries: builders["dictionary"](*entries))


@builds("tosa_enum_op")
def _parse_enum_op(operands: list[str], attributes: dict[str, Attribute] | None, signature: Type) -> Fields:
    if not isinstance(signature, FunctionType):
        raise ParseError(f"expected a function type, but got {signature}")
    return {
        "operands": operands,
        "type(operands)": signature.inputs,
        "type(results)": signature.results,
        "attributes": attributes,
    }


@prints("tosa_enum_op")
def _print_enum_op(printer: Printer, op: Op) -> str:
    entries = dict(op.attributes)
    for field in op.declaration.properties:
        if (value := op.properties.get(field.name)) is not None:
            entries[field.key] = OpaqueAttr(value) if field.codec.keywords else field.codec.encode(value)
    signature = printer.format_attribute(FunctionType(op.operand_types, op.result_types))
    return f"{printer.format_values(op.operands)}{printer.format_dictionary(entries)} : {signature}"


def get_element_type(value: Value) -> Type:
    return get_element_type_or_self(value.type)


def is_unsigned(value: Value) -> bool:
    """Return whether the elements of `value` have an unsigned integer type."""
    element_type = get_element_type(value)
    return isinstance(element_type, IntegerType) and element_type.signedness == "u"


def get_ranked_shape(value: Value) -> Shape | None:
    """Return the shape of `value`, or `None` if it is unranked."""
    return value.type.shape if isinstance(value.type, TensorType) else None


def get_shape_of_rank(value: Value, rank: int) -> Shape:
    """Return the shape of `value`, or `rank` dynamic sizes if it is unranked."""
    return get_ranked_shape(value) or (None,) * rank


def get_constant_integers(value: Value) -> list[int] | None:
    """Return the elements of the integer tensor or shape `value`, or `None` if it is not a constant."""
    constant = value.constant
    if not isinstance(constant, DenseElementsAttr):
        return None
    integers = [scalar.signed for scalar in constant.get_stored_scalars() if isinstance(scalar, IntegerAttr)]
    return (
        (integers * constant.type.element_count if constant.is_splat else integers)
        if (integers or not constant.type.element_count)
        else None
    )


def get_constant_splat(value: Value) -> float | None:
    """Return the number that all elements of `value` equal, or `None` if it is not a splat constant."""
    constant = value.constant
    scalar = constant.splat_value if isinstance(constant, DenseElementsAttr) else None
    return scalar.value if isinstance(scalar, IntegerAttr | FloatAttr) else None


class TosaOp(Op):
    """An op whose result shapes follow from its operands."""

    traits = PURE
    format: ClassVar[str | None] = FORMAT
    same_element_type: ClassVar[str] = ""
    """The names of the operand and result fields that have one element type."""

    def infer_shape(self) -> Shape | None:
        """Return the shape of each result, or `None` if its rank is unknown. Raise if the op is invalid."""
        return None

    def verify(self) -> None:
        fields = [getattr(self, name) for name in self.same_element_type.split()]
        values = [value for field in fields for value in (field if isinstance(field, list) else [field])]
        for value in values[1:]:
            if get_element_type(value) is not get_element_type(values[0]):
                raise self.error(
                    f"expected one element type for {', '.join(self.same_element_type.split())}, "
                    f"but got {get_element_type(values[0])} and {get_element_type(value)}"
                )
        expected = self.infer_shape()
        for result in self.results:
            actual = get_ranked_shape(result)
            if expected is not None and actual is not None and not are_shapes_compatible(expected, actual):
                raise self.error(
                    f"expected the result shape {format_shape(expected)}, but got {format_shape(actual)}"
                )

    def join_sizes(self, description: str, sizes: Iterable[int | None]) -> int | None:
        """Return the static size among `sizes`, if any. Raise if there are two different ones."""
        static_sizes = sorted({size for size in sizes if size is not None})
        if len(static_sizes) > 1:
            raise self.error(f"expected equal {description}, but got {static_sizes[0]} and {static_sizes[1]}")
        return static_sizes[0] if static_sizes else None

    def get_common_rank_shapes(self, values: Sequence[Value]) -> list[Shape]:
        """Return the shapes of the ranked `values`. Raise if their ranks differ."""
        shapes = [shape for shape in map(get_ranked_shape, values) if shape is not None]
        self.join_sizes("operand ranks", map(len, shapes))
        return shapes

    def check_axis(self, axis: int, shape: Shape | None) -> None:
        if axis < 0 or (shape is not None and axis >= len(shape)):
            bound = "the rank" if shape is None else len(shape)
            raise self.error(f"expected an axis from 0 to less than {bound}, but got {axis}")

    def check_zero_points(self, *zero_points: Value, exempt_types: str = "i8") -> None:
        """Raise if one of `zero_points` is a nonzero constant of a type that is not in `exempt_types`."""
        for zero_point in zero_points:
            element_type = get_element_type(zero_point)
            if (value := get_constant_splat(zero_point)) and str(element_type).lstrip(
                "su"
            ) not in exempt_types.split():
                raise self.error(f"expected a zero point of 0 for {element_type}, but got {value}")


class SingleResultOp(TosaOp):
    output = Result(TENSOR)


class NanModeOp(Op):
    """An op that either propagates or ignores NaN operands."""

    nan_mode = Property(NAN_MODE, default="PROPAGATE")
    format: ClassVar[str | None] = ENUM_FORMAT
