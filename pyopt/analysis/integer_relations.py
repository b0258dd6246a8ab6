"""Relations between integer tuples, with memoized operations. This is the only module that imports islpy."""

import re
from collections.abc import Callable, Iterable, Sequence
from fractions import Fraction
from functools import cache, lru_cache, reduce, wraps
from math import lcm
from typing import Any, ClassVar

lazy import islpy

from pyopt.ir import AffineConstant, AffineDim, AffineExpr
from pyopt.ir.affine import cache_expressions

MAX_ISL_OPERATIONS = 250_000
"""isl operations in one step of the affine dependence analysis. Above it, the result is conservative."""

_memoize = lru_cache(maxsize=512)


@cache
def _get_context() -> Any:
    context = islpy.Context()
    context.set_max_operations(MAX_ISL_OPERATIONS)
    return context


def _reset_operation_count() -> None:
    """Start a step. Each has its own limit, so no result depends on which other steps are memoized."""
    _get_context().reset_operations()


def limit_isl_operations[**P, R](function: Callable[P, R]) -> Callable[P, R | None]:
    """Return a wrapper of `function` that returns `None` if a step exceeds `MAX_ISL_OPERATIONS`."""

    @wraps(function)
    def call_with_limit(*arguments: P.args, **keywords: P.kwargs) -> R | None:
        try:
            return function(*arguments, **keywords)
        except islpy.Error:
            return None

    return call_with_limit


def _wrap_isl_method(name: str) -> Callable[..., Any]:
    """Return a memoized method of `Relation` that calls the islpy method `name`."""

    def call_method(*relations: Relation) -> Relation | bool:
        receiver, *arguments = [relation.isl_object for relation in relations]
        _reset_operation_count()
        result = getattr(receiver, name)(*arguments)
        return result if isinstance(result, bool) else Relation(result)

    return _memoize(call_method)


class Relation:
    """An immutable `islpy.Map`, or an `islpy.Set` as a `PointSet`.

    Relations compare by identity. The same text parses to the same object, and the same operation on the same
    objects returns the same object, so isl solves a query once for all loop nests with the same structure.
    """

    __slots__ = ("isl_object",)

    def __init__(self, isl_object: Any) -> None:
        self.isl_object = isl_object

    apply_domain: ClassVar[Callable[[Relation, Relation], Relation]] = _wrap_isl_method("apply_domain")
    apply_range: ClassVar[Callable[[Relation, Relation], Relation]] = _wrap_isl_method("apply_range")
    intersect: ClassVar[Callable[[Relation, Relation], Relation]] = _wrap_isl_method("intersect")
    intersect_domain: ClassVar[Callable[[Relation, PointSet], Relation]] = _wrap_isl_method(
        "intersect_domain"
    )
    intersect_range: ClassVar[Callable[[Relation, PointSet], Relation]] = _wrap_isl_method("intersect_range")
    subtract: ClassVar[Callable[[Relation, Relation], Relation]] = _wrap_isl_method("subtract")
    union: ClassVar[Callable[[Relation, Relation], Relation]] = _wrap_isl_method("union")
    coalesce: ClassVar[Callable[[Relation], Relation]] = _wrap_isl_method("coalesce")
    reverse: ClassVar[Callable[[Relation], Relation]] = _wrap_isl_method("reverse")
    deltas: ClassVar[Callable[[Relation], PointSet]] = _wrap_isl_method("deltas")
    domain: ClassVar[Callable[[Relation], PointSet]] = _wrap_isl_method("domain")
    range: ClassVar[Callable[[Relation], PointSet]] = _wrap_isl_method("range")
    is_empty: ClassVar[Callable[[Relation], bool]] = _wrap_isl_method("is_empty")
    is_injective: ClassVar[Callable[[Relation], bool]] = _wrap_isl_method("is_injective")
    is_subset: ClassVar[Callable[[Relation, Relation], bool]] = _wrap_isl_method("is_subset")


type PointSet = Relation


def unite(relations: Iterable[Relation]) -> Relation:
    """Return the union of one or more `relations`."""
    return reduce(lambda lhs, rhs: lhs.union(rhs).coalesce(), dict.fromkeys(relations))


def _format_tuple(prefix: str, count: int) -> str:
    return f"[{', '.join([f'{prefix}{position}' for position in range(count)])}]"


def parse_relation(input_count: int, output_count: int, constraints: Sequence[str] = ()) -> Relation:
    """Return the relation `[i0, ...] -> [o0, ...]` under `constraints`, whose parameters are `p0, ...`."""
    return _parse_constraints(input_count, output_count, *constraints)


@lru_cache(maxsize=2048)
def _parse_constraints(input_count: int, output_count: int, *constraints: str) -> Relation:
    condition = " and ".join([f"({constraint})" for constraint in constraints]) or "true"
    parameters = ", ".join(sorted(set(re.findall(r"\bp\d+", condition))))
    tuples_text = f"{_format_tuple('i', input_count)} -> {_format_tuple('o', output_count)}"
    _reset_operation_count()
    return Relation(islpy.Map(f"[{parameters}] -> {{ {tuples_text} : {condition} }}", context=_get_context()))


@_memoize
def get_prefix_relation(count: int, prefix_count: int) -> Relation:
    """Return the relation from a tuple of `count` elements to its first `prefix_count`."""
    return parse_relation(count, prefix_count, [f"i{k} = o{k}" for k in range(prefix_count)])


def format_lexicographic_order(count: int, *, or_equal: bool) -> str:
    """Return the constraint that the first `count` inputs precede the first `count` outputs."""
    text = "0 = 0" if or_equal else "0 = 1"
    for k in reversed(range(count)):
        text = f"i{k} < o{k} or (i{k} = o{k} and ({text}))"
    return text


@_memoize
def project_output(relation: Relation, dim: int) -> Relation:
    """Return `relation` with only its output dimension `dim`."""
    output_count = relation.isl_object.dim(islpy.dim_type.out)
    return relation.apply_range(parse_relation(output_count, 1, [f"o0 = i{dim}"]))


@_memoize
def get_constant_range(point_set: PointSet) -> range | None:
    """Return the smallest range that contains the 1-D set `point_set` for all parameters, or `None`."""
    _reset_operation_count()
    lower_bound, upper_bound = point_set.isl_object.dim_min_val(0), point_set.isl_object.dim_max_val(0)
    return (
        range(lower_bound.to_python(), upper_bound.to_python() + 1)
        if lower_bound.is_int() and upper_bound.is_int()
        else None
    )


@cache_expressions
def get_extremum(relation: Relation, *, is_max: bool) -> AffineExpr | None:
    """Return the minimum or maximum of the only output of `relation`, if one expression defines it.

    The dimensions of the expression are the inputs of `relation`, followed by the parameters `p0, ...`.
    """
    _reset_operation_count()
    extremum = relation.isl_object.lexmax() if is_max else relation.isl_object.lexmin()
    pieces = extremum.as_pw_multi_aff().get_at(0).coalesce().get_pieces()
    for _, function in pieces:
        if len(pieces) == 1 or extremum.is_subset(islpy.Map.from_aff(function)):
            return _convert_aff(function)
    return None


def _convert_aff(function: Any) -> AffineExpr:
    """Return the floor of the `islpy.Aff` `function`, with the dimensions that `get_extremum` describes."""
    dim_types = islpy.dim_type
    terms: list[tuple[Fraction, AffineExpr]] = []
    for dim_type in (dim_types.in_, dim_types.param, dim_types.div):
        for position in range(function.dim(dim_type)):
            if (coefficient := function.get_coefficient_val(dim_type, position)).is_zero():
                continue
            if dim_type == dim_types.div:
                term = _convert_aff(function.get_div(position))
            elif dim_type == dim_types.in_:
                term = AffineDim(position)
            else:
                parameter_index = int(function.get_dim_name(dim_type, position).removeprefix("p"))
                term = AffineDim(function.dim(dim_types.in_) + parameter_index)
            terms.append((Fraction(str(coefficient)), term))
    terms.append((Fraction(str(function.get_constant_val())), AffineConstant(1)))
    denominator = lcm(*[coefficient.denominator for coefficient, _ in terms])
    zero_expr: AffineExpr = AffineConstant(0)
    return (
        sum([term * int(coefficient * denominator) for coefficient, term in terms], zero_expr) // denominator
    )
