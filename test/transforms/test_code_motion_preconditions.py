"""Ops that CSE and subset hoisting must not merge or move, because they depend on their position."""

import pytest
from support.values import assert_preserves_values


def test_cse_merges_index_ops_only_within_one_structured_op():
    payload = """
#trait = {indexing_maps = [affine_map<(i) -> (i)>], iterator_types = ["parallel"]}
func.func @f(%a: tensor<3xindex>) -> tensor<3xindex> {
  %c1 = arith.constant 1 : index
  %r = linalg.generic #trait outs(%a : tensor<3xindex>) {
  ^bb0(%x: index):
    %outer_index = linalg.index 0 : index
    %iota = linalg.generic #trait outs(%a : tensor<3xindex>) {
    ^bb0(%y: index):
      %inner_index = linalg.index 0 : index
      linalg.yield %inner_index : index
    } -> tensor<3xindex>
    %element = tensor.extract %iota[%c1] : tensor<3xindex>
    %repeated_index = linalg.index 0 : index
    %square = arith.muli %outer_index, %repeated_index : index
    %sum = arith.addi %element, %square : index
    linalg.yield %sum : index
  } -> tensor<3xindex>
  return %r : tensor<3xindex>
}"""
    assert str(assert_preserves_values(payload, "cse")).count("linalg.index") == 2


@pytest.mark.parametrize(("offset", "is_hoisted"), [("1", True), ("%offset", False)])
def test_subset_is_hoisted_above_assertion_only_if_in_bounds(offset, is_hoisted):
    payload = f"""
func.func @f(%a: tensor<4xf32>, %offset: index, %is_in_bounds: i1) -> tensor<4xf32> {{
  %r = affine.for %i = 0 to 3 iter_args(%t = %a) -> tensor<4xf32> {{
    cf.assert %is_in_bounds, "out of bounds"
    %slice = tensor.extract_slice %t[{offset}] [2] [1] : tensor<4xf32> to tensor<2xf32>
    %negated = arith.negf %slice : tensor<2xf32>
    %u = tensor.insert_slice %negated into %t[{offset}] [2] [1] : tensor<2xf32> into tensor<4xf32>
    affine.yield %u : tensor<4xf32>
  }}
  return %r : tensor<4xf32>
}}"""
    inputs = [[1.0, 2.0, 3.0, 4.0], 1, True]
    text = str(assert_preserves_values(payload, "loop-invariant-subset-hoisting", inputs=inputs))
    assert (text.index("tensor.extract_slice") < text.index("cf.assert")) == is_hoisted
