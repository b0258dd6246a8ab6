// RUN: pyopt %s --linalg-interp-transforms --linalg-drop-schedule --mlir-print-local-scope | filecheck %s

// The named op becomes a linalg.generic.
// CHECK-LABEL: func.func @matmul(%arg0: tensor<6x8xf32>, %arg1: tensor<8x4xf32>, %arg2: tensor<6x4xf32>) -> tensor<6x4xf32> {
// CHECK-NEXT:    %[[GENERIC:.+]] = linalg.generic {indexing_maps = [affine_map<(d0, d1, d2) -> (d0, d2)>, affine_map<(d0, d1, d2) -> (d2, d1)>, affine_map<(d0, d1, d2) -> (d0, d1)>], iterator_types = ["parallel", "parallel", "reduction"]} ins(%arg0, %arg1 : tensor<6x8xf32>, tensor<8x4xf32>) outs(%arg2 : tensor<6x4xf32>) {
// CHECK-NEXT:    ^bb0(%in: f32, %in_0: f32, %out: f32):
// CHECK-NEXT:      %[[MULF:.+]] = arith.mulf %in, %in_0 : f32
// CHECK-NEXT:      %[[ADDF:.+]] = arith.addf %out, %[[MULF]] : f32
// CHECK-NEXT:      linalg.yield %[[ADDF]] : f32
// CHECK-NEXT:    } -> tensor<6x4xf32>
// CHECK-NEXT:    return %[[GENERIC]] : tensor<6x4xf32>
// CHECK-NEXT:  }
func.func @matmul(%lhs: tensor<6x8xf32>, %rhs: tensor<8x4xf32>, %init: tensor<6x4xf32>) -> tensor<6x4xf32> {
  %result = linalg.matmul ins(%lhs, %rhs : tensor<6x8xf32>, tensor<8x4xf32>)
      outs(%init : tensor<6x4xf32>) -> tensor<6x4xf32>
  return %result : tensor<6x4xf32>
}

pdl.pattern @target : benefit(1) {
  %operands = operands
  %types = types
  %op = operation "linalg.matmul"(%operands : !pdl.range<value>) -> (%types : !pdl.range<type>)
  rewrite %op with "iree_linalg_transform.apply"
}

iree_linalg_transform.sequence {
  %target = iree_linalg_transform.match @target
  %generic = iree_linalg_transform.generalize %target
}
