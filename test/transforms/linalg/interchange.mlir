// RUN: pyopt %s --transform-interpreter --mlir-print-local-scope | filecheck %s

// The iterator types and the dimensions of the indexing maps are permuted together.
// CHECK-LABEL: func.func @row_sum(%arg0: tensor<3x8xf32>, %arg1: tensor<3xf32>) -> tensor<3xf32> {
// CHECK-NEXT:    %[[GENERIC:.+]] = linalg.generic {indexing_maps = [affine_map<(d0, d1) -> (d1, d0)>, affine_map<(d0, d1) -> (d1)>], iterator_types = ["reduction", "parallel"]} ins(%arg0 : tensor<3x8xf32>) outs(%arg1 : tensor<3xf32>) {
// CHECK-NEXT:    ^bb0(%in: f32, %out: f32):
// CHECK-NEXT:      %[[ADDF:.+]] = arith.addf %in, %out : f32
// CHECK-NEXT:      linalg.yield %[[ADDF]] : f32
// CHECK-NEXT:    } -> tensor<3xf32>
// CHECK-NEXT:    return %[[GENERIC]] : tensor<3xf32>
// CHECK-NEXT:  }
func.func @row_sum(%input: tensor<3x8xf32>, %init: tensor<3xf32>) -> tensor<3xf32> {
  %result = linalg.generic {
      indexing_maps = [affine_map<(i, j) -> (i, j)>, affine_map<(i, j) -> (i)>],
      iterator_types = ["parallel", "reduction"]}
      ins(%input : tensor<3x8xf32>) outs(%init : tensor<3xf32>) {
  ^bb0(%element: f32, %accumulator: f32):
    %sum = arith.addf %element, %accumulator : f32
    linalg.yield %sum : f32
  } -> tensor<3xf32>
  return %result : tensor<3xf32>
}

module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op) {
    %op = transform.structured.match ops{["linalg.generic"]} in %root : (!transform.any_op) -> !transform.any_op
    %interchanged = transform.structured.interchange %op iterator_interchange = [1, 0]
      : (!transform.any_op) -> !transform.any_op
    transform.yield
  }
}
