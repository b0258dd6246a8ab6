// RUN: pyopt %s --transform-interpreter --mlir-print-local-scope | filecheck %s

// The pads of all iterations are computed by a new loop, and the original loop reads slices of its result.
// CHECK-LABEL: func.func @padded_rows(%arg0: tensor<4x3xf32>, %arg1: tensor<1x4xf32>) -> tensor<1x4xf32> {
// CHECK-NEXT:    %[[C0:.+]] = arith.constant 0 : index
// CHECK-NEXT:    %[[C1:.+]] = arith.constant 1 : index
// CHECK-NEXT:    %[[C4:.+]] = arith.constant 4 : index
// CHECK-NEXT:    %[[CONSTANT:.+]] = arith.constant 0.000000e+00 : f32
// CHECK-NEXT:    %[[EMPTY:.+]] = tensor.empty() : tensor<4x1x4xf32>
// CHECK-NEXT:    %[[FOR:.+]] = scf.for %arg2 = %[[C0]] to %[[C4]] step %[[C1]] iter_args(%arg3 = %[[EMPTY]]) -> (tensor<4x1x4xf32>) {
// CHECK-NEXT:      %[[EXTRACT_SLICE:.+]] = tensor.extract_slice %arg0[%arg2, 0] [1, 3] [1, 1] : tensor<4x3xf32> to tensor<1x3xf32>
// CHECK-NEXT:      %[[PAD:.+]] = tensor.pad %[[EXTRACT_SLICE]] nofold low[0, 0] high[0, 1] {
// CHECK-NEXT:      ^bb0(%arg4: index, %arg5: index):
// CHECK-NEXT:        tensor.yield %[[CONSTANT]] : f32
// CHECK-NEXT:      } : tensor<1x3xf32> to tensor<1x4xf32>
// CHECK-NEXT:      %[[INSERT_SLICE:.+]] = tensor.insert_slice %[[PAD]] into %arg3[%arg2, 0, 0] [1, 1, 4] [1, 1, 1] : tensor<1x4xf32> into tensor<4x1x4xf32>
// CHECK-NEXT:      scf.yield %[[INSERT_SLICE]] : tensor<4x1x4xf32>
// CHECK-NEXT:    }
// CHECK-NEXT:    %[[FOR_2:.+]] = scf.for %arg2 = %[[C0]] to %[[C4]] step %[[C1]] iter_args(%arg3 = %arg1) -> (tensor<1x4xf32>) {
// CHECK-NEXT:      %[[EXTRACT_SLICE_2:.+]] = tensor.extract_slice %arg0[%arg2, 0] [1, 3] [1, 1] : tensor<4x3xf32> to tensor<1x3xf32>
// CHECK-NEXT:      %[[EXTRACT_SLICE_3:.+]] = tensor.extract_slice %[[FOR]][%arg2, 0, 0] [1, 1, 4] [1, 1, 1] : tensor<4x1x4xf32> to tensor<1x4xf32>
// CHECK-NEXT:      %[[ADD:.+]] = linalg.add ins(%[[EXTRACT_SLICE_3]], %arg3 : tensor<1x4xf32>, tensor<1x4xf32>) outs(%arg3 : tensor<1x4xf32>) -> tensor<1x4xf32>
// CHECK-NEXT:      scf.yield %[[ADD]] : tensor<1x4xf32>
// CHECK-NEXT:    }
// CHECK-NEXT:    return %[[FOR_2]] : tensor<1x4xf32>
// CHECK-NEXT:  }
func.func @padded_rows(%input: tensor<4x3xf32>, %init: tensor<1x4xf32>) -> tensor<1x4xf32> {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c4 = arith.constant 4 : index
  %zero = arith.constant 0.0 : f32
  %result = scf.for %i = %c0 to %c4 step %c1 iter_args(%accumulator = %init) -> tensor<1x4xf32> {
    %row = tensor.extract_slice %input[%i, 0] [1, 3] [1, 1] : tensor<4x3xf32> to tensor<1x3xf32>
    %padded = tensor.pad %row nofold low[0, 0] high[0, 1] {
    ^bb0(%j: index, %k: index):
      tensor.yield %zero : f32
    } : tensor<1x3xf32> to tensor<1x4xf32>
    %sum = linalg.add ins(%padded, %accumulator : tensor<1x4xf32>, tensor<1x4xf32>)
        outs(%accumulator : tensor<1x4xf32>) -> tensor<1x4xf32>
    scf.yield %sum : tensor<1x4xf32>
  }
  return %result : tensor<1x4xf32>
}

module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op) {
    %op = transform.structured.match ops{["tensor.pad"]} in %root : (!transform.any_op) -> !transform.any_op
    %hoisted = transform.structured.hoist_pad %op by 1 loops : (!transform.any_op) -> !transform.any_op
    transform.yield
  }
}
