"""The globals of the ml_program dialect, in which torch-mlir keeps the state of a model."""

from collections.abc import Sequence

from pyopt.dialects.global_like import GlobalLike
from pyopt.ir import (
    Flag,
    Op,
    Operand,
    OptionalProperty,
    Property,
    Result,
    Type,
    Value,
)
from pyopt.ir.core import Effect
from pyopt.ir.properties import ATTRIBUTE, STRING, SYMBOL_REF, TYPE
from pyopt.ir.symbols import SymbolTableCollection
from pyopt.ir.traits import PURE
from pyopt.syntax import Printer, prints


class GlobalOp(GlobalLike, name="ml_program.global"):
    """Define a global variable. Without a `value`, it is undefined until it is written."""

    sym_visibility = OptionalProperty(STRING)
    type = Property(TYPE)
    is_mutable = Flag()
    value = OptionalProperty(ATTRIBUTE)
    format = (
        "custom<global_visibility>($sym_visibility) (`mutable` $is_mutable^)? $sym_name"
        " (`(` $value^ `)`)? `:` $type attr-dict"
    )

    @property
    def value_type(self) -> Type:
        return self.type

    @property
    def constant(self) -> bool:
        return not self.is_mutable

    def verify(self) -> None:
        if self.value is None and not self.is_mutable:
            raise self.error(f"expected an initial value for the immutable global {self.sym_name!r}")


@prints("global_visibility")
def _print_visibility(printer: Printer, visibility: str | None) -> str:
    return visibility or "public"


class GlobalAccessOp(Op):
    """The base class of the ops that load or store the global `symbol`."""

    symbol = Property(SYMBOL_REF, key="global")

    @property
    def accessed_value(self) -> Value:
        return (self.results or self.operands)[0]

    def get_asm_result_names(self) -> Sequence[str]:
        return [self.symbol] if self.results else []

    def verify_symbol_uses(self, symbols: SymbolTableCollection) -> None:
        global_op = symbols.lookup(self, self.symbol)
        if not isinstance(global_op, GlobalOp):
            raise self.error(f"expected {self.symbol!r} to name an 'ml_program.global' of this module")
        self.expect_types([self.accessed_value.type], [global_op.type], "accessed value")
        if isinstance(self, GlobalLoadConstOp if global_op.is_mutable else GlobalStoreOp):
            expected_kind = "an immutable" if global_op.is_mutable else "a mutable"
            raise self.error(f"expected {self.symbol!r} to name {expected_kind} global")


class GlobalLoadOp(GlobalAccessOp, name="ml_program.global_load"):
    """Return the current value of a global."""

    result = Result()
    format = "$symbol `:` type($result) attr-dict"

    def get_effects(self) -> Sequence[Effect]:
        return [("read", None)]


class GlobalLoadConstOp(GlobalAccessOp, name="ml_program.global_load_const"):
    """Return the value of an immutable global."""

    traits = PURE
    result = Result()
    format = GlobalLoadOp.format


class GlobalStoreOp(GlobalAccessOp, name="ml_program.global_store"):
    """Set a mutable global to `value`."""

    value = Operand()
    format = "$symbol `=` $value `:` type($value) attr-dict"

    def get_effects(self) -> Sequence[Effect]:
        return [("write", None)]
