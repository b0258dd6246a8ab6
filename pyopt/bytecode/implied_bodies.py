"""Recognizes the body that a named linalg op implies, which bytecode stores for each op."""

from contextlib import suppress

from pyopt.ir import Block, Op, VerifyError
from pyopt.ir.field_checks import check_fields
from pyopt.ir.locations import get_location_attr


def match_template_block(op: Op) -> Block | None:
    """Return the template block of the unverified `op` if its body equals that, locations included."""
    regions = op.regions
    if op.get_template_block() is None:
        with suppress(VerifyError):
            check_fields(op)
            op.finalize_parsed_op()  # Builds the template block, and replaces the regions.
        op.regions = regions
    template_block = op.get_template_block()
    block_keys = [_get_block_key(block) for region in regions for block in region.blocks]
    return template_block if template_block and block_keys == [_get_block_key(template_block)] else None


def _get_block_key(block: Block) -> list[object]:
    """Return a list that is equal for `block` and a template block only if one is a clone of the other."""
    values = [*block.arguments, *[result for op in block.ops for result in op.results]]
    value_indices = {value: index for index, value in enumerate(values)}
    return [
        [(argument.type, get_location_attr(argument.location)) for argument in block.arguments],
        *[
            (
                type(op),
                get_location_attr(op.location),
                [value_indices.get(operand) for operand in op.operands],
                op.result_types,
                op.properties,
                op.attributes,
                op.segments,
                op.regions,
                op.successors,
            )
            for op in block.ops
        ],
    ]
