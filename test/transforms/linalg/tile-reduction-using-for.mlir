// RUN: pyopt %s --transform-interpreter --mlir-print-local-scope | filecheck %s

// The loop accumulates 4 partial sums per row, starting from 0. They are then reduced into %init.
// CHECK-LABEL: func.func @row_sum(%arg0: tensor<3x8xf32>, %arg1: tensor<3xf32>) -> tensor<3xf32> {
// CHECK-NEXT:    %[[EMPTY:.+]] = tensor.empty() : tensor<3x4xf32>
// CHECK-NEXT:    %[[CONSTANT:.+]] = arith.constant 0.000000e+00 : f32
// CHECK-NEXT:    %[[FILL:.+]] = linalg.fill ins(%[[CONSTANT]] : f32) outs(%[[EMPTY]] : tensor<3x4xf32>) -> tensor<3x4xf32>
// CHECK-NEXT:    %[[C0:.+]] = arith.constant 0 : index
// CHECK-NEXT:    %[[C8:.+]] = arith.constant 8 : index
// CHECK-NEXT:    %[[C4:.+]] = arith.constant 4 : index
// CHECK-NEXT:    %[[FOR:.+]] = scf.for %arg2 = %[[C0]] to %[[C8]] step %[[C4]] iter_args(%arg3 = %[[FILL]]) -> (tensor<3x4xf32>) {
// CHECK-NEXT:      %[[EXTRACT_SLICE:.+]] = tensor.extract_slice %arg0[0, %arg2] [3, 4] [1, 1] : tensor<3x8xf32> to tensor<3x4xf32>
// CHECK-NEXT:      %[[EXTRACT_SLICE_2:.+]] = tensor.extract_slice %arg3[0, 0] [3, 4] [1, 1] : tensor<3x4xf32> to tensor<3x4xf32>
// CHECK-NEXT:      %[[GENERIC:.+]] = linalg.generic {indexing_maps = [affine_map<(d0, d1) -> (d0, d1)>, affine_map<(d0, d1) -> (d0, d1)>], iterator_types = ["parallel", "parallel"]} ins(%[[EXTRACT_SLICE]] : tensor<3x4xf32>) outs(%[[EXTRACT_SLICE_2]] : tensor<3x4xf32>) {
// CHECK-NEXT:      ^bb0(%in: f32, %out: f32):
// CHECK-NEXT:        %[[ADDF:.+]] = arith.addf %in, %out : f32
// CHECK-NEXT:        linalg.yield %[[ADDF]] : f32
// CHECK-NEXT:      } -> tensor<3x4xf32>
// CHECK-NEXT:      %[[INSERT_SLICE:.+]] = tensor.insert_slice %[[GENERIC]] into %arg3[0, 0] [3, 4] [1, 1] : tensor<3x4xf32> into tensor<3x4xf32>
// CHECK-NEXT:      scf.yield %[[INSERT_SLICE]] : tensor<3x4xf32>
// CHECK-NEXT:    }
// CHECK-NEXT:    %[[REDUCE:.+]] = linalg.reduce ins(%[[FOR]] : tensor<3x4xf32>) outs(%arg1 : tensor<3xf32>) dimensions = [1] 
// CHECK-NEXT:      (%in: f32, %init: f32) {
// CHECK-NEXT:        %[[ADDF_2:.+]] = arith.addf %in, %init : f32
// CHECK-NEXT:        linalg.yield %[[ADDF_2]] : f32
// CHECK-NEXT:      }
// CHECK-NEXT:    return %[[REDUCE]] : tensor<3xf32>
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
    %fill, %partial, %merge, %loop = transform.structured.tile_reduction_using_for %op by tile_sizes = [0, 4]
      : (!transform.any_op) -> (!transform.any_op, !transform.any_op, !transform.any_op, !transform.any_op)
    transform.yield
  }
}
