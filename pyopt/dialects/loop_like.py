"""The base classes, parsing and printing that the loops and conditionals of scf and affine share."""

from collections.abc import Collection, Sequence

from pyopt.dialects.indexing_utils import drop_indices
from pyopt.ir import Block, Body, Op, ParseError, Region, Results, Type, Value, index
from pyopt.ir.diagnostics import format_count
from pyopt.ir.traits import ALLOCATION_SCOPE, RECURSIVE_EFFECTS, SPECULATABLE
from pyopt.syntax import Argument, Fields, Printer, builds
lazy from pyopt.rewrite import Rewriter

ParsedIterArgs = tuple[Sequence[Sequence[str]], Sequence[Type]]
"""`(%a = %x) -> (f32)` as parsed: the pairs of SSA names, and the types."""


class LoopLike(Op):
    """An op that may execute its regions repeatedly."""

    traits = RECURSIVE_EFFECTS | ALLOCATION_SCOPE


class CountedLoop(LoopLike):
    """A loop with one block, whose arguments are the induction variables and then the iter args."""

    outputs = Results()
    region = Body()

    @property
    def rank(self) -> int:
        return 1

    @property
    def body(self) -> Block:
        return self.regions[0].blocks[0]

    @property
    def induction_variables(self) -> list[Value]:
        return self.body.arguments[: self.rank]

    @property
    def iter_args(self) -> list[Value]:
        """The block arguments of the loop-carried values."""
        return self.body.arguments[self.rank :]

    @property
    def inits(self) -> list[Value]:
        """The operands that are the initial values of the results."""
        return self.operands[len(self.operands) - len(self.results) :]

    def get_tied_init(self, value: Value) -> Value:
        """Return the init that corresponds to the result or iter arg `value`."""
        return self.inits[value.index - (0 if value.op else self.rank)]

    def set_inits(self, values: Sequence[Value]) -> None:
        self.set_fields(**{self.declaration.operands[-1].name: values})

    def add_iter_args(self, rewriter: Rewriter, inits: Sequence[Value]) -> list[Value]:
        """Append iter args and results for `inits` in place, and return the new iter args."""
        self.append_operands(inits)
        add_results(self, [init.type for init in inits])
        rewriter.notify_modified(self)
        return [self.body.add_argument(init.type, init.location) for init in inits]

    def erase_iter_args(self, rewriter: Rewriter, indices: Collection[int]) -> None:
        """Erase the iter args and results at `indices`, which must be unused."""
        self.set_inits(drop_indices(self.inits, indices))
        self.body.erase_arguments([i + self.rank for i in indices])
        erase_results(self, indices)
        rewriter.notify_modified(self)

    def verify_arguments(self, inits: Sequence[Value], induction_type: Type = index) -> None:
        argument_types = [induction_type] * self.rank
        if inits or self.results:
            init_types = [value.type for value in inits]
            self.expect_types(self.result_types, init_types, "result")
            argument_types += init_types
        self.expect_types(self.body.argument_types, argument_types, "block argument")


class SequentialLoop(CountedLoop):
    """A loop with one induction variable, in which each iteration yields the iter args of the next."""

    @property
    def induction_variable(self) -> Value:
        return self.body.arguments[0]

    @property
    def yielded(self) -> list[Value]:
        return self.body.terminator.operands

    def add_iter_args(self, rewriter: Rewriter, inits: Sequence[Value]) -> list[Value]:
        """Append iter args for `inits`, which the terminator yields unchanged, and return them."""
        arguments = super().add_iter_args(rewriter, inits)
        self.body.terminator.append_operands(arguments)
        rewriter.notify_modified(self.body.terminator)
        return arguments

    def erase_iter_args(self, rewriter: Rewriter, indices: Collection[int]) -> None:
        rewriter.set_operands(self.body.terminator, drop_indices(self.yielded, indices))
        super().erase_iter_args(rewriter, indices)

    def verify_regions(self) -> None:
        verify_yields(self)


class Conditional(Op):
    """An op that executes one of two regions. The else region may be empty."""

    traits = RECURSIVE_EFFECTS | SPECULATABLE
    outputs = Results()
    then_region = Body()
    else_region = Body("optional")

    @property
    def then_block(self) -> Block:
        return self.then_region.entry

    @property
    def else_block(self) -> Block | None:
        return self.else_region.entry if self.else_region.blocks else None

    def verify(self) -> None:
        verify_no_region_arguments(self)
        if self.results and self.else_block is None:
            raise self.error(
                f"expected an else region for {format_count(len(self.results), 'result')}, but got none"
            )

    def verify_regions(self) -> None:
        verify_yields(self)


def verify_no_region_arguments(op: Op) -> None:
    for region_index, region in enumerate(op.regions):
        if region.blocks and (argument_count := len(region.entry.arguments)):
            raise op.error(f"expected no arguments in region #{region_index}, but got {argument_count}")


def verify_yields(op: Op) -> None:
    """Verify that each region of `op` yields the result types of `op`."""
    for region in op.regions:
        if region.blocks and ((terminator := region.blocks[0].terminator).operands or op.results):
            op.expect_types(terminator.operand_types, op.result_types, "yielded value")


def add_results(op: Op, result_types: Sequence[Type]) -> list[Value]:
    """Append results of `result_types` to `op` in place, and return them."""
    new_results = [Value(value_type, op, i) for i, value_type in enumerate(result_types, len(op.results))]
    op.results += new_results
    return new_results


def erase_results(op: Op, indices: Collection[int]) -> None:
    """Erase the unused results of `op` at `indices` in place."""
    assert not any(op.results[i].uses for i in indices), "a result is still used"
    op.results = drop_indices(op.results, indices)
    for i, value in enumerate(op.results):
        value.index = i


def build_single_block_region(terminator: Op | None, argument_types: Sequence[Type] = ()) -> Region:
    """Return a region with one block that has `argument_types` and contains `terminator`, if any."""
    block = Block(argument_types)
    if terminator is not None:
        block.insert(terminator)
    return Region(block)


@builds("loop_carried")
def parse_iter_args(assignments: Sequence[Sequence[str]] | None, types: Sequence[Type]) -> ParsedIterArgs:
    assignments = assignments or ()
    if len(assignments) != len(types):
        raise ParseError(
            f"expected {format_count(len(assignments), 'type')} for the iter args, but got {len(types)}"
        )
    return assignments, types


def build_loop_fields(
    induction_names: Sequence[str],
    iter_args: ParsedIterArgs | None,
    inits: str,
    induction_type: Type = index,
    region: str = "region",
) -> Fields:
    """Return the parsed fields of a loop's block arguments, results and operand field `inits`."""
    assignments, types = iter_args or ((), ())
    arguments = [Argument(name, induction_type) for name in induction_names]
    arguments += [Argument(assignment[0], value_type) for assignment, value_type in zip(assignments, types)]
    return {
        inits: [assignment[1] for assignment in assignments],
        f"type({inits})": types,
        "type(outputs)": types,
        f"arguments({region})": arguments,
    }


def print_iter_args(printer: Printer, loop: CountedLoop, keyword: str = "iter_args") -> str:
    if not loop.results:
        return ""
    assignments = printer.format_assignments(loop.iter_args, loop.inits)
    return f" {keyword}({assignments}) -> ({printer.format_value_types(loop.results)})"


def print_loop_body(
    printer: Printer, loop: CountedLoop, *elided_attributes: str, terminator: bool | None = None
) -> str:
    """Return the text of the region of `loop`, and of its attributes except `elided_attributes`."""
    region = printer.format_region(loop.region, arguments=False, terminator=terminator)
    return f" {region}{printer.format_attr_dict(loop, elided_attributes)}"
