"""Translates affine loops, conditions and accesses to integer relations.

An instance of an op is the tuple of the induction variables around it, `[i0, i1, ...]`, from a root op on.
Values that are invariant in the root are isl parameters.
"""

from collections.abc import Sequence

from pyopt.analysis.affine_accesses import Access
from pyopt.analysis.affine_compose import AffineValueMap, compose_map_and_operands
from pyopt.analysis.affine_simplify import simplify_map
from pyopt.analysis.integer_relations import PointSet, Relation, limit_isl_operations, parse_relation
from pyopt.dialects.affine import AffineForOp, AffineIfOp, AffineParallelOp
from pyopt.dialects.affine.scopes import MAX_SYMBOL_STEPS, get_affine_scope, is_valid_symbol
from pyopt.ir import AffineBinary, AffineConstant, AffineDim, AffineExpr, AffineMap, AffineSymbol, Op, Value
from pyopt.ir.affine import cache_expressions
lazy from pyopt.analysis.memory_accesses import has_injective_layout
lazy from pyopt.dialects.affine.control import split_into_groups

type _Texts = tuple[str | None, ...]
"""Expressions in isl syntax, with `None` for each that is not affine."""


def _format_expr(expr: AffineExpr, dims: Sequence[str | None], symbols: Sequence[str | None]) -> str | None:
    """Return `expr` in isl syntax, or `None` if it is semi-affine or uses an input that is `None`."""
    if isinstance(expr, AffineDim | AffineSymbol):
        return (symbols if expr.is_symbolic else dims)[expr.position]
    if isinstance(expr, AffineConstant):
        return f"({expr.value})"
    assert isinstance(expr, AffineBinary)
    if (lhs := _format_expr(expr.lhs, dims, symbols)) is None:
        return None
    if expr.operator == "+":
        rhs = _format_expr(expr.rhs, dims, symbols)
        return rhs and f"({lhs} + {rhs})"
    if not isinstance(expr.rhs, AffineConstant) or (expr.operator != "*" and expr.rhs.value <= 0):
        return None
    templates = {
        "*": "({1} * {0})",
        "mod": "({} mod {})",
        "floordiv": "floor({}/{})",
        "ceildiv": "ceil({}/{})",
    }
    return templates[expr.operator].format(lhs, expr.rhs.value)


@cache_expressions
def _format_map(affine_map: AffineMap, *names: str | None) -> _Texts:
    """Return the results of `affine_map`, whose inputs have `names`."""
    dims, symbols = names[: affine_map.dim_count], names[affine_map.dim_count :]
    return tuple([_format_expr(expr, dims, symbols) for expr in simplify_map(affine_map).results])


class IterationSpace:
    """The instances of an op under `root`. `is_exact` is false if they are over-approximated."""

    def __init__(self, op: Op, root: Op, parameters: dict[Value, str]) -> None:
        self.root, self.parameters = root, parameters
        self.other_root = root
        """A second op whose values are not parameters, for a space that `add_loop` extends into it."""
        self.variables: dict[Value, str] = {}
        self.constraints: list[str] = []
        self.is_exact = True
        path = [op]
        while path[-1] is not root:
            assert path[-1].parent is not None
            path.append(path[-1].parent)
        for parent, child in zip(path[:0:-1], path[-2::-1]):
            if isinstance(parent, AffineForOp):
                self.add_loop(parent.induction_variable, parent.lower, parent.upper, parent.step)
            elif isinstance(parent, AffineParallelOp):
                self._add_parallel_loop(parent)
            elif isinstance(parent, AffineIfOp):
                self._add_condition(parent, child.block is parent.then_region.entry)
            else:
                self.is_exact = False

    def format_results(self, affine_map: AffineMap, operands: Sequence[Value]) -> _Texts:
        """Return each result of `affine_map` in isl syntax, or `None` for one that is not affine."""
        names = [*map(self.variables.get, operands)]
        if None in names:
            affine_map, operands = compose_map_and_operands(affine_map, operands)
            names = [self._get_name(operand) for operand in operands]
        result_texts = _format_map(affine_map, *names)
        self.is_exact &= None not in result_texts
        return result_texts

    def _get_name(self, value: Value) -> str | None:
        if value in self.variables:
            return self.variables[value]
        if (self.root.contains(value) or self.other_root.contains(value)) and not is_valid_symbol(
            value, get_affine_scope(self.root), MAX_SYMBOL_STEPS
        ):
            return None
        return self.parameters.setdefault(value, f"p{len(self.parameters)}")

    def add_loop(self, variable: Value, lower: AffineValueMap, upper: AffineValueMap, step: int) -> None:
        """Append the dimension `variable`, which iterates from `lower` to `upper` by `step`."""
        lower_bounds, upper_bounds = self.format_results(*lower), self.format_results(*upper)
        name = self.variables[variable] = f"i{len(self.variables)}"
        self.constraints += [f"{name} >= {bound}" for bound in lower_bounds if bound]
        self.constraints += [f"{name} < {bound}" for bound in upper_bounds if bound]
        if step != 1 and len(lower_bounds) == 1 and lower_bounds[0]:
            self.constraints.append(f"({name} - {lower_bounds[0]}) mod {step} = 0")
        elif step != 1:
            self.is_exact = False

    def _add_parallel_loop(self, loop: AffineParallelOp) -> None:
        lower_bounds, upper_bounds = (
            [
                (bound[0].with_results(bound_exprs), bound[1])
                for bound_exprs in split_into_groups(bound[0].results, sizes)
            ]
            for bound, sizes in (
                (loop.lower, loop.lower_bounds_groups),
                (loop.upper, loop.upper_bounds_groups),
            )
        )
        for induction_variable, lower_bound, upper_bound, step in zip(
            loop.induction_variables, lower_bounds, upper_bounds, loop.steps
        ):
            self.add_loop(induction_variable, lower_bound, upper_bound, step)

    def _add_condition(self, op: AffineIfOp, is_true: bool) -> None:
        condition = op.condition
        exprs = [expr for expr, _ in condition.constraints]
        expr_texts = self.format_results(
            AffineMap(condition.dim_count, condition.symbol_count, exprs), op.operands
        )
        constraints = [
            f"{text} {'=' if is_equality else '>='} 0"
            for text, (_, is_equality) in zip(expr_texts, condition.constraints)
            if text
        ]
        if is_true:
            self.constraints += constraints
        elif constraints and None not in expr_texts:
            self.constraints.append(f"not ({' and '.join(constraints)})")

    @property
    def depth(self) -> int:
        return len(self.variables)

    def build_domain(self) -> PointSet:
        return parse_relation(self.depth, 0, self.constraints).domain()

    def build_access_relation(self, access: Access) -> Relation:
        """Return the relation from the instances to the elements that `access` may touch."""
        shape = getattr(access.memref and access.memref.type, "shape", None) or ()
        constraints = list(self.constraints)
        if access.memref is None or not access.is_affine or not has_injective_layout(access.memref):
            self.is_exact = False
            return parse_relation(self.depth, len(shape), constraints)
        for dim, (text, extent) in enumerate(zip(self.format_results(*access.subscripts), access.extents)):
            if text and extent:
                constraints.append(f"{text} <= o{dim} < {text} + {extent}")
            else:
                self.is_exact = False
        return parse_relation(self.depth, len(shape), constraints)


@limit_isl_operations
def is_condition_unsatisfiable(op: AffineIfOp) -> bool:
    """Return whether no integer operands satisfy the condition of `op`."""
    return IterationSpace(op.then_region.entry.terminator, op, {}).build_domain().is_empty()
