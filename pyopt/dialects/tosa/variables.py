"""Variables: tensors that keep their value from one call to the next."""

from pyopt.dialects.global_like import GlobalLike
from pyopt.dialects.shaped import may_have_same_shape
from pyopt.dialects.tosa.base import get_element_type
from pyopt.dialects.tosa.shapes import create_integer_elements
from pyopt.ir import (
    Attribute,
    DenseElementsAttr,
    ElementsAttr,
    FloatType,
    IntegerAttr,
    IntegerType,
    Op,
    OpaqueType,
    Operand,
    OptionalProperty,
    ParseError,
    Property,
    Result,
    Shape,
    TensorType,
    Type,
    Value,
    index,
)
from pyopt.ir.constraints import TENSOR
from pyopt.ir.properties import ATTRIBUTE, SYMBOL_NAME, TYPE, PropertyCodec
from pyopt.ir.symbols import SymbolTableCollection
from pyopt.limits import MAX_RANK
from pyopt.syntax import Printer, builds, prints


def _decode_shape(attribute: Attribute) -> Shape | None:
    if not isinstance(attribute, DenseElementsAttr) or attribute.type.element_type is not index:
        return None
    if attribute.type.rank != 1 or (rank := attribute.type.element_count) > MAX_RANK:
        return None
    sizes = [scalar.signed for scalar in attribute.get_stored_scalars() if isinstance(scalar, IntegerAttr)]
    sizes = sizes * rank if attribute.is_splat else sizes
    return tuple([None if size == -1 else size for size in sizes]) if min(sizes, default=0) >= -1 else None


_SHAPE: PropertyCodec[Shape] = PropertyCodec(
    "a 1-D tensor of index sizes",
    _decode_shape,
    lambda shape: create_integer_elements([-1 if size is None else size for size in shape], index),
)


class VariableOp(GlobalLike, name="tosa.variable"):
    """Define a mutable tensor. Without a `value`, it is undefined until it is written."""

    shape = Property(_SHAPE, key="var_shape")
    element_type = Property(TYPE, key="type")
    value = OptionalProperty(ATTRIBUTE, key="initial_value")
    format = "$sym_name attr-dict custom<tosa_variable>($shape, $element_type, $value)"

    @property
    def value_type(self) -> TensorType:
        return TensorType(self.shape, self.element_type)

    def verify(self) -> None:
        if not isinstance(self.element_type, IntegerType | FloatType | OpaqueType):
            raise self.error(f"expected a numeric element type, but got {self.element_type}")
        if self.value and not (isinstance(self.value, ElementsAttr) and self.value.type is self.value_type):
            raise self.error(
                f"expected 'initial_value' to be of type {self.value_type}, but got {self.value}"
            )


@builds("tosa_variable")
def _build_variable(type_or_value: Attribute) -> tuple[Shape, Type, Attribute | None]:
    value = type_or_value if isinstance(type_or_value, ElementsAttr) else None
    tensor_type = value.type if value else type_or_value
    if not isinstance(tensor_type, TensorType):
        raise ParseError(f"expected a ranked tensor type or its elements, but got {type_or_value}")
    return tensor_type.shape, tensor_type.element_type, value


@prints("tosa_variable")
def _print_variable(printer: Printer, shape: Shape, element_type: Type, value: Attribute | None) -> str:
    return f"{'=' if value else ':'} {printer.format_attribute(value or TensorType(shape, element_type))}"


class VariableAccessOp(Op):
    """The base class of the ops that read or write the variable `symbol`."""

    symbol = Property(SYMBOL_NAME, key="name")

    @property
    def tensor(self) -> Value:
        return (self.results or self.operands)[0]

    def verify_symbol_uses(self, symbols: SymbolTableCollection) -> None:
        variable = symbols.lookup(self, self.symbol)
        if not isinstance(variable, VariableOp):
            raise self.error(f"expected {self.symbol!r} to name a 'tosa.variable' of this module")
        if get_element_type(self.tensor) is not variable.element_type or not may_have_same_shape(
            self.tensor.type, variable.value_type
        ):
            raise self.error(
                f"expected the variable's type {variable.value_type}, but got {self.tensor.type}"
            )


class VariableReadOp(VariableAccessOp, name="tosa.variable_read"):
    output = Result(TENSOR)
    format = "$symbol attr-dict `:` type($output)"


class VariableWriteOp(VariableAccessOp, name="tosa.variable_write"):
    input = Operand(TENSOR)
    format = "$symbol attr-dict `,` $input `:` type($input)"
