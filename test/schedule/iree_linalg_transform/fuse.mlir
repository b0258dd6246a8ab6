// RUN: pyopt %s --linalg-interp-transforms --linalg-drop-schedule --mlir-print-local-scope | filecheck %s

// The producer is computed per tile, inside the loop of its consumer.
// CHECK-LABEL: func.func @producer(%arg0: tensor<12xf32>, %arg1: tensor<12xf32>) -> tensor<12xf32> {
// CHECK-NEXT:    %[[C4:.+]] = arith.constant 4 : index
// CHECK-NEXT:    %[[C12:.+]] = arith.constant 12 : index
// CHECK-NEXT:    %[[C0:.+]] = arith.constant 0 : index
// CHECK-NEXT:    %[[EMPTY:.+]] = tensor.empty() : tensor<12xf32>
// CHECK-NEXT:    %[[FOR:.+]] = scf.for %arg2 = %[[C0]] to %[[C12]] step %[[C4]] iter_args(%arg3 = %arg1) -> (tensor<12xf32>) {
// CHECK-NEXT:      %[[EXTRACT_SLICE:.+]] = tensor.extract_slice %arg0[%arg2] [4] [1] : tensor<12xf32> to tensor<4xf32>
// CHECK-NEXT:      %[[EXTRACT_SLICE_2:.+]] = tensor.extract_slice %[[EMPTY]][%arg2] [4] [1] : tensor<12xf32> to tensor<4xf32>
// CHECK-NEXT:      %[[ABS:.+]] = linalg.abs ins(%[[EXTRACT_SLICE]] : tensor<4xf32>) outs(%[[EXTRACT_SLICE_2]] : tensor<4xf32>) -> tensor<4xf32>
// CHECK-NEXT:      %[[EXTRACT_SLICE_3:.+]] = tensor.extract_slice %arg3[%arg2] [4] [1] : tensor<12xf32> to tensor<4xf32>
// CHECK-NEXT:      %[[EXP:.+]] = linalg.exp ins(%[[ABS]] : tensor<4xf32>) outs(%[[EXTRACT_SLICE_3]] : tensor<4xf32>) -> tensor<4xf32>
// CHECK-NEXT:      %[[INSERT_SLICE:.+]] = tensor.insert_slice %[[EXP]] into %arg3[%arg2] [4] [1] : tensor<4xf32> into tensor<12xf32>
// CHECK-NEXT:      scf.yield %[[INSERT_SLICE]] : tensor<12xf32>
// CHECK-NEXT:    }
// CHECK-NEXT:    return %[[FOR]] : tensor<12xf32>
// CHECK-NEXT:  }
func.func @producer(%input: tensor<12xf32>, %init: tensor<12xf32>) -> tensor<12xf32> {
  %empty = tensor.empty() : tensor<12xf32>
  %producer = linalg.abs ins(%input : tensor<12xf32>) outs(%empty : tensor<12xf32>) -> tensor<12xf32>
  %result = linalg.exp ins(%producer : tensor<12xf32>) outs(%init : tensor<12xf32>) -> tensor<12xf32>
  return %result : tensor<12xf32>
}

pdl.pattern @target : benefit(1) {
  %operands = operands
  %types = types
  %op = operation "linalg.exp"(%operands : !pdl.range<value>) -> (%types : !pdl.range<type>)
  rewrite %op with "iree_linalg_transform.apply"
}

iree_linalg_transform.sequence {
  %target = iree_linalg_transform.match @target
  %fused = iree_linalg_transform.fuse %target {tile_sizes = [4]}
}
