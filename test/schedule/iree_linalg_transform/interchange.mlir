// RUN: pyopt %s --linalg-interp-transforms --linalg-drop-schedule --mlir-print-local-scope | filecheck %s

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

pdl.pattern @target : benefit(1) {
  %operands = operands
  %types = types
  %op = operation "linalg.generic"(%operands : !pdl.range<value>) -> (%types : !pdl.range<type>)
  rewrite %op with "iree_linalg_transform.apply"
}

iree_linalg_transform.sequence {
  %target = iree_linalg_transform.match @target
  %interchanged = iree_linalg_transform.interchange %target {iterator_interchange = [1, 0]}
}
