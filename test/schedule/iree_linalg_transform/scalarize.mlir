// RUN: pyopt %s --linalg-interp-transforms --linalg-drop-schedule --mlir-print-local-scope | filecheck %s

// Only the dynamic dimension is tiled by 1.
// CHECK-LABEL: func.func @dynamic_rows(%arg0: tensor<?x4xf32>, %arg1: tensor<?x4xf32>) -> tensor<?x4xf32> {
// CHECK-NEXT:    %[[C1:.+]] = arith.constant 1 : index
// CHECK-NEXT:    %[[C0:.+]] = arith.constant 0 : index
// CHECK-NEXT:    %[[DIM:.+]] = tensor.dim %arg0, %[[C0]] : tensor<?x4xf32>
// CHECK-NEXT:    %[[FOR:.+]] = scf.for %arg2 = %[[C0]] to %[[DIM]] step %[[C1]] iter_args(%arg3 = %arg1) -> (tensor<?x4xf32>) {
// CHECK-NEXT:      %[[EXTRACT_SLICE:.+]] = tensor.extract_slice %arg0[%arg2, 0] [1, 4] [1, 1] : tensor<?x4xf32> to tensor<1x4xf32>
// CHECK-NEXT:      %[[EXTRACT_SLICE_2:.+]] = tensor.extract_slice %arg3[%arg2, 0] [1, 4] [1, 1] : tensor<?x4xf32> to tensor<1x4xf32>
// CHECK-NEXT:      %[[EXP:.+]] = linalg.exp ins(%[[EXTRACT_SLICE]] : tensor<1x4xf32>) outs(%[[EXTRACT_SLICE_2]] : tensor<1x4xf32>) -> tensor<1x4xf32>
// CHECK-NEXT:      %[[INSERT_SLICE:.+]] = tensor.insert_slice %[[EXP]] into %arg3[%arg2, 0] [1, 4] [1, 1] : tensor<1x4xf32> into tensor<?x4xf32>
// CHECK-NEXT:      scf.yield %[[INSERT_SLICE]] : tensor<?x4xf32>
// CHECK-NEXT:    }
// CHECK-NEXT:    return %[[FOR]] : tensor<?x4xf32>
// CHECK-NEXT:  }
func.func @dynamic_rows(%input: tensor<?x4xf32>, %init: tensor<?x4xf32>) -> tensor<?x4xf32> {
  %result = linalg.exp ins(%input : tensor<?x4xf32>) outs(%init : tensor<?x4xf32>) -> tensor<?x4xf32>
  return %result : tensor<?x4xf32>
}

pdl.pattern @target : benefit(1) {
  %operands = operands
  %types = types
  %op = operation "linalg.exp"(%operands : !pdl.range<value>) -> (%types : !pdl.range<type>)
  rewrite %op with "iree_linalg_transform.apply"
}

iree_linalg_transform.sequence {
  %target = iree_linalg_transform.match @target
  %tiled = iree_linalg_transform.scalarize %target
}
