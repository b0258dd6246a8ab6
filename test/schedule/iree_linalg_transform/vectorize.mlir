// RUN: pyopt %s --linalg-interp-transforms --linalg-drop-schedule --mlir-print-local-scope | filecheck %s

// The matmul becomes a vector.contract between transfers.
// CHECK-LABEL: func.func @matmul(%arg0: tensor<6x8xf32>, %arg1: tensor<8x4xf32>, %arg2: tensor<6x4xf32>) -> tensor<6x4xf32> {
// CHECK-NEXT:    %[[C0:.+]] = arith.constant 0 : index
// CHECK-NEXT:    %[[POISON:.+]] = ub.poison : f32
// CHECK-NEXT:    %[[TRANSFER_READ:.+]] = vector.transfer_read %arg0[%[[C0]], %[[C0]]], %[[POISON]] {in_bounds = [true, true]} : tensor<6x8xf32>, vector<6x8xf32>
// CHECK-NEXT:    %[[TRANSFER_READ_2:.+]] = vector.transfer_read %arg1[%[[C0]], %[[C0]]], %[[POISON]] {in_bounds = [true, true]} : tensor<8x4xf32>, vector<8x4xf32>
// CHECK-NEXT:    %[[TRANSFER_READ_3:.+]] = vector.transfer_read %arg2[%[[C0]], %[[C0]]], %[[POISON]] {in_bounds = [true, true]} : tensor<6x4xf32>, vector<6x4xf32>
// CHECK-NEXT:    %[[CONTRACT:.+]] = vector.contract {indexing_maps = [affine_map<(d0, d1, d2) -> (d0, d2)>, affine_map<(d0, d1, d2) -> (d2, d1)>, affine_map<(d0, d1, d2) -> (d0, d1)>], iterator_types = ["parallel", "parallel", "reduction"], kind = #vector.kind<add>} %[[TRANSFER_READ]], %[[TRANSFER_READ_2]], %[[TRANSFER_READ_3]] : vector<6x8xf32>, vector<8x4xf32> into vector<6x4xf32>
// CHECK-NEXT:    %[[TRANSFER_WRITE:.+]] = vector.transfer_write %[[CONTRACT]], %arg2[%[[C0]], %[[C0]]] {in_bounds = [true, true]} : vector<6x4xf32>, tensor<6x4xf32>
// CHECK-NEXT:    return %[[TRANSFER_WRITE]] : tensor<6x4xf32>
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
  %vectorized = iree_linalg_transform.vectorize %target
}
