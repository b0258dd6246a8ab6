"""Parsing and printing of the `ins(...) outs(...)` clauses of structured ops."""

from collections.abc import Sequence

from pyopt.dialects.linalg.structured import StructuredOp
from pyopt.ir import Attribute, TensorType, Type
from pyopt.syntax import Fields, Printer, builds, prints

Attributes = dict[str, Attribute]
TypedNames = tuple[list[str], list[Type]]


def build_operand_fields(
    inputs: TypedNames | None,
    inits: TypedNames | None,
    results: Sequence[Type] | None,
    *attributes: Attributes | None,
) -> Fields:
    fields: Fields = {"type(results)": results or ()}
    fields["inputs"], fields["type(inputs)"] = inputs or ([], [])
    fields["inits"], fields["type(inits)"] = inits or ([], [])
    if any(attributes):
        fields["attributes"] = {k: v for entries in attributes if entries for k, v in entries.items()}
    return fields


@builds("linalg_operands")
def build_fields_with_inferred_results(
    attributes: Attributes | None, inputs: TypedNames | None, inits: TypedNames
) -> Fields:
    results = [init_type for init_type in inits[1] if isinstance(init_type, TensorType)]
    return build_operand_fields(inputs, inits, results, attributes)


@prints("linalg_operands")
def print_operands(printer: Printer, op: StructuredOp) -> str:
    inputs, inits = op.inputs, op.inits
    inputs_text = f"ins({printer.format_typed_values(inputs)})" if inputs else ""
    return f"{inputs_text} outs({printer.format_typed_values(inits)})".lstrip() if inits else inputs_text
