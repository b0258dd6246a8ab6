"""The ops that merge partial reductions."""

import pytest

import pyopt
from pyopt.analysis.reductions import create_comparison
from pyopt.rewrite import Rewriter


@pytest.mark.parametrize("type_format", ["{}", "vector<4x{}>", "tensor<4x{}>"])
@pytest.mark.parametrize(
    ("element_type", "predicate", "expected_name"),
    [("f32", "ugt", "arith.cmpf"), ("i32", "ugt", "arith.cmpi")],
)
def test_comparison_follows_the_element_type(type_format, element_type, predicate, expected_name):
    value_type = type_format.format(element_type)
    module = pyopt.parse(f"func.func @main(%a: {value_type}, %b: {value_type}) {{ return }}")
    block = module.get_child_ops()[0].body.entry
    result = create_comparison(Rewriter().at_start(block), predicate, *block.arguments)
    assert (result.op.name, str(result.type)) == (expected_name, type_format.format("i1"))
