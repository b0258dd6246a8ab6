"""The conditional, the loop and the custom op of the tosa dialect."""

from collections.abc import Sequence
from typing import Any

from pyopt.dialects.scf import sequential  # noqa: F401 (registers the syntax that the two while loops share)
from pyopt.dialects.shaped import may_have_same_shape
from pyopt.dialects.tosa.base import FORMAT, get_element_type
from pyopt.ir import (
    Block,
    Body,
    FunctionType,
    Op,
    Operand,
    Operands,
    ParseError,
    Property,
    Region,
    Results,
    TensorType,
    Type,
    Value,
    i1,
)
from pyopt.ir.constraints import TENSOR, Constraint
from pyopt.ir.properties import STRING
from pyopt.ir.traits import PURE, RECURSIVE_EFFECTS, TERMINATOR
from pyopt.ir.types import format_result_types
from pyopt.syntax import Fields, Printer, RegionText, builds, prints

_CONDITION = Constraint(
    "a tensor of one i1",
    lambda t: (
        TENSOR.with_element_constraint(i1).accepts(t)
        and (not isinstance(t, TensorType) or set(t.shape) <= {1, None})
    ),
)


class YieldOp(Op, name="tosa.yield"):
    traits = PURE | TERMINATOR
    inputs = Operands(TENSOR)
    format = "$inputs attr-dict `:` type($inputs)"


class _RegionOp(Op):
    traits = RECURSIVE_EFFECTS
    outputs = Results(TENSOR)

    def check_types(self, description: str, actual: Sequence[Value], expected: Sequence[Value]) -> None:
        if len(actual) != len(expected) or not all(
            get_element_type(lhs) is get_element_type(rhs) and may_have_same_shape(lhs.type, rhs.type)
            for lhs, rhs in zip(actual, expected)
        ):
            expected_text, actual_text = (
                ", ".join(str(value.type) for value in values) for values in (expected, actual)
            )
            raise self.error(f"expected {description} of types ({expected_text}), but got ({actual_text})")

    def get_yielded_values(self, region: Region) -> list[Value]:
        self.expect_terminator(region.entry, YieldOp, "each region")
        return region.entry.terminator.operands


class IfOp(_RegionOp, name="tosa.cond_if"):
    """Run `then_graph` or `else_graph` on `inputs`, according to `condition`."""

    condition = Operand(_CONDITION)
    inputs = Operands(TENSOR)
    then_graph = Body()
    else_graph = Body()
    format = "custom<tosa_if>"

    def verify_regions(self) -> None:
        for region in self.regions:
            self.check_types("block arguments", region.entry.arguments, self.inputs)
            self.check_types("yielded values", self.get_yielded_values(region), self.results)


class WhileOp(_RegionOp, name="tosa.while_loop"):
    """Run `after` on the loop-carried values while `before` yields true for them."""

    inits = Operands(TENSOR)
    before = Body()
    after = Body()
    format = "custom<scf_while>"

    @property
    def before_block(self) -> Block:
        return self.before.entry

    def verify_regions(self) -> None:
        self.check_types("results", self.results, self.inits)
        for region in self.regions:
            self.check_types("block arguments", region.entry.arguments, self.inits)
        self.check_types("yielded values", self.get_yielded_values(self.after), self.inits)
        types = [value.type for value in self.get_yielded_values(self.before)]
        if len(types) != 1 or not _CONDITION.accepts(types[0]):
            raise self.error(
                f"expected a tensor of one i1 as the condition, but got ({', '.join(map(str, types))})"
            )


class CustomOp(Op, name="tosa.custom"):
    """An op that a backend implements. Its effects are unknown."""

    inputs = Operands(TENSOR)
    operator_name = Property(STRING)
    domain_name = Property(STRING)
    implementation_attrs = Property(STRING)
    outputs = Results(TENSOR)
    format = FORMAT


builds("tosa_if_function_type")(lambda signature: signature)
builds("tosa_if_result_types")(lambda types: FunctionType([], [types] if isinstance(types, Type) else types))


@builds("tosa_if")
def _parse_if(
    condition: str,
    assignments: list[Any] | None,
    condition_type: Type,
    signature: Type | None,
    then_graph: RegionText,
    else_graph: RegionText,
    attributes: object,
) -> Fields:
    signature = signature or FunctionType([], [])
    if not isinstance(signature, FunctionType):
        raise ParseError(f"expected a function type, but got {signature}")
    return {
        "condition": condition,
        "type(condition)": condition_type,
        "inputs": [value for _, value in assignments or ()],
        "type(inputs)": signature.inputs,
        "type(outputs)": signature.results,
        "then_graph": then_graph,
        "else_graph": else_graph,
        "attributes": attributes,
    }


@prints("tosa_if")
def _print_if(printer: Printer, op: IfOp) -> str:
    assignments = input_types = ""
    if op.inputs:
        assignments = f" ({printer.format_assignments(op.then_graph.entry.arguments, op.inputs)})"
        input_types = f" ({printer.format_value_types(op.inputs)})"
    result_types = format_result_types(op.result_types, printer.format_attribute)
    return (
        f"{printer.format_values([op.condition])}{assignments} : {printer.format_value_types([op.condition])}"
        f"{input_types} -> {result_types} {printer.format_region(op.then_graph)}"
        f" else {printer.format_region(op.else_graph)}{printer.format_attr_dict(op)}"
    )
