"""The subset of the OpenMP dialect that `convert-scf-to-openmp` creates."""

from pyopt.ir import (
    Body,
    Op,
    Operands,
    OptionalOperand,
    OptionalProperty,
    ParseError,
    Property,
    SymbolRefAttr,
    Type,
)
from pyopt.ir.constraints import INTEGER
from pyopt.ir.properties import DENSE_BOOL_ARRAY, I64, SYMBOL_NAME, SYMBOL_REF, TYPE, make_array_codec
from pyopt.ir.symbols import SymbolTableCollection
from pyopt.ir.traits import (
    ALLOCATION_SCOPE,
    CONCURRENT_REGIONS,
    ISOLATED,
    NO_TERMINATOR,
    PURE,
    SYMBOL,
    TERMINATOR,
)
from pyopt.syntax import Argument, Fields, Printer, builds, prints
lazy from pyopt.syntax.parsed_fields import RegionText


def _check_clauses(op: Op, *supported_fields: str) -> None:
    """Raise an error if `op` has operands outside `supported_fields`. The others only fix the segments."""
    for field in op.declaration.operands:
        if field.name not in supported_fields and field.get_values(op):
            raise op.error(f"has '{field.name}' operands, which are not supported")


class ParallelOp(Op, name="omp.parallel"):
    """Run `region` on each thread of a new team."""

    traits = ALLOCATION_SCOPE | CONCURRENT_REGIONS
    allocate_vars = Operands()
    allocator_vars = Operands()
    if_expr = OptionalOperand()
    num_threads = OptionalOperand(INTEGER)
    private_vars = Operands()
    reduction_vars = Operands()
    region = Body("any")
    format = "(`num_threads` `(` $num_threads^ `:` type($num_threads) `)`)? $region attr-dict"

    def verify(self) -> None:
        _check_clauses(self, "num_threads")


class WsloopOp(Op, name="omp.wsloop"):
    """Distribute the iterations of the nested `omp.loop_nest` over the threads of the team.

    Each block argument points to the thread's private copy of one of `reduction_vars`.
    """

    traits = NO_TERMINATOR
    allocate_vars = Operands()
    allocator_vars = Operands()
    linear_vars = Operands()
    linear_step_vars = Operands()
    private_vars = Operands()
    reduction_vars = Operands()
    schedule_chunk = OptionalOperand()
    reduction_byref = OptionalProperty(
        DENSE_BOOL_ARRAY.with_predicate("an array<i1: ...> of false", lambda flags: not any(flags))
    )
    reduction_syms = OptionalProperty(make_array_codec(SYMBOL_REF))
    region = Body()
    format = "custom<omp_wsloop>"

    def verify(self) -> None:
        _check_clauses(self, "reduction_vars")
        self.expect_count(self.reduction_syms or (), len(self.reduction_vars), "reduction symbol")
        self.expect_types(self.region.entry.argument_types, self.operand_types, "block argument")
        if (names := [op.name for op in self.region.entry.ops]) != [LoopNestOp.name]:
            raise self.error(f"expected one '{LoopNestOp.name}' in its region, but got {names}")

    def verify_symbol_uses(self, symbols: SymbolTableCollection) -> None:
        for name in self.reduction_syms or ():
            if not isinstance(symbols.lookup(self, name), DeclareReductionOp):
                raise self.error(f"expected the name of an '{DeclareReductionOp.name}', but got {name!r}")


@builds("omp_wsloop")
def _parse_wsloop(
    reductions: list[list[str]] | None, types: list[Type] | None, region: RegionText, attributes: object
) -> Fields:
    reductions, types = reductions or [], types or []
    return {
        "reduction_syms": [name for name, _, _ in reductions] or None,
        "reduction_byref": [False] * len(reductions) or None,
        "reduction_vars": [variable for _, variable, _ in reductions],
        "type(reduction_vars)": types,
        "arguments(region)": [
            Argument(reduction_entry[2], pointer) for reduction_entry, pointer in zip(reductions, types)
        ],
        "region": region,
        "attributes": attributes,
    }


@prints("omp_wsloop")
def _print_wsloop(printer: Printer, op: WsloopOp) -> str:
    reductions_text = ", ".join(
        [
            f"{SymbolRefAttr(name)} {printer.format_values([variable])}"
            f" -> {printer.format_values([argument])}"
            for name, variable, argument in zip(
                op.reduction_syms or (), op.operands, op.region.entry.arguments
            )
        ]
    )
    clause = reductions_text and f"reduction({reductions_text} : {printer.format_types(op.operand_types)}) "
    region = printer.format_region(op.region, arguments=False)
    return f"{clause}{region}{printer.format_dictionary(op.attributes)}"


class LoopNestOp(Op, name="omp.loop_nest"):
    """A rectangular loop nest. `bounds` holds the lower bounds, then the upper bounds, then the steps."""

    allowed_parents = ("omp.wsloop",)
    bounds = Operands()
    collapse_num_loops = Property(I64, default=1)
    region = Body("any")
    format = "custom<omp_loop_nest>"

    def verify(self) -> None:
        if not self.region.blocks or not (induction_types := self.region.entry.argument_types):
            raise self.error("expected at least one induction variable, but got 0")
        self.expect_types(self.operand_types, induction_types[:1] * 3 * len(induction_types), "bound")


@builds("omp_loop_nest")
def _parse_loop_nest(
    names: list[str],
    induction_type: Type,
    lower_bounds: list[str],
    upper_bounds: list[str],
    steps: list[str],
    collapse_count: int | None,
    region: RegionText,
    attributes: object,
) -> Fields:
    if not len(names) == len(lower_bounds) == len(upper_bounds) == len(steps):
        raise ParseError(
            f"expected {len(names)} lower bounds, upper bounds and steps,"
            f" but got {len(lower_bounds)}, {len(upper_bounds)} and {len(steps)}"
        )
    return {
        "bounds": lower_bounds + upper_bounds + steps,
        "type(bounds)": [induction_type] * 3 * len(names),
        "collapse_num_loops": collapse_count,
        "arguments(region)": [Argument(name, induction_type) for name in names],
        "region": region,
        "attributes": attributes,
    }


@prints("omp_loop_nest")
def _print_loop_nest(printer: Printer, op: LoopNestOp) -> str:
    variables = op.region.entry.arguments
    rank = len(variables)
    lower_bounds, upper_bounds, steps = [
        printer.format_values(op.bounds[start_index : start_index + rank])
        for start_index in (0, rank, 2 * rank)
    ]
    collapse_clause = f" collapse({op.collapse_num_loops})" if op.collapse_num_loops > 1 else ""
    return (
        f"({printer.format_values(variables)}) : {printer.format_attribute(variables[0].type)}"
        f" = ({lower_bounds}) to ({upper_bounds}) step ({steps}){collapse_clause}"
        f" {printer.format_region(op.region, arguments=False)}{printer.format_dictionary(op.attributes)}"
    )


class DeclareReductionOp(Op, name="omp.declare_reduction"):
    """Declare a reduction of `reduction_type`: its neutral element and its `combiner`."""

    traits = SYMBOL | ISOLATED
    sym_name = Property(SYMBOL_NAME)
    reduction_type = Property(TYPE, key="type")
    allocator = Body("any")
    initializer = Body("any")
    combiner = Body("any")
    atomic_combiner = Body("any")
    cleanup = Body("any")
    data_pointer = Body("any")
    format = (
        "$sym_name `:` $reduction_type attr-dict-with-keyword (`alloc` $allocator^)? `init` $initializer"
        " `combiner` $combiner (`atomic` $atomic_combiner^)? (`cleanup` $cleanup^)?"
        " (`data_ptr_ptr` $data_pointer^)?"
    )

    def verify(self) -> None:
        if not self.initializer.blocks or not self.combiner.blocks:
            raise self.error(
                "expected non-empty 'init' and 'combiner' regions"
                f", but got an empty '{'combiner' if self.initializer.blocks else 'init'}' region"
            )
        self.expect_types(self.combiner.entry.argument_types, [self.reduction_type] * 2, "combiner argument")


class YieldOp(Op, name="omp.yield"):
    """End an iteration of `omp.loop_nest`, or return `values` from a region of a reduction."""

    traits = PURE | TERMINATOR
    allowed_parents = ("omp.loop_nest", "omp.declare_reduction")
    values = Operands()
    format = "(`(` $values^ `:` type($values) `)`)? attr-dict"


class TerminatorOp(Op, name="omp.terminator"):
    """End the region of an OpenMP construct."""

    traits = PURE | TERMINATOR
    format = "attr-dict"


class BarrierOp(Op, name="omp.barrier"):
    """Wait until every thread of the team has reached this op."""

    format = "attr-dict"
