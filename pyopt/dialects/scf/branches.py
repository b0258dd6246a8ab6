"""Ops that run a region at most once."""

from collections.abc import Sequence
from typing import Any, Self

from pyopt.dialects.loop_like import (
    Conditional,
    build_single_block_region,
    verify_no_region_arguments,
    verify_yields,
)
from pyopt.ir import (
    Bodies,
    Body,
    Flag,
    Op,
    Operand,
    Operands,
    ParseError,
    Property,
    Region,
    Results,
    Type,
    Value,
    i1,
    index,
)
from pyopt.ir.properties import DENSE_I64_ARRAY
from pyopt.ir.traits import PURE, RECURSIVE_EFFECTS, TERMINATOR
from pyopt.syntax import Printer, RegionText, builds, prints


class YieldOp(Op, name="scf.yield"):
    """Yield `values` from a region of an scf op."""

    traits = PURE | TERMINATOR
    allowed_parents = ("scf.execute_region", "scf.for", "scf.if", "scf.index_switch", "scf.while")
    values = Operands()
    format = "attr-dict ($values^ `:` type($values))?"


class IfOp(Conditional, name="scf.if"):
    """Run `then_region` or `else_region` according to `condition`."""

    condition = Operand(i1)
    then_region = Body(terminator="scf.yield")
    else_region = Body("optional", terminator="scf.yield")
    format = """$condition (custom<scf_listed_results>(type($outputs))^)? $then_region (`else` $else_region^)?
        attr-dict"""

    @classmethod
    def build(cls, condition: Value, types: Sequence[Type] = (), *, with_else: bool = False) -> Self:
        """Build an `scf.if`. With result `types` both blocks are empty; otherwise each has a yield."""
        region_count = 2 if types or with_else else 1
        regions = [build_single_block_region(None if types else YieldOp()) for _ in range(region_count)] + [
            Region()
        ]
        return cls(condition, outputs=types, then_region=regions[0], else_region=regions[1])


class ExecuteRegionOp(Op, name="scf.execute_region"):
    """Run `region`, which may have multiple blocks, exactly once."""

    traits = RECURSIVE_EFFECTS
    no_inline = Flag()
    outputs = Results()
    region = Body("any")
    format = "(custom<scf_results>(type($outputs))^)? (`no_inline` $no_inline^)? $region attr-dict"

    def verify(self) -> None:
        if not self.region.blocks:
            raise self.error("expected at least one block, but got 0")
        verify_no_region_arguments(self)

    def verify_regions(self) -> None:
        for block in self.region.blocks:
            if isinstance(block.last, YieldOp):
                self.expect_types(block.last.operand_types, self.result_types, "yielded value")


class IndexSwitchOp(Op, name="scf.index_switch"):
    """Run the case region whose value equals the operand, or `default_region`."""

    traits = RECURSIVE_EFFECTS
    arg = Operand(index)
    cases = Property(DENSE_I64_ARRAY)
    outputs = Results()
    default_region = Body(terminator="scf.yield")
    case_regions = Bodies(terminator="scf.yield")
    format = """$arg attr-dict (`->` type($outputs)^)?
        custom<scf_switch_cases>($cases, $case_regions, $default_region)"""

    def get_case_region(self, value: int) -> Region:
        return self.case_regions[self.cases.index(value)] if value in self.cases else self.default_region

    def verify(self) -> None:
        self.expect_count(self.case_regions, len(self.cases), "case region")
        if len(set(self.cases)) != len(self.cases):
            raise self.error(f"expected unique case values, but got {list(self.cases)}")
        verify_no_region_arguments(self)

    def verify_regions(self) -> None:
        verify_yields(self)


@prints("scf_listed_results")
def _print_listed_results(printer: Printer, result_types: Sequence[Type]) -> str:
    return f"-> ({printer.format_types(result_types)})"


@prints("scf_results")
def _print_results(printer: Printer, result_types: Sequence[Type]) -> str:
    return printer.format_arrow_types(result_types).lstrip()


@builds("scf_switch_cases")
def _parse_switch_cases(*cases_and_default: Any) -> tuple[list[int], list[RegionText], RegionText]:
    *cases, default_region = cases_and_default
    if any(not -(2**63) <= value < 2**63 for value, _ in cases):
        raise ParseError(f"expected case values that fit in 64 bits, but got {[value for value, _ in cases]}")
    return [value for value, _ in cases], [region for _, region in cases], default_region


@prints("scf_switch_cases")
def _print_switch_cases(
    printer: Printer, cases: Sequence[int], regions: list[Region], default: Region
) -> str:
    lines = [
        f"case {value} {printer.format_region(body, terminator=True)}" for value, body in zip(cases, regions)
    ]
    return printer.newline.join(["", *lines, f"default {printer.format_region(default)}"])
