"""Value bounds analysis: the bounds, order and equality of `index` values and of dimension sizes.

    compute_constant_upper_bound(ValueDim(tile, 0))  # 4, for a slice of size `affine.min(4, %n - %i)`
    are_equal(ValueDim(a, 1), n)

A result holds wherever all queried values are in scope. Index arithmetic is assumed not to overflow.
"""

from collections.abc import Hashable, Sequence
from functools import reduce

from pyopt.analysis import inequalities
from pyopt.analysis.affine_simplify import count_divisions
from pyopt.analysis.destinations import get_same_shape_source
from pyopt.analysis.inequalities import MAX_BOUND_FACTS, LinearExpr
from pyopt.interfaces.control_flow import LoopLikeOpInterface
from pyopt.interfaces.shapes import (
    ShapedDimOpInterface,
    ShapeProduct,
    ShapeSum,
    ValueDim,
    get_shape_expr,
)
from pyopt.interfaces.value_bounds import IndexExpr, MinMaxExpr, RangeExpr, ValueBoundsOpInterface
from pyopt.ir import (
    AffineBinary,
    AffineConstant,
    AffineDim,
    AffineExpr,
    AffineMap,
    AffineSymbol,
    Op,
    ShapedType,
    Value,
    fold_to_int_or_value,
    get_shape,
    index,
)

MAX_SHAPE_STEPS = 32
"""Updates of a tensor that one size query traverses."""

MAX_NESTED_BOUNDS = 16
"""Minima, maxima, loops and divisions in a row that one index query traverses."""

Variable = int | Value | ValueDim


class ValueBoundsConstraintSet:
    """Maps variables to linear expressions, and collects the inequalities that their definitions imply."""

    def __init__(self) -> None:
        self._exprs: dict[Hashable, LinearExpr] = {}
        self._inequalities: list[LinearExpr] = []
        self._unknown_count = 0
        self._budget = MAX_BOUND_FACTS
        self._depth = 0

    def assume_nonnegative(self, linear_expr: LinearExpr) -> None:
        """Add the constraint `linear_expr >= 0`."""
        self._inequalities.append(linear_expr)

    def is_nonnegative(self, linear_expr: LinearExpr) -> bool:
        """Return whether the constraints imply `linear_expr >= 0`."""
        return inequalities.implies_nonnegative(self._inequalities, linear_expr)

    def compute_upper_bound(self, linear_expr: LinearExpr) -> int | None:
        """Return an inclusive constant upper bound of `linear_expr`, or `None` if none is known."""
        return inequalities.compute_maximum(self._inequalities, linear_expr)

    def compute_lower_bound(self, linear_expr: LinearExpr) -> int | None:
        """Return an inclusive constant lower bound of `linear_expr`, or `None` if none is known."""
        bound = self.compute_upper_bound(-linear_expr)
        return None if bound is None else -bound

    def get_expr(self, variable: Variable) -> LinearExpr:
        """Return the linear expression for `variable`, and add the constraints of its definition."""
        if isinstance(variable, int):
            return LinearExpr(variable)
        if variable not in self._exprs:
            self._budget -= 1
            linear_expr = None
            if self._budget >= 0 and self._depth < MAX_NESTED_BOUNDS:
                # In a graph region a value may depend on itself.
                self._exprs[variable] = self._add_unknown()
                linear_expr = (
                    self._linearize_dim(*variable)
                    if isinstance(variable, ValueDim)
                    else self._linearize_value(variable)
                )
            self._exprs[variable] = linear_expr = linear_expr or self._add_unknown()
            if isinstance(variable, ValueDim):
                self.assume_nonnegative(linear_expr)
        return self._exprs[variable]

    def forget_values_in(self, op: Op) -> None:
        """Assign new variables to the values defined in `op`, as for another execution of `op`."""

        def is_nested(key: Hashable) -> bool:
            value = key[0] if isinstance(key, tuple) else key
            return isinstance(value, Value) and op.contains(value)

        self._exprs = {key: expr for key, expr in self._exprs.items() if not is_nested(key)}

    def get_map_exprs(self, affine_map: AffineMap, operands: Sequence[Variable]) -> list[LinearExpr]:
        """Return the linear expression for each result of `affine_map` applied to `operands`."""

        def linearize(expr: AffineExpr) -> LinearExpr:
            if isinstance(expr, AffineDim | AffineSymbol):
                return self.get_expr(operands[expr.position + affine_map.dim_count * expr.is_symbolic])
            if isinstance(expr, AffineConstant):
                return LinearExpr(expr.value)
            assert isinstance(expr, AffineBinary)
            return self._linearize_binary(expr.operator, linearize(expr.lhs), linearize(expr.rhs))

        return [linearize(expr) for expr in affine_map.results]

    def _add_unknown(self) -> LinearExpr:
        self._unknown_count += 1
        return LinearExpr(0, {self._unknown_count: 1})

    def _get_or_add_unknown(self, key: Hashable) -> LinearExpr:
        """Return the unknown that is associated with `key`."""
        return self._exprs.get(key) or self._exprs.setdefault(key, self._add_unknown())

    def _linearize_binary(self, operator: str, lhs: LinearExpr, rhs: LinearExpr) -> LinearExpr:
        if operator == "+":
            return lhs + rhs
        if operator == "*":
            return self._linearize_product(lhs, rhs)
        divisor = rhs.value
        if divisor is None or divisor <= 0:
            result = self._get_or_add_unknown((operator, lhs.key, rhs.key))
            if operator == "mod" and divisor is None:
                self._inequalities += result, rhs - result - 1
            return result
        if operator == "ceildiv":
            return self._linearize_floordiv(lhs + (divisor - 1), divisor)
        return (
            lhs - self._linearize_floordiv(lhs, divisor) * divisor
            if operator == "mod"
            else self._linearize_floordiv(lhs, divisor)
        )

    def _linearize_product(self, lhs: LinearExpr, rhs: LinearExpr) -> LinearExpr:
        if rhs.value is not None:
            return lhs * rhs.value
        if lhs.value is not None:
            return rhs * lhs.value
        return self._get_or_add_unknown(("*", *sorted([lhs.key, rhs.key])))

    def _linearize_floordiv(self, linear_expr: LinearExpr, divisor: int) -> LinearExpr:
        if quotient := (linear_expr - linear_expr.constant % divisor).divide_exactly(divisor):
            return quotient
        if (key := ("floordiv", linear_expr.key, divisor)) not in self._exprs:
            multiple = self._get_or_add_unknown(key) * divisor
            self._inequalities += linear_expr - multiple, multiple + (divisor - 1) - linear_expr
        return self._exprs[key]

    def _add_min_max_bound(self, linear_exprs: list[LinearExpr], sign: int) -> LinearExpr:
        """Return the minimum of `linear_exprs` if `sign` is 1, and their maximum if it is -1."""
        if len(linear_exprs) == 1:
            return linear_exprs[0]
        result = self._get_or_add_unknown((sign, *sorted([linear_expr.key for linear_expr in linear_exprs])))
        lower_bounds = [self.compute_lower_bound(linear_expr * sign) for linear_expr in linear_exprs]
        if None not in lower_bounds:
            self.assume_nonnegative(result * sign - min([bound or 0 for bound in lower_bounds]))
        self._inequalities += [(linear_expr - result) * sign for linear_expr in linear_exprs]
        return result

    def _add_range_bound(
        self, lower: LinearExpr, upper_bounds: list[LinearExpr], step: LinearExpr
    ) -> LinearExpr:
        step_count = self._add_unknown()
        range_value = lower + step_count * max(step.value or 1, 1)
        self._inequalities += step_count, *[upper_bound - range_value - 1 for upper_bound in upper_bounds]
        return range_value

    def _linearize_value(self, value: Value) -> LinearExpr | None:
        if value.type is not index:
            return None
        if isinstance(constant := fold_to_int_or_value(value), int):
            return LinearExpr(constant)
        if (definition := _get_definition(value)) is None:
            return None
        adds_inequalities = value.op is None or _has_min_max_or_division(definition)
        self._depth += adds_inequalities
        linear_expr = self._linearize(definition)
        self._depth -= adds_inequalities
        return linear_expr

    def _linearize_dim(self, value: Value, dim: int) -> LinearExpr | None:
        if not isinstance(value.type, ShapedType):
            return None
        origin = value
        for _ in range(MAX_SHAPE_STEPS):
            if (extent := get_shape(origin.type)[dim]) is not None:
                return LinearExpr(extent)
            source = get_same_shape_source(origin)
            if source is None or not isinstance(source.type, ShapedType):
                return (
                    self._linearize_shape_model(value, dim)
                    if origin is value
                    else self.get_expr(ValueDim(origin, dim))
                )
            origin = source
        return self._get_or_add_unknown((origin, dim, "size"))

    def _linearize_shape_model(self, value: Value, dim: int) -> LinearExpr | None:
        expr = get_shape_expr(value, dim)
        return None if expr is None else self._linearize(expr)

    def get_bound_exprs(self, bound: IndexExpr, *, is_max: bool) -> list[LinearExpr]:
        """Return expressions whose minimum, or with `is_max` whose maximum, equals `bound`."""
        if isinstance(bound, MinMaxExpr) and bound.is_max == is_max:
            return self.get_map_exprs(bound.affine_map, bound.operands)
        return [self._linearize(bound)]

    def _linearize(self, expr: IndexExpr) -> LinearExpr:
        if isinstance(expr, MinMaxExpr):
            return self._add_min_max_bound(
                self.get_map_exprs(expr.affine_map, expr.operands), -1 if expr.is_max else 1
            )
        if isinstance(expr, RangeExpr):
            lower_bound = self._linearize(expr.lower)
            return self._add_range_bound(
                lower_bound, self.get_bound_exprs(expr.upper, is_max=False), self.get_expr(expr.step)
            )
        if isinstance(expr, ShapeSum):
            return sum(map(self._linearize, expr.terms), LinearExpr())
        if isinstance(expr, ShapeProduct):
            return reduce(self._linearize_product, map(self._linearize, expr.factors))
        return self.get_expr(expr)


def _get_definition(value: Value) -> IndexExpr | None:
    """Return the expression for the `index` value `value` that the interfaces of its op provide, if any."""
    if value.op is None:
        loop = LoopLikeOpInterface.get(value.block.parent)
        loop_ranges = (loop.get_ranges() if loop else None) or ()
        return loop_ranges[value.index] if value.index < len(loop_ranges) else None
    if model := ValueBoundsOpInterface.get(value.op):
        return model.get_index_expr(value.index)
    dim_model = ShapedDimOpInterface.get(value.op)
    return dim_model.get_queried_dim() if dim_model else None


def _has_min_max_or_division(expr: IndexExpr) -> bool:
    if not isinstance(expr, MinMaxExpr):
        return False
    results = expr.affine_map.results
    return len(results) > 1 or count_divisions(results[0]) > 0


def compute_constant_bounds(variable: Variable) -> tuple[int | None, int | None]:
    """Return the inclusive lower and upper bound of `variable`. An unknown bound is `None`."""
    constraints = ValueBoundsConstraintSet()
    linear_expr = constraints.get_expr(variable)
    return constraints.compute_lower_bound(linear_expr), constraints.compute_upper_bound(linear_expr)


def compute_constant_upper_bound(variable: Variable) -> int | None:
    """Return an inclusive upper bound of `variable`, or `None` if none is known."""
    constraints = ValueBoundsConstraintSet()
    return constraints.compute_upper_bound(constraints.get_expr(variable))


def is_less_or_equal(lhs: Variable, rhs: Variable) -> bool:
    """Return whether `lhs <= rhs` is provable."""
    constraints = ValueBoundsConstraintSet()
    return constraints.is_nonnegative(constraints.get_expr(rhs) - constraints.get_expr(lhs))


def are_equal(lhs: Variable, rhs: Variable) -> bool:
    """Return whether `lhs == rhs` is provable."""
    if lhs == rhs:
        return True
    lhs_index, rhs_index = [
        fold_to_int_or_value(operand) if isinstance(operand, Value) else operand for operand in (lhs, rhs)
    ]
    if isinstance(lhs_index, int) and isinstance(rhs_index, int):
        return lhs_index == rhs_index
    constraints = ValueBoundsConstraintSet()
    difference = constraints.get_expr(lhs) - constraints.get_expr(rhs)
    return constraints.is_nonnegative(difference) and constraints.is_nonnegative(-difference)
