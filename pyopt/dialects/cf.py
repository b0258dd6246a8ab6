"""The cf dialect: branches between blocks."""

from collections.abc import Sequence
from typing import Any, Self

from pyopt.ir import (
    Block,
    DenseElementsAttr,
    IntegerAttr,
    IntegerType,
    Op,
    Operand,
    Operands,
    OptionalProperty,
    ParseError,
    Property,
    Successor,
    Successors,
    Type,
    Value,
    VectorType,
    i1,
)
from pyopt.ir.constraints import INTEGER
from pyopt.ir.core import Effect
from pyopt.ir.properties import DENSE_I32_ARRAY, STRING, make_attribute_codec
from pyopt.ir.traits import PURE, TERMINATOR
from pyopt.syntax import Fields, Printer, builds, prints

Edge = tuple[Block, Sequence[Value]]
"""A successor block and its successor operands."""


class AssertOp(Op, name="cf.assert"):
    """Abort with an error message if the condition is false."""

    arg = Operand(i1)
    msg = Property(STRING)
    format = "$arg `,` $msg attr-dict"

    def get_effects(self) -> Sequence[Effect]:
        return [("write", None)]


class BranchOpInterface(Op):
    """Base class of terminators whose trailing operands are forwarded to the successors, in order."""

    traits = PURE | TERMINATOR

    def get_successor_operand_counts(self) -> Sequence[int]:
        """Return the number of operands forwarded to each successor."""
        return self.segments[1:]

    def get_successor_operand_indices(self, successor_index: int) -> range:
        operand_counts = self.get_successor_operand_counts()
        start_index = len(self.operands) - sum(operand_counts[successor_index:])
        return range(start_index, start_index + operand_counts[successor_index])

    @property
    def edges(self) -> list[Edge]:
        operand_counts = self.get_successor_operand_counts()
        start_index, edges = len(self.operands) - sum(operand_counts), list[Edge]()
        for block, operand_count in zip(self.successors, operand_counts):
            edges.append((block, self.operands[start_index : start_index + operand_count]))
            start_index += operand_count
        return edges

    def get_possible_edges(self, selector: int) -> list[Edge]:
        """Return the possible edges if the first operand is `selector`, as in `IntegerAttr.value`."""
        return self.edges

    def set_edges(self, edges: Sequence[Edge]) -> None:
        """Replace the successors and their operands with `edges`. The caller must notify the rewriter."""
        non_forwarded_operands = self.operands[
            : len(self.operands) - sum(self.get_successor_operand_counts())
        ]
        self.successors = [block for block, _ in edges]
        self.set_operands(non_forwarded_operands + [value for _, values in edges for value in values])
        self._set_successor_operand_counts([len(values) for _, values in edges])

    def _set_successor_operand_counts(self, counts: list[int]) -> None:
        if self.segments:
            self.segments = (1, *counts)


class UnconditionalBranch(BranchOpInterface):
    """Base class of terminators that forward all their operands to their only successor."""

    dest_operands = Operands()
    dest = Successor()
    format = "$dest (`(` $dest_operands^ `:` type($dest_operands) `)`)? attr-dict"

    def get_successor_operand_counts(self) -> Sequence[int]:
        return (len(self.operands),)

    def get_successor_operand_indices(self, successor_index: int) -> range:
        return range(len(self.operands))


class BranchOp(UnconditionalBranch, name="cf.br"):
    """Branch unconditionally to `dest`."""


class CondBranchOp(BranchOpInterface, name="cf.cond_br"):
    """Branch to `true_dest` or `false_dest` according to `condition`."""

    condition = Operand(i1)
    true_dest_operands = Operands()
    false_dest_operands = Operands()
    branch_weights = OptionalProperty(DENSE_I32_ARRAY)
    true_dest = Successor()
    false_dest = Successor()
    format = (
        "$condition (`weights` `(` $branch_weights^ `)`)? `,` "
        "$true_dest (`(` $true_dest_operands^ `:` type($true_dest_operands) `)`)? `,` "
        "$false_dest (`(` $false_dest_operands^ `:` type($false_dest_operands) `)`)? attr-dict"
    )

    def get_possible_edges(self, selector: int) -> list[Edge]:
        return [self.edges[not selector]]

    def verify(self) -> None:
        if self.branch_weights:
            self.expect_count(self.branch_weights, 2, "branch weight")
            if not any(self.branch_weights):
                raise self.error(
                    f"expected a nonzero entry in 'branch_weights', but got {list(self.branch_weights)}"
                )


def _create_case_values_attr(case_values: Sequence[int], flag_type: Type) -> DenseElementsAttr | None:
    values = [IntegerAttr(case_value, flag_type) for case_value in case_values]
    return DenseElementsAttr.from_scalars(VectorType([len(values)], flag_type), values) if values else None


class SwitchLike(BranchOpInterface):
    """Base class of terminators that select a successor by the value of the integer `flag`."""

    flag = Operand(INTEGER)
    default_operands = Operands()
    case_operands = Operands()
    case_values = OptionalProperty(make_attribute_codec("a dense array of integers", DenseElementsAttr))
    case_operand_segments = Property(DENSE_I32_ARRAY)
    default_destination = Successor()
    case_destinations = Successors()

    @classmethod
    def build(cls, flag: Value, default: Edge, cases: Sequence[tuple[int, Edge]]) -> Self:
        return cls(
            flag,
            default[1],
            [value for _, (_, values) in cases for value in values],
            case_values=_create_case_values_attr([case_value for case_value, _ in cases], flag.type),
            case_operand_segments=[len(values) for _, (_, values) in cases],
            default_destination=default[0],
            case_destinations=[block for _, (block, _) in cases],
        )

    @property
    def cases(self) -> list[tuple[int, Edge]]:
        """The value (as in `IntegerAttr.value`) and the edge of each case."""
        values = self.case_values
        if values is None:
            return []
        return [
            (int(values.get_scalar(case_index).value), edge) for case_index, edge in enumerate(self.edges[1:])
        ]

    def get_possible_edges(self, selector: int) -> list[Edge]:
        return [next((edge for value, edge in self.cases if value == selector), self.edges[0])]

    def get_successor_operand_counts(self) -> Sequence[int]:
        operand_counts = (self.segments[1], *self.case_operand_segments)
        # Successors are checked through these counts, before `verify` runs.
        if (
            len(operand_counts) != len(self.successors)
            or min(operand_counts) < 0
            or sum(operand_counts[1:]) != self.segments[2]
        ):
            raise self.error(
                "expected 'case_operand_segments' to have one non-negative size per case, with the "
                f"sum {self.segments[2]}, but got {list(operand_counts[1:])}"
            )
        return operand_counts

    def _set_successor_operand_counts(self, counts: list[int]) -> None:
        self.segments = (1, counts[0], sum(counts[1:]))
        self.set_fields(case_operand_segments=counts[1:])

    @classmethod
    def normalize_parsed_fields(cls, fields: Fields) -> None:
        if not isinstance(flag_type := fields["type(flag)"], IntegerType):
            raise ParseError(f"expected an integer flag for '{cls.name}', but got {flag_type}")
        fields["case_values"] = _create_case_values_attr(fields.pop("numbers"), flag_type)

    def verify(self) -> None:
        values = self.case_values
        if values is not None and values.type.element_type is not self.flag.type:
            raise self.error(
                f"expected 'case_values' of type {self.flag.type}, but got {values.type.element_type}"
            )
        self.expect_count(self.case_destinations, values.type.element_count if values else 0, "case")


class SwitchOp(SwitchLike, name="cf.switch"):
    """Branch to the case destination whose value equals `flag`, or to `default_destination`."""

    format = "$flag `:` type($flag) `,` custom<cf_switch_cases>"


@builds("cf_target")
def _parse_successor(
    label: str, forwarded_operands: tuple[list[str], list[Type]] | None
) -> tuple[str, list[str], list[Type]]:
    return label, *(forwarded_operands or ([], []))


@builds("cf_switch_cases", "llvm_switch_cases")
def _parse_switch_cases(default: Any, *cases_and_attributes: Any) -> Fields:
    *cases, attributes = cases_and_attributes
    targets = [target for _, target in cases]
    return {
        "default_destination": default[0],
        "default_operands": default[1],
        "type(default_operands)": default[2],
        "numbers": [case_value for case_value, _ in cases],
        "case_destinations": [label for label, _, _ in targets],
        "case_operands": [name for _, names, _ in targets for name in names],
        "type(case_operands)": [operand_type for _, _, types in targets for operand_type in types],
        "case_operand_segments": tuple([len(names) for _, names, _ in targets]),
        "attributes": attributes,
    }


def format_edge(printer: Printer, edge: Edge) -> str:
    """Return the label of the successor of `edge`, followed by its operands in parentheses if it has any."""
    block, values = edge
    return printer.format_label(block) + (f"({printer.format_typed_values(values)})" if values else "")


@prints("cf_switch_cases")
def _print_switch_cases(printer: Printer, op: SwitchOp) -> str:
    mask = (1 << op.flag.type_as(IntegerType).width) - 1
    lines = [
        f"{printer.newline}  {key}: {format_edge(printer, edge)}"
        for key, edge in [
            ("default", op.edges[0]),
            *[(case_value & mask, edge) for case_value, edge in op.cases],
        ]
    ]
    attributes = printer.format_attr_dict(op, ("case_values", "case_operand_segments"))
    return f"[{','.join(lines)}{printer.newline if op.case_values else ''}]{attributes}"
