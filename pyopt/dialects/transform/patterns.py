"""Transform ops that match PDL patterns."""

from pyopt.dialects.transform.base import FUNCTIONAL_TYPE, Handle, Produced, QueryOp, TransformOp
from pyopt.dialects.transform.control import TopLevelOp
from pyopt.dialects.transform.types import OP_HANDLE
from pyopt.ir import Body, OptionalOperand, Property
from pyopt.ir.properties import SYMBOL_PATH
from pyopt.ir.traits import NO_TERMINATOR, SYMBOL_TABLE


class WithPDLPatternsOp(TopLevelOp, name="transform.with_pdl_patterns"):
    """Apply the nested sequence, with the nested PDL patterns available to `transform.pdl_match`."""

    traits = NO_TERMINATOR | SYMBOL_TABLE
    default_dialect = "transform"
    root = OptionalOperand(OP_HANDLE)
    body = Body()
    format = "($root^ `:` type($root))? attr-dict-with-keyword $body"

    def verify(self) -> None:
        super().verify()
        transform_ops = [op for op in self.body.entry.ops if op.name != "pdl.pattern"]
        if (
            len(transform_ops) != 1
            or not isinstance(transform_ops[0], TransformOp)
            or not transform_ops[0].regions
        ):
            raise self.error("expected its body to contain only 'pdl.pattern' ops and exactly one sequence")
        if self.get_parent_of_type(WithPDLPatternsOp):
            raise self.error("cannot be nested in another 'transform.with_pdl_patterns'")


class PDLMatchOp(QueryOp, name="transform.pdl_match"):
    """Return the ops in `root` that match the PDL pattern `pattern_name`."""

    root = Handle()
    pattern_name = Property(SYMBOL_PATH)
    matched = Produced()
    format = f"$pattern_name `in` $root {FUNCTIONAL_TYPE}"
