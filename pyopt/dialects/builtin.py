"""The builtin dialect."""

from pyopt.ir import Body, Op, Operands, OptionalProperty, Results
from pyopt.ir.properties import STRING, SYMBOL_NAME
from pyopt.ir.traits import AFFINE_SCOPE, GRAPH_REGIONS, ISOLATED, NO_TERMINATOR, PURE, SYMBOL, SYMBOL_TABLE


class ModuleOp(Op, name="builtin.module"):
    """A top-level container of ops, with a symbol table."""

    traits = ISOLATED | SYMBOL | SYMBOL_TABLE | NO_TERMINATOR | GRAPH_REGIONS | AFFINE_SCOPE
    default_dialect = "builtin"
    sym_name = OptionalProperty(SYMBOL_NAME)
    sym_visibility = OptionalProperty(STRING)
    body = Body()
    format = "($sym_name^)? attr-dict-with-keyword $body"

    suggested_release: int | None = None
    """The MLIR release inferred from the source text, if it used legacy assembly syntax."""
    is_implicit = False
    """Whether the parser created this module around the top-level ops of the source."""

    def verify(self) -> None:
        self.expect_count(self.body.entry.arguments, 0, "block argument")
        for key in self.attributes:
            if "." not in key:
                raise self.error(f"expected attribute names with a dialect prefix, but got {key!r}")


class UnrealizedConversionCastOp(Op, name="builtin.unrealized_conversion_cast"):
    """Cast `inputs` to the result types during a partial dialect conversion."""

    traits = PURE
    inputs = Operands()
    outputs = Results()
    format = "($inputs^ `:` type($inputs))? `to` type($outputs) attr-dict"

    def verify(self) -> None:
        if not self.outputs:
            raise self.error("expected at least one result, but got 0")
