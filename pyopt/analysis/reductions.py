"""Matches the combiners with which a structured op accumulates into its inits.

A reduction may be reassociated if each init has a `Combiner`. Each partial reduction then starts from
`identity`, and `create_merge` combines the partial results with the original init.
"""

import math
from collections.abc import Collection
from typing import NamedTuple

from pyopt.dialects import arith
from pyopt.ir import (
    FloatAttr,
    FloatType,
    IndexType,
    IntegerAttr,
    IntegerType,
    Op,
    ScalarAttr,
    TransformError,
    Type,
    Value,
    get_bit_width,
    get_element_type_or_self,
    registry,
)
from pyopt.ir.effects import may_write
from pyopt.rewrite import Rewriter
lazy from pyopt.dialects import linalg

_ASSOCIATIVE = "addi muli andi ori xori maxsi minsi maxui minui addf mulf maximumf minimumf maxnumf minnumf"
_COMBINER_OPS: dict[str, tuple[str, tuple[int, ...]]] = {
    # The op that merges partial results, and the operand indices that the accumulator may have.
    **{f"arith.{kind}": (kind, (0, 1)) for kind in _ASSOCIATIVE.split()},
    "arith.subi": ("addi", (0,)),
    "arith.subf": ("addf", (0,)),
    "math.fma": ("addf", (2,)),
}
_SWAPPED_RELATION = str.maketrans("gl", "lg")
_NEGATED_RELATION = {"gt": "le", "ge": "lt", "lt": "ge", "le": "gt"}


class Combiner(NamedTuple):
    """The associative update of one init.

    `kind` names the associative arith op that is equivalent: "addf", "maxsi" and so on. `ops` lead from the
    accumulator to the yielded value. `element` is set if the update is exactly `kind(element, accumulator)`.
    A compare-and-select takes an element if `element <predicate> accumulator`; on floats it skips NaNs, as
    "maxnumf" and "minnumf" do, but keeps an initial NaN.
    """

    kind: str
    ops: tuple[Op, ...]
    identity: ScalarAttr
    element: Value | None = None
    predicate: str = ""

    @property
    def depends_on_zero_sign(self) -> bool:
        """Whether the result depends on the order in which -0.0 and 0.0 are reduced."""
        return self.predicate.startswith("o") and "nsz" not in _get_fastmath_flags(*self.ops)

    def create_merge(self, rewriter: Rewriter, partial_result: Value, accumulator: Value) -> Value:
        """Create the scalar or elementwise ops that combine `partial_result` with `accumulator`."""
        if self.predicate and isinstance(self.identity, FloatAttr):
            return rewriter.value(
                arith.SelectOp(
                    create_comparison(rewriter, self.predicate, partial_result, accumulator),
                    partial_result,
                    accumulator,
                )
            )
        op_class = registry.find_op(f"arith.{self.kind}")
        assert op_class is not None
        fastmath_flags = {key: value for key, value in self.ops[-1].properties.items() if key == "fastmath"}
        return rewriter.value(op_class(partial_result, accumulator, **fastmath_flags))


def create_comparison(rewriter: Rewriter, predicate: str, lhs: Value, rhs: Value) -> Value:
    """Create an `arith.cmpf` or `arith.cmpi` of `lhs` and `rhs` with `predicate`, and return its result."""
    op_class = arith.CmpFOp if isinstance(get_element_type_or_self(lhs.type), FloatType) else arith.CmpIOp
    return rewriter.value(op_class(lhs, rhs, predicate=predicate))


def get_neutral_element(kind: str, element_type: Type, fastmath: frozenset[str] = frozenset()) -> ScalarAttr:
    """Return the neutral element of the arith op `kind` for `element_type` and the flags `fastmath`."""
    if not isinstance(element_type, FloatType):
        sign_bit = 1 << max(get_bit_width(element_type) - 1, 0)
        neutral_values = {"muli": 1, "andi": -1, "minui": -1, "maxsi": sign_bit, "minsi": sign_bit - 1}
        return IntegerAttr(neutral_values.get(kind, 0), element_type)
    if kind in ("addf", "mulf"):
        return FloatAttr(float(kind == "mulf"), element_type)
    sign = -1.0 if kind.startswith("max") else 1.0
    if kind.endswith("numf") and "nnan" not in fastmath:
        if math.isnan((nan := FloatAttr(math.copysign(math.nan, sign), element_type)).value):
            return nan
    infinity = FloatAttr(math.inf, element_type)
    if math.isinf(infinity.value) and "ninf" not in fastmath:
        return FloatAttr(sign * math.inf, element_type)
    max_finite_bits = infinity.bits if math.isinf(infinity.value) else (1 << element_type.width - 1) - 1
    while not math.isfinite(element_type.format.decode(max_finite_bits)):
        max_finite_bits -= 1
    return FloatAttr(sign * element_type.format.decode(max_finite_bits), element_type)


def _get_fastmath_flags(*ops: Op) -> frozenset[str]:
    return frozenset().union(*[op.properties.get("fastmath", ()) for op in ops])


def _match_chain(accumulator: Value, yielded: Value, mask: Op | None = None) -> Combiner | None:
    """Match a single-use chain of ops of one kind from `accumulator` to `yielded`. Ignore uses by `mask`."""
    ops: list[Op] = []
    combiner_kinds = set()
    value = accumulator
    while value is not yielded:
        if len(uses := [use for use in value.uses if use[0] is not mask]) != 1:
            return None
        ((user, operand_index),) = uses
        kind, accumulator_indices = _COMBINER_OPS.get(user.name, ("", ()))
        if operand_index not in accumulator_indices or user.block is not accumulator.block:
            return None
        ops.append(user)
        combiner_kinds.add(kind)
        value = user.results[0]
    if len(combiner_kinds) != 1 or len(yielded.uses) != 1:
        return None
    is_single_op = mask is None and len(ops) == 1 and ops[0].name == f"arith.{kind}"
    element = ops[0].operands[ops[0].operands[0] is accumulator] if is_single_op else None
    return Combiner(
        kind, tuple(ops), get_neutral_element(kind, yielded.type, _get_fastmath_flags(*ops)), element
    )


def _match_masked_chain(accumulator: Value, yielded: Value) -> Combiner | None:
    """Match a chain on `accumulator` whose result a select may discard, as in a sum of positive elements."""
    mask = yielded.op
    if (
        not isinstance(mask, arith.SelectOp)
        or len(yielded.uses) != 1
        or mask.operands[0].type is yielded.type
    ):
        return None
    updates = [value for value in mask.operands[1:] if value is not accumulator]
    return _match_chain(accumulator, updates[0], mask) if len(updates) == 1 else None


def _match_comparison(compare_op: Op | None, accumulator: Value, *, keeps_if_true: bool) -> Combiner | None:
    """Match the minimum or maximum that `compare_op`, a comparison with `accumulator`, selects."""
    if not isinstance(compare_op, arith.CmpIOp | arith.CmpFOp) or compare_op.operands.count(accumulator) != 1:
        return None
    is_float = isinstance(compare_op, arith.CmpFOp)
    comparison_mode, relation = compare_op.predicate[0], compare_op.predicate[1:]
    if relation not in _NEGATED_RELATION:
        return None
    element = compare_op.operands[compare_op.operands[0] is accumulator]
    if compare_op.operands[0] is accumulator:
        relation = relation.translate(_SWAPPED_RELATION)
    if keeps_if_true:
        relation = _NEGATED_RELATION[relation]
    # If a NaN element replaces the accumulator, the next element replaces the NaN: order matters.
    if (
        is_float
        and (comparison_mode == "u") != keeps_if_true
        and "nnan" not in _get_fastmath_flags(compare_op)
    ):
        return None
    extremum = "max" if relation[0] == "g" else "min"
    kind = f"{extremum}numf" if is_float else f"{extremum}{comparison_mode}i"
    identity = get_neutral_element(kind, accumulator.type, _get_fastmath_flags(compare_op) | {"nnan"})
    return Combiner(kind, (compare_op,), identity, element, ("o" if is_float else comparison_mode) + relation)


def _match_compare_select(accumulator: Value, yielded: Value) -> Combiner | None:
    select_op = yielded.op
    if not isinstance(select_op, arith.SelectOp) or len(accumulator.uses) != 2 or len(yielded.uses) != 1:
        return None
    condition, *selected_values = select_op.operands
    combiner = _match_comparison(condition.op, accumulator, keeps_if_true=selected_values[0] is accumulator)
    if combiner is None or set(selected_values) != {accumulator, combiner.element}:
        return None
    return combiner._replace(ops=(*combiner.ops, select_op))


def match_combiner(op: linalg.StructuredOp, init_index: int) -> Combiner | None:
    """Return the combiner of init `init_index` of `op`, or `None` if the accumulator has other uses."""
    accumulator, yielded_value = op.init_arguments[init_index], op.yielded_values[init_index]
    if not isinstance(accumulator.type, IntegerType | IndexType | FloatType):
        return None
    return match_accumulation(accumulator, yielded_value)


def match_accumulation(accumulator: Value, yielded: Value) -> Combiner | None:
    """Return the combiner that leads from the scalar block argument `accumulator` to `yielded`, or `None`."""
    selection = _match_compare_select(accumulator, yielded)
    if selection and len(selection.ops[0].results[0].uses) == 1:
        return selection
    return _match_chain(accumulator, yielded) or _match_masked_chain(accumulator, yielded)


def find_combiners(op: linalg.StructuredOp, skipped: Collection[int] = ()) -> list[Combiner]:
    """Return the combiner of each init of `op` not in `skipped`. Raise `TransformError` if one has none."""
    combiners = []
    for init_index, accumulator in enumerate(op.init_arguments):
        if init_index in skipped:
            continue
        if (combiner := match_combiner(op, init_index)) is None:
            users = " and ".join(dict.fromkeys([f"'{user.name}'" for user in accumulator.users]))
            update_description = (
                f"updates the accumulator with {users}" if users else "overwrites the accumulator"
            )
            raise TransformError(
                f"the reduction into init #{init_index} cannot be regrouped: expected an associative"
                f" combiner whose result is only yielded, but the body {update_description}"
            )
        combiners.append(combiner)
    return combiners


def has_ordered_effects(op: linalg.StructuredOp) -> bool:
    """Return whether the body of `op` has side effects whose order is observable. Assertions have none."""
    return any(body_op.name != "cf.assert" and may_write(body_op) for body_op in op.read_only_body.body_ops)


def drop_overflow_flags(op: linalg.StructuredOp, rewriter: Rewriter) -> None:
    """Remove the overflow flags of the combiners of `op`: after reordering, a partial result may overflow."""
    for init_index in range(len(op.inits)):
        combiner = match_combiner(op, init_index)
        for combiner_op in combiner.ops if combiner else ():
            if "overflow_flags" in combiner_op.properties:
                rewriter.update(combiner_op, overflow_flags=None)
