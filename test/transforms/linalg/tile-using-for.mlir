// RUN: pyopt %s --transform-interpreter --split-input-file --mlir-print-local-scope | filecheck %s

// A tile size that does not divide its dimension needs affine.min. A tile size of 0 creates no loop.
// CHECK-LABEL: func.func @partial_tile(%arg0: tensor<6x8xf32>, %arg1: tensor<8x4xf32>, %arg2: tensor<6x4xf32>) -> tensor<6x4xf32> {
// CHECK-NEXT:    %[[C0:.+]] = arith.constant 0 : index
// CHECK-NEXT:    %[[C0_2:.+]] = arith.constant 0 : index
// CHECK-NEXT:    %[[C6:.+]] = arith.constant 6 : index
// CHECK-NEXT:    %[[C8:.+]] = arith.constant 8 : index
// CHECK-NEXT:    %[[C4:.+]] = arith.constant 4 : index
// CHECK-NEXT:    %[[C2:.+]] = arith.constant 2 : index
// CHECK-NEXT:    %[[FOR:.+]] = scf.for %arg3 = %[[C0]] to %[[C6]] step %[[C4]] iter_args(%arg4 = %arg2) -> (tensor<6x4xf32>) {
// CHECK-NEXT:      %[[FOR_2:.+]] = scf.for %arg5 = %[[C0_2]] to %[[C8]] step %[[C2]] iter_args(%arg6 = %arg4) -> (tensor<6x4xf32>) {
// CHECK-NEXT:        %[[MIN:.+]] = affine.min affine_map<(d0) -> (-d0 + 6, 4)>(%arg3)
// CHECK-NEXT:        %[[EXTRACT_SLICE:.+]] = tensor.extract_slice %arg0[%arg3, %arg5] [%[[MIN]], 2] [1, 1] : tensor<6x8xf32> to tensor<?x2xf32>
// CHECK-NEXT:        %[[EXTRACT_SLICE_2:.+]] = tensor.extract_slice %arg1[%arg5, 0] [2, 4] [1, 1] : tensor<8x4xf32> to tensor<2x4xf32>
// CHECK-NEXT:        %[[EXTRACT_SLICE_3:.+]] = tensor.extract_slice %arg6[%arg3, 0] [%[[MIN]], 4] [1, 1] : tensor<6x4xf32> to tensor<?x4xf32>
// CHECK-NEXT:        %[[MATMUL:.+]] = linalg.matmul ins(%[[EXTRACT_SLICE]], %[[EXTRACT_SLICE_2]] : tensor<?x2xf32>, tensor<2x4xf32>) outs(%[[EXTRACT_SLICE_3]] : tensor<?x4xf32>) -> tensor<?x4xf32>
// CHECK-NEXT:        %[[INSERT_SLICE:.+]] = tensor.insert_slice %[[MATMUL]] into %arg6[%arg3, 0] [%[[MIN]], 4] [1, 1] : tensor<?x4xf32> into tensor<6x4xf32>
// CHECK-NEXT:        scf.yield %[[INSERT_SLICE]] : tensor<6x4xf32>
// CHECK-NEXT:      }
// CHECK-NEXT:      scf.yield %[[FOR_2]] : tensor<6x4xf32>
// CHECK-NEXT:    }
// CHECK-NEXT:    return %[[FOR]] : tensor<6x4xf32>
// CHECK-NEXT:  }
func.func @partial_tile(%lhs: tensor<6x8xf32>, %rhs: tensor<8x4xf32>, %init: tensor<6x4xf32>) -> tensor<6x4xf32> {
  %result = linalg.matmul ins(%lhs, %rhs : tensor<6x8xf32>, tensor<8x4xf32>)
      outs(%init : tensor<6x4xf32>) -> tensor<6x4xf32>
  return %result : tensor<6x4xf32>
}

module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op) {
    %op = transform.structured.match ops{["linalg.matmul"]} in %root : (!transform.any_op) -> !transform.any_op
    %tiled, %loops:2 = transform.structured.tile_using_for %op tile_sizes [4, 0, 2]
      : (!transform.any_op) -> (!transform.any_op, !transform.any_op, !transform.any_op)
    transform.yield
  }
}

// -----

// With interchange = [1, 0], the loop over dimension 1 is outermost.
// CHECK-LABEL: func.func @interchange(%arg0: tensor<4x9xf32>, %arg1: tensor<4x9xf32>) -> tensor<4x9xf32> {
// CHECK-NEXT:    %[[C0:.+]] = arith.constant 0 : index
// CHECK-NEXT:    %[[C0_2:.+]] = arith.constant 0 : index
// CHECK-NEXT:    %[[C9:.+]] = arith.constant 9 : index
// CHECK-NEXT:    %[[C4:.+]] = arith.constant 4 : index
// CHECK-NEXT:    %[[C3:.+]] = arith.constant 3 : index
// CHECK-NEXT:    %[[C2:.+]] = arith.constant 2 : index
// CHECK-NEXT:    %[[FOR:.+]] = scf.for %arg2 = %[[C0]] to %[[C9]] step %[[C3]] iter_args(%arg3 = %arg1) -> (tensor<4x9xf32>) {
// CHECK-NEXT:      %[[FOR_2:.+]] = scf.for %arg4 = %[[C0_2]] to %[[C4]] step %[[C2]] iter_args(%arg5 = %arg3) -> (tensor<4x9xf32>) {
// CHECK-NEXT:        %[[EXTRACT_SLICE:.+]] = tensor.extract_slice %arg0[%arg4, %arg2] [2, 3] [1, 1] : tensor<4x9xf32> to tensor<2x3xf32>
// CHECK-NEXT:        %[[EXTRACT_SLICE_2:.+]] = tensor.extract_slice %arg5[%arg4, %arg2] [2, 3] [1, 1] : tensor<4x9xf32> to tensor<2x3xf32>
// CHECK-NEXT:        %[[EXP:.+]] = linalg.exp ins(%[[EXTRACT_SLICE]] : tensor<2x3xf32>) outs(%[[EXTRACT_SLICE_2]] : tensor<2x3xf32>) -> tensor<2x3xf32>
// CHECK-NEXT:        %[[INSERT_SLICE:.+]] = tensor.insert_slice %[[EXP]] into %arg5[%arg4, %arg2] [2, 3] [1, 1] : tensor<2x3xf32> into tensor<4x9xf32>
// CHECK-NEXT:        scf.yield %[[INSERT_SLICE]] : tensor<4x9xf32>
// CHECK-NEXT:      }
// CHECK-NEXT:      scf.yield %[[FOR_2]] : tensor<4x9xf32>
// CHECK-NEXT:    }
// CHECK-NEXT:    return %[[FOR]] : tensor<4x9xf32>
// CHECK-NEXT:  }
func.func @interchange(%input: tensor<4x9xf32>, %init: tensor<4x9xf32>) -> tensor<4x9xf32> {
  %result = linalg.exp ins(%input : tensor<4x9xf32>) outs(%init : tensor<4x9xf32>) -> tensor<4x9xf32>
  return %result : tensor<4x9xf32>
}

module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op) {
    %op = transform.structured.match ops{["linalg.exp"]} in %root : (!transform.any_op) -> !transform.any_op
    %tiled, %loops:2 = transform.structured.tile_using_for %op tile_sizes [2, 3] interchange = [1, 0]
      : (!transform.any_op) -> (!transform.any_op, !transform.any_op, !transform.any_op)
    transform.yield
  }
}
