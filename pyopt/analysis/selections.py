"""Matches reductions that select an element and its associated values: argmax, argmin, compare-and-select.

They have many equivalent forms, so no pattern is matched. The body only compares and selects, so it is
evaluated for each ordering of the elements and the accumulators. The outcomes determine its selection order.
"""

import operator
from collections.abc import Collection, Iterator, Mapping
from itertools import permutations, product
from typing import NamedTuple

from pyopt.analysis.reductions import match_combiner
from pyopt.dialects import arith, linalg
from pyopt.ir import FloatType, IndexType, IntegerAttr, IntegerType, Op, Value, i1
from pyopt.ir.effects import is_memory_effect_free
from pyopt.limits import MAX_SELECTED_INITS

_RELATIONS = {name: getattr(operator, name) for name in ("eq", "ne", "lt", "le", "gt", "ge")}
_LOGICAL_OPS = {"arith.andi": operator.and_, "arith.ori": operator.or_, "arith.xori": operator.xor}
_MIN_MAX_PREDICATES = {
    f"arith.{name}{suffix}": mode + relation
    for name, relation in (("max", "gt"), ("min", "lt"))
    for suffix, mode in (("si", "s"), ("ui", "u"), ("imumf", "o"), ("numf", "o"))
}

_Signs = Mapping[int, int]
"""For each init index, the sign of the element minus the accumulator: -1, 0 or 1."""


class SelectionOrder(NamedTuple):
    """A lexicographic order. Each of `keys` is an init index and the strict predicate that selects."""

    keys: tuple[tuple[int, str], ...]
    selects_on_tie: bool

    def selects_element(self, signs: _Signs) -> bool:
        """Return whether the element replaces the accumulator if they compare as `signs`."""
        key_results = (
            signs[init_index] > 0 if predicate[1] == "g" else signs[init_index] < 0
            for init_index, predicate in self.keys
            if signs[init_index]
        )
        return next(key_results, self.selects_on_tie)


class InitSelection(NamedTuple):
    """An init that is set to `element` if `order` selects it. `extremum` names its float min or max op."""

    element: Value
    order: SelectionOrder
    extremum: str = ""
    depends_on_ties: bool = False


class Selection(NamedTuple):
    """`ops` are the body ops that depend on the accumulators. The orders hold if no `nan_keys` are NaN."""

    choices: dict[int, InitSelection]
    ops: list[Op]
    nan_keys: list[int]


class _BodyEvaluator:
    def __init__(self, op: linalg.StructuredOp, elements: dict[int, Value]) -> None:
        self.op, self.elements = op, elements
        self.pairs = {
            (element, op.init_arguments[init_index]): init_index for init_index, element in elements.items()
        }
        self.modes: dict[int, set[str]] = {init_index: set() for init_index in elements}

    def enumerate_signs(self) -> Iterator[_Signs]:
        return (
            dict(zip(self.elements, sign_tuple))
            for sign_tuple in product((-1, 0, 1), repeat=len(self.elements))
        )

    def evaluate(self, signs: _Signs, nans: Collection[Value] = ()) -> dict[int, Value]:
        """Return each init's yielded value under `signs`: its element, accumulator, or another if unknown."""
        resolved_values: dict[Value, Value] = {}
        conditions: dict[Value, bool | None] = {}

        def get_condition(value: Value) -> bool | None:
            if value.type is i1 and isinstance(constant := value.constant, IntegerAttr):
                return bool(constant.value)
            return conditions.get(value)

        for body_op in self.op.body.entry.body_ops:
            operands = [resolved_values.get(value, value) for value in body_op.operands]
            if isinstance(body_op, arith.CmpIOp | arith.CmpFOp):
                conditions[body_op.results[0]] = self._evaluate_comparison(
                    body_op.predicate, operands, signs, nans
                )
            elif body_op.name in _LOGICAL_OPS and None not in (
                operand_conditions := list(map(get_condition, operands))
            ):
                conditions[body_op.results[0]] = _LOGICAL_OPS[body_op.name](*operand_conditions)
            elif (
                isinstance(body_op, arith.SelectOp)
                and (selects_first := get_condition(operands[0])) is not None
            ):
                resolved_values[body_op.results[0]] = operands[1 if selects_first else 2]
            elif body_op.name in _MIN_MAX_PREDICATES and not any(value in nans for value in operands):
                if (
                    selects_first := self._evaluate_comparison(
                        _MIN_MAX_PREDICATES[body_op.name], operands, signs, nans
                    )
                ) is not None:
                    resolved_values[body_op.results[0]] = operands[0 if selects_first else 1]
        return {
            init_index: resolved_values.get(
                self.op.yielded_values[init_index], self.op.yielded_values[init_index]
            )
            for init_index in self.elements
        }

    def _evaluate_comparison(
        self, predicate: str, operands: list[Value], signs: _Signs, nans: Collection[Value]
    ) -> bool | None:
        lhs, rhs = operands
        init_index = self.pairs.get((lhs, rhs), self.pairs.get((rhs, lhs)))
        is_self_comparison = lhs is rhs and any(lhs in value_pair for value_pair in self.pairs)
        if predicate in ("true", "false") or (init_index is None and not is_self_comparison):
            return None
        if lhs in nans or rhs in nans:
            return predicate[0] == "u"
        if predicate in ("ord", "uno"):
            return predicate == "ord"
        if init_index is not None and predicate[-2:] not in ("eq", "ne"):
            self.modes[init_index].add("o" if isinstance(lhs.type, FloatType) else predicate[0])
        sign = (
            0
            if init_index is None
            else signs[init_index]
            if lhs is self.elements[init_index]
            else -signs[init_index]
        )
        return bool(_RELATIONS[predicate[-2:]](sign, 0))

    def enumerate_orders(self) -> Iterator[SelectionOrder]:
        """Yield the orders that the evaluated comparisons allow, simplest first. Only key 0 may be float."""
        modes = {
            init_index: mode
            for init_index, init_modes in self.modes.items()
            if len(init_modes) == 1
            for mode in init_modes
        }
        for inits in (*permutations(modes, 1), *permutations(modes, 2)):
            if all(modes[init_index] != "o" for init_index in inits[1:]):
                for keys in product(
                    *[
                        [(init_index, f"{modes[init_index]}gt"), (init_index, f"{modes[init_index]}lt")]
                        for init_index in inits
                    ]
                ):
                    yield from (SelectionOrder(keys, False), SelectionOrder(keys, True))

    def match_init(
        self, init_index: int, outcomes: list[tuple[_Signs, dict[int, Value]]]
    ) -> InitSelection | None:
        element, accumulator, update_op = (
            self.elements[init_index],
            self.op.init_arguments[init_index],
            self.op.yielded_values[init_index].op,
        )
        is_float = isinstance(element.type, FloatType)
        extremum = update_op.name if update_op and is_float and update_op.name in _MIN_MAX_PREDICATES else ""
        # Equal floats may be zeros of different sign, so the result of a select depends on their order.
        are_ties_identical = not is_float or bool(extremum)

        def is_consistent(order: SelectionOrder, signs: _Signs, yielded_value: Value) -> bool:
            if are_ties_identical and not signs[init_index]:
                return yielded_value in (element, accumulator)
            return yielded_value is (element if order.selects_element(signs) else accumulator)

        for order in self.enumerate_orders():
            if all(
                is_consistent(order, signs, yielded_values[init_index]) for signs, yielded_values in outcomes
            ):
                return InitSelection(
                    element, order, extremum, not (are_ties_identical and init_index in dict(order.keys))
                )
        return None

    def is_nan_sensitive(self, init: int, choices: Mapping[int, InitSelection]) -> bool:
        """Return whether a NaN in `init` or its element has an effect other than keeping the accumulators."""
        value_pair = self.elements[init], self.op.init_arguments[init]
        update_op = self.op.yielded_values[init].op
        compare_ops = [user for user in value_pair[1].users if isinstance(user, arith.CmpFOp)]
        deciding_ops = [update_op] if update_op and choices[init].extremum else compare_ops
        if deciding_ops and all("nnan" in body_op.properties.get("fastmath", ()) for body_op in deciding_ops):
            return False
        for signs, nan_values in product(
            self.enumerate_signs(), (value_pair[:1], value_pair[1:], value_pair)
        ):
            expected = self.evaluate(signs)
            for init_index, choice in choices.items():
                key = choice.order.keys[0][0]
                if self.elements[key] in nan_values or self.op.init_arguments[key] in nan_values:
                    expected[init_index] = self.op.init_arguments[init_index]
            if self.evaluate(signs, nan_values) != expected:
                return True
        return False


def _find_element(yielded: Value, accumulator: Value, ops: Collection[Op]) -> Value | None:
    """Return the only value other than `accumulator` that `ops` may forward to `yielded`, or `None`."""
    visited_values, worklist, leaves = {accumulator}, [yielded], []
    while worklist:
        if (value := worklist.pop()) in visited_values:
            continue
        visited_values.add(value)
        if value.op is None or value.op not in ops:
            leaves.append(value)
        elif isinstance(value.op, arith.SelectOp) or (
            value.op.name in _MIN_MAX_PREDICATES
            and (value is yielded or not isinstance(value.type, FloatType))
        ):
            worklist += value.op.operands[-2:]
        else:
            return None
    return leaves[0] if len(leaves) == 1 else None


def _find_dependent_ops(op: linalg.StructuredOp, inits: list[int]) -> list[Op] | None:
    """Return the ops that depend on the accumulators of `inits`, if they only compare and select."""
    dependent_values, ops = {op.init_arguments[init_index] for init_index in inits}, []
    for body_op in op.body.entry.body_ops:
        if any(value in dependent_values for nested_op in body_op.walk() for value in nested_op.operands):
            is_compare_or_select = isinstance(body_op, arith.CmpIOp | arith.CmpFOp | arith.SelectOp)
            if not (
                is_compare_or_select or body_op.name in _LOGICAL_OPS or body_op.name in _MIN_MAX_PREDICATES
            ):
                return None
            ops.append(body_op)
            dependent_values.update(body_op.results)
    return (
        None
        if any(
            value in dependent_values
            for init_index, value in enumerate(op.yielded_values)
            if init_index not in inits
        )
        else ops
    )


def match_selection(op: linalg.StructuredOp) -> Selection | None:
    """Match the inits of `op` that have no combiner, or one that depends on the order of equal floats."""
    combiners = [match_combiner(op, init_index) for init_index in range(len(op.inits))]
    inits = [
        init_index
        for init_index, combiner in enumerate(combiners)
        if combiner is None or combiner.depends_on_zero_sign
    ]
    inits = [init_index for init_index in inits if not op.init_maps[init_index].is_permutation]
    if (
        not 0 < len(inits) <= MAX_SELECTED_INITS
        or len({op.init_maps[init_index] for init_index in inits}) > 1
    ):
        return None
    if (ops := _find_dependent_ops(op, inits)) is None:
        return None
    elements = {}
    for init_index in inits:
        element = _find_element(op.yielded_values[init_index], op.init_arguments[init_index], set(ops))
        if element is None or element in op.init_arguments:
            return None
        if not isinstance(element.type, IntegerType | IndexType | FloatType):
            return None
        elements[init_index] = element
    evaluator = _BodyEvaluator(op, elements)
    outcomes = [(signs, evaluator.evaluate(signs)) for signs in evaluator.enumerate_signs()]
    choices = {
        init_index: choice for init_index in inits if (choice := evaluator.match_init(init_index, outcomes))
    }
    if len(choices) < len(inits) or any(len(modes) > 1 for modes in evaluator.modes.values()):
        return None
    for keys in [choice.order.keys for choice in choices.values()]:
        # The accumulator of each key must itself be selected by the keys up to it.
        if any(
            choices[init_index].order.keys[: key_index + 1] != keys[: key_index + 1]
            for key_index, (init_index, _) in enumerate(keys)
        ):
            return None
    float_inits = [init_index for init_index in inits if isinstance(elements[init_index].type, FloatType)]
    nan_keys = [init_index for init_index in float_inits if evaluator.is_nan_sensitive(init_index, choices)]
    # If a key is NaN, the op is executed a second time, so it must have no side effects.
    return Selection(choices, ops, nan_keys) if not nan_keys or is_memory_effect_free(op) else None
