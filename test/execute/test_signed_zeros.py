"""A sum is -0.0 exactly if all of its terms are, as in IEEE 754."""

import numpy as np
import pytest

import pyopt

MAPS = "[affine_map<(k) -> (k)>, affine_map<(k) -> (k)>, affine_map<(k) -> ()>]"
CONTRACT = f"""vector.contract {{indexing_maps = {MAPS}, iterator_types = ["reduction"]}} %v, %ones, %init
  : vector<4xT>, vector<4xT> into T"""
REDUCTION = "vector.reduction <add>, %v, %init : vector<4xT> into T"
EXTRACT = "\n%r = tensor.extract %sum[] : tensor<T>"
SUMS = {
    "reduce": "%sum = linalg.reduce {arith.addf} ins(%t : tensor<4xT>) outs(%out : tensor<T>)"
    f" dimensions = [0]{EXTRACT}",
    "dot": "%sum = linalg.dot ins(%t, %tensor_ones : tensor<4xT>, tensor<4xT>) outs(%out : tensor<T>)"
    f" -> tensor<T>{EXTRACT}",
    "reduction": f"%r = {REDUCTION}",
    "contract": f"%r = {CONTRACT}",
    "masked_reduction": f"%r = vector.mask %mask {{ {REDUCTION} }} : vector<4xi1> -> T",
    "masked_contract": f"%r = vector.mask %mask {{ {CONTRACT} }} : vector<4xi1> -> T",
}


@pytest.mark.parametrize("element_type", ["f32", "f64", "bf16"])
@pytest.mark.parametrize("name", SUMS)
def test_sum_keeps_the_sign_of_zero(name, element_type):
    text = f"""func.func @main(%t: tensor<4xT>, %v: vector<4xT>, %init: T) -> T {{
      %ones = arith.constant dense<1.0> : vector<4xT>
      %tensor_ones = arith.constant dense<1.0> : tensor<4xT>
      %mask = vector.constant_mask [3] : vector<4xi1>
      %out = tensor.from_elements %init : tensor<T>
      {SUMS[name]}
      return %r : T
    }}"""
    module = pyopt.parse(text.replace("T", element_type))
    for terms, init, expected in [
        ([-0.0] * 4, -0.0, "-0.0"),
        ([-0.0] * 4, 0.0, "0.0"),
        ([-0.0, 0.0, -0.0, -0.0], -0.0, "0.0"),
        ([-1.0, 1.0, -0.0, -0.0], -0.0, "0.0"),
        ([-1.0, -1.0, -0.0, -0.0], -0.0, "-2.0"),
    ]:
        [result] = pyopt.run(module, None, np.array(terms), np.array(terms), init)
        assert str(float(result)) == expected
