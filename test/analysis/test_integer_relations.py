"""The memoized integer relations of the affine dependence analysis."""

from pyopt.analysis import integer_relations
from pyopt.analysis.integer_relations import (
    get_constant_range,
    get_extremum,
    limit_isl_operations,
    parse_relation,
)


def test_equal_queries_share_their_result():
    def compute_image():
        return parse_relation(1, 1, ["0 <= i0 < 8", "o0 = 2 * i0 + 1"]).range()

    assert compute_image() is compute_image()
    assert get_constant_range(compute_image()) == range(1, 16)


def test_extremum_numbers_parameters_after_inputs():
    relation = parse_relation(1, 1, ["i0 + p2 <= o0 < i0 + p2 + 4"])
    assert str(get_extremum(relation, is_max=False)) == "d0 + d3"
    assert str(get_extremum(relation, is_max=True)) == "d0 + d3 + 3"


def test_exceeded_limit_gives_none_and_is_not_memoized():
    @limit_isl_operations
    def has_no_solution():
        return parse_relation(1, 1, ["3 * i0 = 6 * o0 + 1"]).is_empty()

    context = integer_relations._get_context()
    context.set_max_operations(1)
    try:
        assert has_no_solution() is None
    finally:
        context.set_max_operations(integer_relations.MAX_ISL_OPERATIONS)
    assert has_no_solution() is True
