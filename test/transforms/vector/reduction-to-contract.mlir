// RUN: pyopt %s --transform-interpreter --mlir-print-local-scope | filecheck %s

// A sum of products becomes a vector.contract.
// CHECK-LABEL: func.func @sum_of_products(%arg0: vector<2x3xf32>, %arg1: vector<2x3xf32>, %arg2: vector<2xf32>) -> vector<2xf32> {
// CHECK-NEXT:    %[[CONTRACT:.+]] = vector.contract {indexing_maps = [affine_map<(d0, d1) -> (d0, d1)>, affine_map<(d0, d1) -> (d0, d1)>, affine_map<(d0, d1) -> (d0)>], iterator_types = ["parallel", "reduction"], kind = #vector.kind<add>} %arg0, %arg1, %arg2 : vector<2x3xf32>, vector<2x3xf32> into vector<2xf32>
// CHECK-NEXT:    return %[[CONTRACT]] : vector<2xf32>
// CHECK-NEXT:  }
func.func @sum_of_products(%source: vector<2x3xf32>, %weights: vector<2x3xf32>, %accumulator: vector<2xf32>) -> vector<2xf32> {
  %product = arith.mulf %source, %weights : vector<2x3xf32>
  %result = vector.multi_reduction <add>, %product, %accumulator [1] : vector<2x3xf32> to vector<2xf32>
  return %result : vector<2xf32>
}

module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op) {
    %function = transform.structured.match ops{["func.func"]} in %root
      : (!transform.any_op) -> !transform.any_op
    transform.apply_patterns to %function {
      transform.apply_patterns.vector.reduction_to_contract
    } : !transform.any_op
    transform.yield
  }
}
