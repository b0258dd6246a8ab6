"""A function that `shard-annotate` has annotated computes the same values after partitioning."""

from pathlib import Path

from hypothesis import given, settings
from hypothesis import strategies as st
from support.modules import transform_text

from pyopt.passes.semantics import SemanticsCheck

MATMUL = Path(__file__).with_name("shard-annotate.mlir").read_text()


def format_splits(value_index, dimension_by_axis):
    return [
        f"{value_index}:{dimension}:{axis}"
        for axis, dimension in enumerate(dimension_by_axis)
        if dimension >= 0
    ]


DIMENSIONS = st.tuples(st.integers(-1, 1), st.integers(-1, 1))


@settings(max_examples=10)
@given(DIMENSIONS, DIMENSIONS, st.integers(0, 1))
def test_annotated_function_keeps_values(lhs_dimensions, rhs_dimensions, result_dimension):
    arguments = format_splits(0, lhs_dimensions) + format_splits(1, rhs_dimensions)
    options = " ".join(f"arguments={split}" for split in arguments)
    module = transform_text(
        MATMUL,
        f"shard-annotate{{grid=2x3 {options} results=0:{result_dimension}}},"
        "sharding-propagation,shard-partition",
        instruments=[SemanticsCheck(strict=True)],
    )
    assert f"-> tensor<{['3x6', '6x3'][result_dimension]}xf32> {{" in str(module)
