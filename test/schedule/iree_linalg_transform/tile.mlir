// RUN: pyopt %s --linalg-interp-transforms --linalg-drop-schedule --mlir-print-local-scope | filecheck %s

// sizes creates one loop per nonzero entry, in the order of interchange.
// CHECK-LABEL: func.func @interchange(%arg0: tensor<4x9xf32>, %arg1: tensor<4x9xf32>) -> tensor<4x9xf32> {
// CHECK-NEXT:    %[[C0:.+]] = arith.constant 0 : index
// CHECK-NEXT:    %[[C9:.+]] = arith.constant 9 : index
// CHECK-NEXT:    %[[C4:.+]] = arith.constant 4 : index
// CHECK-NEXT:    %[[C3:.+]] = arith.constant 3 : index
// CHECK-NEXT:    %[[C2:.+]] = arith.constant 2 : index
// CHECK-NEXT:    %[[FOR:.+]] = scf.for %arg2 = %[[C0]] to %[[C9]] step %[[C3]] iter_args(%arg3 = %arg1) -> (tensor<4x9xf32>) {
// CHECK-NEXT:      %[[FOR_2:.+]] = scf.for %arg4 = %[[C0]] to %[[C4]] step %[[C2]] iter_args(%arg5 = %arg3) -> (tensor<4x9xf32>) {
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

pdl.pattern @target : benefit(1) {
  %operands = operands
  %types = types
  %op = operation "linalg.exp"(%operands : !pdl.range<value>) -> (%types : !pdl.range<type>)
  rewrite %op with "iree_linalg_transform.apply"
}

iree_linalg_transform.sequence {
  %target = iree_linalg_transform.match @target
  %tiled, %loops:2 = iree_linalg_transform.tile %target {sizes = [2, 3], interchange = [1, 0]}
}
