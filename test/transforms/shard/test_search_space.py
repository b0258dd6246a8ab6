"""The whole-function search adds no precondition to a function."""

import pyopt
from pyopt import execute

# The annotation in the callee makes propagation prefer the whole-function search to the greedy plan.
RESHAPE_TO_DYNAMIC = """shard.grid @g(shape = 4)
func.func @f(%a: tensor<12xf32>) -> tensor<?x6xf32> {
  %sharding = shard.sharding @g split_axes = [[0]] : !shard.sharding
  %x = shard.shard %a to %sharding : tensor<12xf32>
  %y = call @identity(%x) : (tensor<12xf32>) -> tensor<12xf32>
  %e = tensor.expand_shape %y [[0, 1]] output_shape [2, 6] : tensor<12xf32> into tensor<2x6xf32>
  %c = tensor.cast %e : tensor<2x6xf32> to tensor<?x6xf32>
  %n = arith.negf %c : tensor<?x6xf32>
  %r = arith.mulf %n, %c : tensor<?x6xf32>
  return %r : tensor<?x6xf32>
}
func.func private @identity(%a: tensor<12xf32>) -> tensor<12xf32> {
  %sharding = shard.sharding @g split_axes = [[0]] : !shard.sharding
  %x = shard.shard %a to %sharding : tensor<12xf32>
  return %x : tensor<12xf32>
}"""


def test_annotation_before_reshape_does_not_split_smaller_dynamic_dimension():
    module = pyopt.parse(RESHAPE_TO_DYNAMIC)
    pyopt.run_pipeline(module, "sharding-propagation")
    annotated_module = module.clone()
    pyopt.run_pipeline(module, "shard-partition")
    assert execute.compare(annotated_module, module, "f").status == "same"
