"""Simplified, composed and bounded index expressions agree with plain Python arithmetic."""

import itertools

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pyopt.analysis.affine_compose import MAX_COMPOSED_SIZE
from pyopt.analysis.affine_simplify import fold_redundant_divisions, simplify_expr
from pyopt.analysis.value_bounds import are_equal, compute_constant_bounds, is_less_or_equal
from pyopt.api import parse
from pyopt.dialects.affine import AffineApplyOp
from pyopt.interfaces.shapes import ValueDim
from pyopt.ir import AffineBinary, AffineConstant, AffineDim, AffineMap
from pyopt.rewrite import Rewriter
from pyopt.transforms.affine import builders
from pyopt.transforms.affine.builders import d0, d1, s0, s1
from pyopt.transforms.affine.simplify_by_bounds import simplify_divisions

OPERATORS = {
    "+": lambda a, b: a + b,
    "*": lambda a, b: a * b,
    "floordiv": lambda a, b: a // b,
    "ceildiv": lambda a, b: -(-a // b),
    "mod": lambda a, b: a % b,
}


def evaluate_expr(expr, dims, symbols=()):
    if isinstance(expr, AffineBinary):
        return OPERATORS[expr.operator](
            evaluate_expr(expr.lhs, dims, symbols), evaluate_expr(expr.rhs, dims, symbols)
        )
    if isinstance(expr, AffineConstant):
        return expr.value
    return (dims if isinstance(expr, AffineDim) else symbols)[expr.position]


def expressions(symbols=()):
    """Draw unsimplified affine expressions whose divisors are positive constants or `symbols`."""
    constants = st.integers(-6, 9).map(AffineConstant)
    divisors = st.sampled_from([*map(AffineConstant, (1, 2, 3, 4, 8)), *symbols, *symbols])
    return st.recursive(
        st.sampled_from([d0, d1, *symbols]) | constants,
        lambda subexpressions: (
            st.builds(AffineBinary, st.just("+"), subexpressions, subexpressions)
            | st.builds(AffineBinary, st.just("*"), subexpressions, constants | divisors)
            | st.builds(
                AffineBinary, st.sampled_from(["floordiv", "ceildiv", "mod"]), subexpressions, divisors
            )
        ),
        max_leaves=8,
    )


def parse_entry_block(text):
    return parse(text).regions[0].entry.first.body.entry


@settings(max_examples=settings().max_examples * 12)
@given(expressions([s0, s1]))
def test_simplify_preserves_value(expr):
    simplified_expr = fold_redundant_divisions(simplify_expr(expr))
    for a, b, c, d in itertools.product((-7, 0, 5), (-1, 12), (1, 3), (2, 5)):
        assert evaluate_expr(simplified_expr, (a, b), (c, d)) == evaluate_expr(expr, (a, b), (c, d))


@pytest.mark.parametrize(
    ("expr", "expected"),
    [
        (d1 + 2 * (d0 + d1) - 3, "d0 * 2 + d1 * 3 - 3"),
        ((d0 * 6 + 3) // 9, "(d0 * 2 + 1) floordiv 3"),
        (s0 - s0 % 4, "(s0 floordiv 4) * 4"),
        ((d0 * s0 + s0 * s1) // s0, "d0 + s1"),
        ((s1 - (s1 - d0) % s0 - d0) % s0, "0"),
    ],
)
def test_simplify_returns_normal_form(expr, expected):
    assert str(simplify_expr(expr)) == expected


@settings(max_examples=settings().max_examples * 4)
@given(expressions(), st.integers(-5, 5), st.integers(1, 9), st.integers(1, 4))
def test_bounds_hold_for_every_iteration(expr, start, length, step):
    outer_loop = parse_entry_block(f"""
        func.func @f() {{
          affine.for %i = {start} to {start + length} step {step} {{ affine.for %j = 0 to 4 {{}} }}
          return
        }}""").first
    inner_loop = outer_loop.body.first
    affine_map, induction_variables = (
        AffineMap(2, 0, [expr]),
        [outer_loop.induction_variable, inner_loop.induction_variable],
    )
    lower_bound, upper_bound = compute_constant_bounds(
        Rewriter().at_start(inner_loop.body).value(AffineApplyOp.build(affine_map, induction_variables))
    )
    (simplified_expr,) = simplify_divisions(affine_map, induction_variables).results
    for point in itertools.product(range(start, start + length, step), range(4)):
        assert lower_bound <= evaluate_expr(expr, point) <= upper_bound
        assert evaluate_expr(simplified_expr, point) == evaluate_expr(expr, point)


def test_tile_size_bounds_are_inferred():
    body = parse_entry_block("""
        func.func @f(%t: tensor<?xf32>, %x: f32) {
          %c0 = arith.constant 0 : index
          %c4 = arith.constant 4 : index
          %n = tensor.dim %t, %c0 : tensor<?xf32>
          %r = scf.for %i = %c0 to %n step %c4 iter_args(%a = %t) -> tensor<?xf32> {
            %size = affine.min affine_map<(i)[n] -> (4, n - i)>(%i)[%n]
            %tile = tensor.extract_slice %a[%i] [%size] [1] : tensor<?xf32> to tensor<?xf32>
            %full = linalg.fill ins(%x : f32) outs(%tile : tensor<?xf32>) -> tensor<?xf32>
            %b = tensor.insert_slice %full into %a[%i] [%size] [1] : tensor<?xf32> into tensor<?xf32>
            scf.yield %b : tensor<?xf32>
          }
          return
        }""")
    *_, dim, loop, _ = body.ops
    tile = ValueDim(loop.body.ops[2].results[0], 0)
    assert compute_constant_bounds(tile) == (1, 4)
    assert is_less_or_equal(tile, dim.result)
    assert not are_equal(tile, 4)
    assert are_equal(ValueDim(loop.results[0], 0), dim.result)
    assert compute_constant_bounds(dim.result) == (0, None)


def test_index_builders_fold_and_compose():
    body = parse_entry_block("func.func @f(%n: index) { return }")
    rewriter, (argument,) = Rewriter().at_start(body), body.arguments
    assert builders.make_composed_affine_apply(rewriter, d0 * d1 + 1, [3, 4]) == 13
    assert builders.make_composed_affine_min(rewriter, [s0, s1 - d0], [8, 4, 10]) == 2
    shifted_index = builders.make_composed_affine_apply(rewriter, d0 + 5, [argument])
    assert builders.make_composed_affine_apply(rewriter, d0 - 5, [shifted_index]) is argument
    assert (
        str(builders.make_composed_affine_max(rewriter, [d0, 0], [shifted_index]).op.map)
        == "affine_map<()[s0] -> (s0 + 5, 0)>"
    )


def test_composed_expression_size_is_bounded():
    body = parse_entry_block("func.func @f(%n: index) { return }")
    rewriter, (value,) = Rewriter().at_start(body), body.arguments
    for _ in range(40):
        value = builders.make_composed_affine_apply(rewriter, d0 // 3 + d0 // 5, [value])
    assert len(list(value.op.map.results[0].walk())) <= MAX_COMPOSED_SIZE


def test_semi_affine_normal_form_is_a_fixed_point():
    """Otherwise canonicalization swaps the two divisions until its rewrite limit."""
    normal_form = simplify_expr(d0 // 2 + d0.ceildiv(3) + d0 % s0)
    assert simplify_expr(normal_form) is normal_form
