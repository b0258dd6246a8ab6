"""`scf.for` and `scf.while`."""

from collections.abc import Sequence
from typing import Any, Self

from pyopt.dialects.loop_like import (
    LoopLike,
    ParsedIterArgs,
    SequentialLoop,
    build_loop_fields,
    parse_iter_args,
    print_iter_args,
    print_loop_body,
)
from pyopt.dialects.scf.branches import YieldOp
from pyopt.ir import (
    Block,
    Body,
    Flag,
    FunctionType,
    IntegerAttr,
    Op,
    Operand,
    Operands,
    ParseError,
    Region,
    Results,
    Type,
    Value,
    i1,
    index,
)
from pyopt.ir.constraints import INTEGER_OR_INDEX
from pyopt.ir.traits import PURE, RECURSIVE_EFFECTS, TERMINATOR
from pyopt.syntax import Fields, Printer, RegionText, builds, prints


class ForOp(SequentialLoop, name="scf.for"):
    """A loop from `lower_bound` to `upper_bound` by `step`, with loop-carried values."""

    lower_bound = Operand(INTEGER_OR_INDEX)
    upper_bound = Operand(INTEGER_OR_INDEX, like="lower_bound")
    step = Operand(INTEGER_OR_INDEX, like="lower_bound")
    init_args = Operands()
    unsigned_cmp = Flag(key="unsignedCmp")
    region = Body(terminator="scf.yield")
    format = "custom<scf_for>"

    @classmethod
    def build(cls, lower: Value, upper: Value, step: Value, inits: Sequence[Value] = ()) -> Self:
        """Build a loop that yields iter args `inits` unchanged. Insert body ops before `body.terminator`."""
        init_types = [value.type for value in inits]
        block = Block([lower.type, *init_types])
        block.insert(YieldOp.create(block.arguments[1:], (), {}, {}))
        return cls.create([lower, upper, step, *inits], init_types, {}, {}, (Region(block),))

    def is_speculatable(self) -> bool:
        # With any other step the induction variable can overflow, so the loop may not terminate.
        step = self.step.constant
        return isinstance(step, IntegerAttr) and step.value == 1

    def verify(self) -> None:
        self.verify_arguments(self.init_args, self.step.type)


@builds("scf_for")
def _parse_for(
    unsigned: object,
    induction_variable: str,
    lower_bound: str,
    upper: str,
    step: str,
    iter_args: ParsedIterArgs | None,
    bound_type: Type | None,
    region: RegionText,
    attributes: object,
) -> Fields:
    bound_type = bound_type or index
    fields = build_loop_fields([induction_variable], iter_args, "init_args", bound_type)
    for name, value in (("lower_bound", lower_bound), ("upper_bound", upper), ("step", step)):
        fields[name], fields[f"type({name})"] = value, bound_type
    return fields | {"unsigned_cmp": bool(unsigned), "region": region, "attributes": attributes}


@prints("scf_for")
def _print_for(printer: Printer, op: ForOp) -> str:
    induction_variable, lower_bound, upper_bound, step = map(
        printer.format_value, [op.induction_variable, *op.operands[:3]]
    )
    text = f"{induction_variable} = {lower_bound} to {upper_bound} step {step}{print_iter_args(printer, op)}"
    if op.step.type is not index:
        text += f"  : {printer.format_attribute(op.step.type)}"
    return f"{'unsigned ' if op.unsigned_cmp else ''}{text}{print_loop_body(printer, op, 'unsigned_cmp')}"


class ConditionOp(Op, name="scf.condition"):
    """Forward `args` to the `after` region if the condition is true, else to the loop results."""

    traits = PURE | TERMINATOR
    allowed_parents = ("scf.while",)
    condition = Operand(i1)
    args = Operands()
    format = "`(` $condition `)` attr-dict ($args^ `:` type($args))?"


class WhileOp(LoopLike, name="scf.while"):
    """A loop that runs `before`, and then `after` while the `scf.condition` is true."""

    traits = RECURSIVE_EFFECTS
    inits = Operands()
    outputs = Results()
    before = Body()
    after = Body()
    format = "custom<scf_while>"

    @property
    def before_block(self) -> Block:
        return self.before.entry

    @property
    def after_block(self) -> Block:
        return self.after.entry

    @property
    def condition_op(self) -> ConditionOp:
        terminator = self.before_block.terminator
        assert isinstance(terminator, ConditionOp)
        return terminator

    @property
    def yield_op(self) -> Op:
        return self.after_block.terminator

    def verify(self) -> None:
        self.expect_terminator(self.before_block, ConditionOp, "the 'before' region")
        self.expect_terminator(self.after_block, YieldOp, "the 'after' region")

    def verify_regions(self) -> None:
        self.expect_types(self.before_block.argument_types, self.operand_types, "first-region argument")
        self.expect_types(self.yield_op.operand_types, self.operand_types, "yielded value")
        self.expect_types(self.condition_op.operand_types[1:], self.result_types, "forwarded value")
        self.expect_types(self.after_block.argument_types, self.result_types, "second-region argument")


@builds("scf_while")
def _parse_while(
    assignments: list[Any] | None,
    function_type: Type,
    before: RegionText,
    after: RegionText,
    attributes: object,
) -> Fields:
    if not isinstance(function_type, FunctionType):
        raise ParseError(f"expected a function type, but got {function_type}")
    fields = build_loop_fields(
        (), parse_iter_args(assignments, function_type.inputs), "inits", region="before"
    )
    return fields | {
        "type(outputs)": function_type.results,
        "before": before,
        "after": after,
        "attributes": attributes,
    }


@prints("scf_while")
def _print_while(printer: Printer, op: WhileOp) -> str:
    inits = f"({printer.format_assignments(op.before_block.arguments, op.operands)}) " if op.operands else ""
    function_type = printer.format_attribute(FunctionType(op.operand_types, op.result_types))
    regions = f"{printer.format_region(op.before, arguments=False)} do {printer.format_region(op.after)}"
    return f"{inits}: {function_type} {regions}{printer.format_attr_dict(op, keyword=True)}"
