"""Partial values: the reduction kinds, and the conversion of a replicated value to a partial one."""

from pyopt.analysis.reductions import get_neutral_element
from pyopt.dialects import linalg, scf
from pyopt.dialects.shard import Axes
from pyopt.ir import (
    FloatType,
    IndexType,
    IntegerType,
    ScalarAttr,
    TransformError,
    Value,
    get_element_type_or_self,
)
from pyopt.rewrite import Rewriter
from pyopt.transforms.shard.layouts import DeviceGroup
from pyopt.transforms.utils.shapes import create_cast_if_needed, create_empty_like

REDUCTION_OF_COMBINER = {
    "addf": "sum",
    "addi": "sum",
    "mulf": "product",
    "muli": "product",
    "maximumf": "max",
    "maxsi": "max",
    "minimumf": "min",
    "minsi": "min",
    "andi": "bitwise_and",
    "ori": "bitwise_or",
    "xori": "bitwise_xor",
}
"""Collectives compare signless integers as signed, and propagate NaN: `maxui` and `maxnumf` have no kind."""

_NON_IDEMPOTENT_KINDS = {"sum": "add", "product": "mul", "bitwise_xor": "xor"}
"""The arith op of each kind under which equal copies do not reduce to the same value."""


def create_lead_value_or_identity(
    rewriter: Rewriter, value: Value, grid: str, axes: Axes, identity: ScalarAttr
) -> Value:
    """Return a value that is `value` on the first device of each group, and `identity` on the others."""
    if_op = rewriter.insert(scf.IfOp.build(DeviceGroup(rewriter, grid, axes).create_is_lead(), [value.type]))
    rewriter.at_end(if_op.then_region.entry).insert(scf.YieldOp([value]))
    else_rewriter = rewriter.at_end(if_op.else_region.entry)
    fill_op = linalg.FillOp(
        [else_rewriter.create_constant(identity, identity.type)], [create_empty_like(else_rewriter, value)]
    )
    else_rewriter.insert(
        scf.YieldOp([create_cast_if_needed(else_rewriter, else_rewriter.value(fill_op), value.type)])
    )
    return if_op.results[0]


def create_partial_value(rewriter: Rewriter, value: Value, grid: str, axes: Axes, kind: str) -> Value:
    """Return a partial value whose `kind` reduction along `axes` is the replicated `value`."""
    element_type = get_element_type_or_self(value.type)
    if kind == "generic":
        raise TransformError(
            "cannot create a partial value of the reduction kind 'generic', which has no neutral element"
            f" of type {element_type}"
        )
    if kind not in _NON_IDEMPOTENT_KINDS:
        return value
    is_integer = isinstance(element_type, IndexType) or (
        isinstance(element_type, IntegerType) and not element_type.signedness
    )
    if not is_integer and (not isinstance(element_type, FloatType) or kind == "bitwise_xor"):
        raise TransformError(
            f"cannot create a partial '{kind}' reduction with the element type {element_type}"
        )
    identity = get_neutral_element(_NON_IDEMPOTENT_KINDS[kind] + ("i" if is_integer else "f"), element_type)
    return create_lead_value_or_identity(rewriter, value, grid, axes, identity)
