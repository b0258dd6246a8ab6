"""Global variables."""

from typing import Any

from pyopt.dialects.global_like import GlobalLike
from pyopt.dialects.shaped import ALIGNMENT, constrain_static_shape
from pyopt.ir import (
    Attribute,
    Flag,
    MemRefType,
    Op,
    OptionalProperty,
    ParseError,
    Property,
    Result,
    ShapedType,
    TensorType,
    Type,
    TypedAttr,
    unit,
)
from pyopt.ir.constraints import RANKED_MEMREF
from pyopt.ir.elements import Resource
from pyopt.ir.properties import ATTRIBUTE, STRING, SYMBOL_REF, TYPE
from pyopt.ir.symbols import SymbolTableCollection
from pyopt.ir.traits import PURE, SPECULATABLE
from pyopt.syntax import Printer, builds, prints
from pyopt.syntax.element_rules import build_dense_elements, build_resource_elements, build_sparse_elements


class GlobalOp(GlobalLike, name="memref.global"):
    """Declare or define a global memref."""

    sym_visibility = OptionalProperty(STRING)
    type = Property(TYPE)
    initial_value = OptionalProperty(ATTRIBUTE)
    constant = Flag()
    alignment = OptionalProperty(ALIGNMENT)
    format = (
        "($sym_visibility^)? (`constant` $constant^)? $sym_name `:`"
        " custom<memref_global_value>($type, $initial_value) attr-dict"
    )

    @property
    def value_type(self) -> Type:
        return self.type

    def verify(self) -> None:
        global_type, value = self.type, self.initial_value
        if not isinstance(global_type, MemRefType) or not global_type.is_static:
            raise self.error(f"expected 'type' to be a statically shaped memref, but got {global_type}")
        if value is None or value is unit:
            return
        value_type = value.type if isinstance(value, TypedAttr) else None
        if not isinstance(value_type, ShapedType) or (value_type.shape, value_type.element_type) != (
            global_type.shape,
            global_type.element_type,
        ):
            raise self.error(
                f"expected 'initial_value' to have the shape and element type of {global_type}, "
                f"but got {value_type or value}"
            )


@builds("memref_global_value")
def _build_value(global_type: Type, initial: list[Any] | None = None) -> tuple[Type, Attribute | None]:
    if not isinstance(global_type, MemRefType) or not global_type.is_static:
        raise ParseError(f"expected a statically shaped memref type for the global, but got {global_type}")
    if initial is None:
        return global_type, None
    tensor = TensorType(global_type.shape, global_type.element_type)
    match initial:
        case [Resource() as resource]:
            return global_type, build_resource_elements(resource, tensor)
        case [literal]:
            return global_type, build_dense_elements(literal, tensor)
        case [indices, values]:
            return global_type, build_sparse_elements(indices, values, tensor)
    return global_type, unit


@prints("memref_global_value")
def _print_value(printer: Printer, global_type: Type, value: Attribute | None) -> str:
    if value is None:
        return printer.format_attribute(global_type)
    text = (
        "uninitialized"
        if not isinstance(value, TypedAttr)
        else printer.format_attribute(value).removesuffix(f" : {printer.format_attribute(value.type)}")
    )
    return f"{printer.format_attribute(global_type)} = {text}"


class GetGlobalOp(Op, name="memref.get_global"):
    """Return the memref of the global `symbol`."""

    traits = PURE | SPECULATABLE
    symbol = Property(SYMBOL_REF, key="name")
    result = Result(constrain_static_shape(RANKED_MEMREF))
    format = "$symbol `:` type($result) attr-dict"

    def verify_symbol_uses(self, symbols: SymbolTableCollection) -> None:
        target = symbols.lookup(self, self.symbol)
        if not isinstance(target, GlobalOp):
            raise self.error(
                f"expected the symbol {self.symbol!r} to refer to a 'memref.global' in this module"
            )
        self.expect_types(self.result_types, [target.type], "result")
