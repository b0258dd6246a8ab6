"""LLVM's exception handling."""

from typing import Any

from pyopt.dialects import cf
from pyopt.dialects.llvm.functions import NO_BUNDLES, CallLike, FuncOp, build_call, format_call
from pyopt.dialects.llvm.memory import POINTER
from pyopt.dialects.llvm.types import ArrayType
from pyopt.ir import Flag, Op, Operand, Operands, OptionalProperty, Property, Result, Successor, Type, i32
from pyopt.ir.properties import DENSE_I32_ARRAY
from pyopt.ir.traits import TERMINATOR
from pyopt.syntax import Fields, Printer, builds, prints


class InvokeOp(CallLike, name="llvm.invoke"):
    """Call a function, and continue at `normal_dest`, or at `unwind_dest` if it throws an exception."""

    traits = TERMINATOR
    arguments = Operands()
    normal_operands = Operands()
    unwind_operands = Operands()
    bundle_operands = Operands()
    branch_weights = OptionalProperty(DENSE_I32_ARRAY)
    op_bundle_sizes = Property(NO_BUNDLES, default=())
    normal_dest = Successor()
    unwind_dest = Successor()
    format = "custom<llvm_invoke>"

    def get_successor_operand_indices(self, successor_index: int) -> range:
        start_index = sum(self.segments[: successor_index + 1])
        return range(start_index, start_index + self.segments[successor_index + 1])

    def verify(self) -> None:
        if not isinstance(first_op := self.unwind_dest.first, LandingpadOp):
            actual = f"'{first_op.name}'" if first_op else "an empty block"
            raise self.error(f"expected 'unwind_dest' to start with 'llvm.landingpad', but got {actual}")


@builds("llvm_invoke")
def _build_invoke(
    keywords: list[str],
    callee: str,
    argument_names: list[str] | None,
    normal_target: tuple[str, list[str], list[Type]],
    unwind_target: tuple[str, list[str], list[Type]],
    *signature_parts: Any,
) -> Fields:
    fields = build_call(keywords, callee, argument_names, *signature_parts, is_invoke=True)
    for prefix, (label, names, types) in (("normal", normal_target), ("unwind", unwind_target)):
        fields |= {f"{prefix}_dest": label, f"{prefix}_operands": names, f"type({prefix}_operands)": types}
    return fields


@prints("llvm_invoke")
def _print_invoke(printer: Printer, op: InvokeOp) -> str:
    normal_edge = cf.format_edge(printer, (op.normal_dest, op.normal_operands))
    unwind_edge = cf.format_edge(printer, (op.unwind_dest, op.unwind_operands))
    return format_call(printer, op, f" to {normal_edge} unwind {unwind_edge}")


class LandingpadOp(Op, name="llvm.landingpad"):
    """Receive an exception. Each of `clauses` is a type to catch, or an array of types to filter."""

    clauses = Operands()
    cleanup = Flag()
    result = Result()
    format = "custom<llvm_landingpad>"

    def verify(self) -> None:
        if not self.cleanup and not self.clauses:
            raise self.error("expected 'cleanup' or at least one clause")
        function = self.get_parent_of_type(FuncOp)
        if function and "personality" not in function.attributes:
            raise self.error(f"expected the attribute 'personality' on the function @{function.sym_name}")


builds("llvm_clause")(lambda name, clause_type: (name, clause_type))
builds("llvm_clauses")(lambda *clauses: clauses)


@builds("llvm_landingpad")
def _build_landingpad(
    cleanup: object, clauses: list[tuple[str, Type]], attributes: Any, result_type: Type
) -> Fields:
    return {
        "cleanup": cleanup is not None,
        "clauses": [name for name, _ in clauses],
        "type(clauses)": [clause_type for _, clause_type in clauses],
        "attributes": attributes,
        "type(result)": result_type,
    }


@prints("llvm_landingpad")
def _print_landingpad(printer: Printer, op: LandingpadOp) -> str:
    parts = ["cleanup"] if op.cleanup else []
    for clause in op.clauses:
        keyword = "filter" if isinstance(clause.type, ArrayType) else "catch"
        parts.append(f"({keyword} {printer.format_typed_values([clause])})")
    attributes = printer.format_attr_dict(op, ("cleanup",))
    return f"{' '.join(parts)}{attributes} : {printer.format_attribute(op.result.type)}"


class ResumeOp(Op, name="llvm.resume"):
    """Continue to propagate the exception `value`."""

    traits = TERMINATOR
    value = Operand()
    format = "$value attr-dict `:` type($value)"


class TypeIdOp(Op, name="llvm.intr.eh.typeid.for"):
    """Return the selector with which a landing pad identifies the exception type `type_info`."""

    type_info = Operand(POINTER)
    result = Result(i32)
    format = "$type_info attr-dict `:` functional-type(operands, results)"
