// RUN: pyopt %s --linalg-generalize-named-ops --mlir-print-local-scope | filecheck %s

// Both named ops become linalg.generic.
// CHECK-LABEL: func.func @fill_and_matmul(%arg0: tensor<6x8xf32>, %arg1: tensor<8x4xf32>, %arg2: tensor<6x4xf32>) -> tensor<6x4xf32> {
// CHECK-NEXT:    %[[CONSTANT:.+]] = arith.constant 0.000000e+00 : f32
// CHECK-NEXT:    %[[GENERIC:.+]] = linalg.generic {indexing_maps = [affine_map<(d0, d1) -> ()>, affine_map<(d0, d1) -> (d0, d1)>], iterator_types = ["parallel", "parallel"]} ins(%[[CONSTANT]] : f32) outs(%arg2 : tensor<6x4xf32>) {
// CHECK-NEXT:    ^bb0(%in: f32, %out: f32):
// CHECK-NEXT:      linalg.yield %in : f32
// CHECK-NEXT:    } -> tensor<6x4xf32>
// CHECK-NEXT:    %[[GENERIC_2:.+]] = linalg.generic {indexing_maps = [affine_map<(d0, d1, d2) -> (d0, d2)>, affine_map<(d0, d1, d2) -> (d2, d1)>, affine_map<(d0, d1, d2) -> (d0, d1)>], iterator_types = ["parallel", "parallel", "reduction"]} ins(%arg0, %arg1 : tensor<6x8xf32>, tensor<8x4xf32>) outs(%[[GENERIC]] : tensor<6x4xf32>) {
// CHECK-NEXT:    ^bb0(%in: f32, %in_0: f32, %out: f32):
// CHECK-NEXT:      %[[MULF:.+]] = arith.mulf %in, %in_0 : f32
// CHECK-NEXT:      %[[ADDF:.+]] = arith.addf %out, %[[MULF]] : f32
// CHECK-NEXT:      linalg.yield %[[ADDF]] : f32
// CHECK-NEXT:    } -> tensor<6x4xf32>
// CHECK-NEXT:    return %[[GENERIC_2]] : tensor<6x4xf32>
// CHECK-NEXT:  }
func.func @fill_and_matmul(%lhs: tensor<6x8xf32>, %rhs: tensor<8x4xf32>, %init: tensor<6x4xf32>) -> tensor<6x4xf32> {
  %zero = arith.constant 0.0 : f32
  %filled = linalg.fill ins(%zero : f32) outs(%init : tensor<6x4xf32>) -> tensor<6x4xf32>
  %result = linalg.matmul ins(%lhs, %rhs : tensor<6x8xf32>, tensor<8x4xf32>)
      outs(%filled : tensor<6x4xf32>) -> tensor<6x4xf32>
  return %result : tensor<6x4xf32>
}
