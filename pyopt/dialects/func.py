"""The func dialect."""

from collections.abc import Sequence

from pyopt.dialects.function_like import FunctionLike, FunctionReturnOp
from pyopt.ir import (
    Flag,
    FunctionType,
    Op,
    Operand,
    Operands,
    OptionalProperty,
    Property,
    Result,
    Results,
    SymbolRefAttr,
    Type,
)
from pyopt.ir.constraints import make_class_constraint
from pyopt.ir.properties import DICTIONARY, SYMBOL_REF, make_array_codec
from pyopt.ir.symbols import SymbolTableCollection, get_symbol_visibility
from pyopt.ir.traits import CONSTANT, PURE, SPECULATABLE
from pyopt.syntax import Fields


class FuncOp(FunctionLike, name="func.func"):
    """A function definition, or a declaration if `body` is empty."""

    default_dialect = "func"
    no_inline = Flag()

    def verify(self) -> None:
        super().verify()
        if self.is_declaration and get_symbol_visibility(self) == "public":
            raise self.error(
                "expected a function declaration to be private or nested, but got public visibility"
            )

    @property
    def returns(self) -> list[ReturnOp]:
        return [block.last for block in self.body.blocks if isinstance(block.last, ReturnOp)]


class ReturnOp(FunctionReturnOp, name="func.return"):
    """Return `values` from the enclosing function."""

    allowed_parents = ("func.func",)


def _lookup_function(user: Op, name: str, symbols: SymbolTableCollection) -> FuncOp:
    function = symbols.lookup(user, name)
    if not isinstance(function, FuncOp):
        raise user.error(f"expected the symbol {name!r} to refer to a 'func.func' in this module")
    return function


class _CallOpBase(Op):
    arg_attrs = OptionalProperty(make_array_codec(DICTIONARY))
    res_attrs = OptionalProperty(make_array_codec(DICTIONARY))
    outputs = Results()

    def _check_signature(self, arguments: Sequence[Type], function_type: FunctionType) -> None:
        self.expect_types(arguments, function_type.inputs, "argument")
        self.expect_types(self.result_types, function_type.results, "result")


class CallOp(_CallOpBase, name="func.call"):
    """Call the function with the symbol name `callee`."""

    callee = Property(SYMBOL_REF)
    arguments = Operands()
    no_inline = Flag()
    format = "$callee `(` $arguments `)` attr-dict `:` functional-type($arguments, results)"

    def verify_symbol_uses(self, symbols: SymbolTableCollection) -> None:
        self._check_signature(self.operand_types, _lookup_function(self, self.callee, symbols).function_type)


class CallIndirectOp(_CallOpBase, name="func.call_indirect"):
    """Call the function value `callee`."""

    callee = Operand(make_class_constraint("a function", FunctionType))
    arguments = Operands()
    format = "$callee `(` $arguments `)` attr-dict `:` type($callee)"

    @classmethod
    def normalize_parsed_fields(cls, fields: Fields) -> None:
        if isinstance(function_type := fields["type(callee)"], FunctionType):
            fields["type(arguments)"], fields["type(outputs)"] = function_type.inputs, function_type.results

    def verify(self) -> None:
        self._check_signature(self.operand_types[1:], self.callee.type_as(FunctionType))


class ConstantOp(Op, name="func.constant"):
    """Produce a reference to `function` as an SSA value."""

    traits = PURE | SPECULATABLE | CONSTANT
    result_name = "f"
    function = Property(SYMBOL_REF, key="value")
    result = Result()
    format = "attr-dict $function `:` type($result)"

    @property
    def value(self) -> SymbolRefAttr:
        return SymbolRefAttr(self.function)

    def verify_symbol_uses(self, symbols: SymbolTableCollection) -> None:
        function_type = _lookup_function(self, self.function, symbols).function_type
        self.expect_types(self.result_types, [function_type], "result")
