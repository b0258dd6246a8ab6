"""`vector.mask` and `vector.print`."""

from collections.abc import Sequence
from typing import Self

from pyopt.dialects.vector.common import MASK, Maskable
from pyopt.ir import (
    Block,
    Body,
    Op,
    Operand,
    Operands,
    OptionalOperand,
    OptionalProperty,
    Property,
    Region,
    Results,
    TensorType,
    Type,
    Value,
    index,
)
from pyopt.ir.constraints import FLOAT, INTEGER, VECTOR, to_constraint
from pyopt.ir.core import Effect
from pyopt.ir.properties import STRING, make_dialect_enum_codec
from pyopt.ir.traits import PURE, RECURSIVE_EFFECTS, TERMINATOR
from pyopt.syntax import Fields, Printer, RegionText, builds, prints


class YieldOp(Op, name="vector.yield"):
    """Yield `values` from the region of `vector.mask`."""

    traits = PURE | TERMINATOR
    values = Operands()
    format = "attr-dict ($values^ `:` type($values))?"


class MaskOp(Op, name="vector.mask"):
    """Apply `mask` to the maskable op in `body`."""

    traits = RECURSIVE_EFFECTS
    mask = Operand(MASK)
    passthru = OptionalOperand()
    outputs = Results()
    body = Body(terminator="vector.yield")
    format = "$mask (`,` $passthru^)? custom<vector_mask_tail>"

    @classmethod
    def build(cls, mask: Value, masked: Op) -> Self:
        """Build a `vector.mask` around the detached op `masked`."""
        block = Block()
        block.insert(YieldOp(block.insert(masked).results))
        return cls(mask, outputs=masked.result_types, body=Region(block))

    @property
    def masked_op(self) -> Op | None:
        return next(iter(self.body.entry.body_ops), None)

    def finalize_parsed_op(self) -> None:
        if self.masked_op is not None and not self.body.entry.terminator.operands:
            self.body.entry.terminator.set_operands(self.masked_op.results)

    def verify(self) -> None:
        block, masked_op = self.body.entry, self.masked_op
        self.expect_count(block.arguments, 0, "block argument")
        if len(block.ops) > 2 or not isinstance(masked_op, Maskable | None):
            raise self.error(
                "expected at most one op, which must be maskable, "
                f"but got {[op.name for op in block.body_ops]}"
            )
        self.expect_types(block.terminator.operand_types, self.result_types, "yielded value")
        if masked_op is not None and block.terminator.operands != masked_op.results:
            raise self.error(f"expected the terminator to yield the results of '{masked_op.name}'")

    def verify_regions(self) -> None:
        masked_op = self.masked_op
        if isinstance(masked_op, Maskable):
            self.expect_types([self.mask.type], [masked_op.get_expected_mask_type()], "mask")
        if self.passthru is not None:
            if isinstance(masked_op, Maskable) and not masked_op.takes_passthru:
                raise self.error(f"expected no 'passthru' operand, which '{masked_op.name}' does not support")
            if isinstance(self.passthru.type, TensorType):
                raise self.error(f"expected a vector as 'passthru', but got {self.passthru.type}")
            self.expect_types([self.passthru.type], self.result_types, "passthru value")


@builds("vector_mask_tail")
def _build_mask(body: RegionText, attributes: object, mask: Type, results: list[Type] | None) -> Fields:
    return {"body": body, "attributes": attributes, "type(mask)": mask, "type(outputs)": results or []}


@prints("vector_mask_tail")
def _print_mask(printer: Printer, op: MaskOp) -> str:
    masked_op = op.masked_op
    line = printer.format_region(op.body, terminator=masked_op is None)[1:-1].strip()
    # The results of the op inside are not named.
    op_text = line.partition(" = ")[2] if masked_op is not None and masked_op.results else line
    types_text = printer.format_attribute(op.mask.type) + printer.format_arrow_types(op.result_types)
    return f"{{ {op_text} }}{printer.format_dictionary(op.attributes)} : {types_text}"


class PrintOp(Op, name="vector.print"):
    """Print a value, punctuation or a string literal."""

    source = OptionalOperand(VECTOR | INTEGER | FLOAT | to_constraint(index))
    punctuation = Property(
        make_dialect_enum_codec(
            "#vector.punctuation<", "no_punctuation newline comma open close", angled=True
        ),
        default="newline",
    )
    string_literal = OptionalProperty(STRING, key="stringLiteral")
    format = "`` custom<vector_printed> oilist(`str` $string_literal | `punctuation` $punctuation) attr-dict"

    def get_effects(self) -> Sequence[Effect]:
        return [("write", None)]

    def verify(self) -> None:
        if self.string_literal is not None and (self.source or self.punctuation != "newline"):
            raise self.error(
                "expected no 'source' or 'punctuation' together with 'stringLiteral'"
                f", but got {"a 'source'" if self.source else repr(self.punctuation)}"
            )


builds("vector_printed")(lambda name, source_type: {"source": name, "type(source)": source_type})


@prints("vector_printed")
def _print_source(printer: Printer, op: PrintOp) -> str:
    if op.source is not None:
        return f" {printer.format_typed_values([op.source])}"
    # mlir-opt would take the next op's result for the operand.
    is_ambiguous = not op.properties and op.next is not None and op.next.results
    return " punctuation <newline>" if is_ambiguous else ""
