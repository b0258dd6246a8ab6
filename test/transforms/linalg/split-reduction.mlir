// RUN: pyopt %s --transform-interpreter --mlir-print-local-scope | filecheck %s

// The reduction of 8 elements becomes 2 parallel reductions of 4, and one that combines them.
// CHECK-LABEL: func.func @row_sum(%arg0: tensor<3x8xf32>, %arg1: tensor<3xf32>) -> tensor<3xf32> {
// CHECK-NEXT:    %[[EXPAND_SHAPE:.+]] = tensor.expand_shape %arg0 {{\[\[}}0], [1, 2]] output_shape [3, 2, 4] : tensor<3x8xf32> into tensor<3x2x4xf32>
// CHECK-NEXT:    %[[EMPTY:.+]] = tensor.empty() : tensor<3x2xf32>
// CHECK-NEXT:    %[[CONSTANT:.+]] = arith.constant 0.000000e+00 : f32
// CHECK-NEXT:    %[[FILL:.+]] = linalg.fill ins(%[[CONSTANT]] : f32) outs(%[[EMPTY]] : tensor<3x2xf32>) -> tensor<3x2xf32>
// CHECK-NEXT:    %[[GENERIC:.+]] = linalg.generic {indexing_maps = [affine_map<(d0, d1, d2) -> (d0, d1, d2)>, affine_map<(d0, d1, d2) -> (d0, d1)>], iterator_types = ["parallel", "parallel", "reduction"]} ins(%[[EXPAND_SHAPE]] : tensor<3x2x4xf32>) outs(%[[FILL]] : tensor<3x2xf32>) {
// CHECK-NEXT:    ^bb0(%in: f32, %out: f32):
// CHECK-NEXT:      %[[ADDF:.+]] = arith.addf %in, %out : f32
// CHECK-NEXT:      linalg.yield %[[ADDF]] : f32
// CHECK-NEXT:    } -> tensor<3x2xf32>
// CHECK-NEXT:    %[[GENERIC_2:.+]] = linalg.generic {indexing_maps = [affine_map<(d0, d1) -> (d0, d1)>, affine_map<(d0, d1) -> (d0)>], iterator_types = ["parallel", "reduction"]} ins(%[[GENERIC]] : tensor<3x2xf32>) outs(%arg1 : tensor<3xf32>) {
// CHECK-NEXT:    ^bb0(%in: f32, %out: f32):
// CHECK-NEXT:      %[[ADDF_2:.+]] = arith.addf %in, %out : f32
// CHECK-NEXT:      linalg.yield %[[ADDF_2]] : f32
// CHECK-NEXT:    } -> tensor<3xf32>
// CHECK-NEXT:    return %[[GENERIC_2]] : tensor<3xf32>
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
    %init, %fill, %partial, %merge = transform.structured.split_reduction %op {split_factor = 2, insert_split_dimension = 1}
      : (!transform.any_op) -> (!transform.any_op, !transform.any_op, !transform.any_op, !transform.any_op)
    transform.yield
  }
}
