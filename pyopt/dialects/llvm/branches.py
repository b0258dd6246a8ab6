"""LLVM's terminators that stay within a function."""

from pyopt.dialects import cf
from pyopt.ir import Op, Operand, Operands, OptionalProperty, Successor, i1
from pyopt.ir.properties import DENSE_I32_ARRAY
from pyopt.ir.traits import TERMINATOR
from pyopt.syntax import Printer, prints


class BrOp(cf.UnconditionalBranch, name="llvm.br"):
    """Branch to `dest`."""

    has_opaque_properties = True


class CondBrOp(cf.BranchOpInterface, name="llvm.cond_br"):
    """Branch to `true_dest` if `condition` is true, and otherwise to `false_dest`."""

    condition = Operand(i1)
    true_dest_operands = Operands()
    false_dest_operands = Operands()
    branch_weights = OptionalProperty(DENSE_I32_ARRAY)
    true_dest = Successor()
    false_dest = Successor()
    has_opaque_properties = True
    format = cf.CondBranchOp.format


class UnreachableOp(Op, name="llvm.unreachable"):
    """A terminator whose execution is undefined behavior."""

    traits = TERMINATOR
    format = "attr-dict"


class SwitchOp(cf.SwitchLike, name="llvm.switch"):
    """Branch to the case destination whose value equals `flag`, or to `default_destination`."""

    has_opaque_properties = True
    format = "$flag `:` type($flag) `,` custom<llvm_switch_cases>"


@prints("llvm_switch_cases")
def _print_switch_cases(printer: Printer, op: SwitchOp) -> str:
    cases_text = ",".join(
        [f"{printer.newline}  {case_value}: {cf.format_edge(printer, edge)}" for case_value, edge in op.cases]
    )
    attributes = printer.format_attr_dict(op, ("case_values", "case_operand_segments"))
    return (
        f"{cf.format_edge(printer, op.edges[0])} [{cases_text}{cases_text and printer.newline}]{attributes}"
    )
