// RUN: pyopt %s --linalg-interp-transforms --linalg-drop-schedule --mlir-print-local-scope | filecheck %s

// The operands of the partial tile are padded to the tile size, 5.
// CHECK-LABEL: func.func @partial_tile(%arg0: tensor<12xf32>, %arg1: tensor<12xf32>) -> tensor<12xf32> {
// CHECK-NEXT:    %[[CONSTANT:.+]] = arith.constant 0.000000e+00 : f32
// CHECK-NEXT:    %[[C0:.+]] = arith.constant 0 : index
// CHECK-NEXT:    %[[C12:.+]] = arith.constant 12 : index
// CHECK-NEXT:    %[[C5:.+]] = arith.constant 5 : index
// CHECK-NEXT:    %[[FOR:.+]] = scf.for %arg2 = %[[C0]] to %[[C12]] step %[[C5]] iter_args(%arg3 = %arg1) -> (tensor<12xf32>) {
// CHECK-NEXT:      %[[MIN:.+]] = affine.min affine_map<(d0) -> (-d0 + 12, 5)>(%arg2)
// CHECK-NEXT:      %[[EXTRACT_SLICE:.+]] = tensor.extract_slice %arg0[%arg2] [%[[MIN]]] [1] : tensor<12xf32> to tensor<?xf32>
// CHECK-NEXT:      %[[EXTRACT_SLICE_2:.+]] = tensor.extract_slice %arg3[%arg2] [%[[MIN]]] [1] : tensor<12xf32> to tensor<?xf32>
// CHECK-NEXT:      %[[APPLY:.+]] = affine.apply affine_map<(d0) -> (-d0 + 5)>(%[[MIN]])
// CHECK-NEXT:      %[[PAD:.+]] = tensor.pad %[[EXTRACT_SLICE]] low[0] high[%[[APPLY]]] {
// CHECK-NEXT:      ^bb0(%arg4: index):
// CHECK-NEXT:        tensor.yield %[[CONSTANT]] : f32
// CHECK-NEXT:      } : tensor<?xf32> to tensor<5xf32>
// CHECK-NEXT:      %[[PAD_2:.+]] = tensor.pad %[[EXTRACT_SLICE_2]] low[0] high[%[[APPLY]]] {
// CHECK-NEXT:      ^bb0(%arg4: index):
// CHECK-NEXT:        tensor.yield %[[CONSTANT]] : f32
// CHECK-NEXT:      } : tensor<?xf32> to tensor<5xf32>
// CHECK-NEXT:      %[[EXP:.+]] = linalg.exp ins(%[[PAD]] : tensor<5xf32>) outs(%[[PAD_2]] : tensor<5xf32>) -> tensor<5xf32>
// CHECK-NEXT:      %[[EXTRACT_SLICE_3:.+]] = tensor.extract_slice %[[EXP]][0] [%[[MIN]]] [1] : tensor<5xf32> to tensor<?xf32>
// CHECK-NEXT:      %[[INSERT_SLICE:.+]] = tensor.insert_slice %[[EXTRACT_SLICE_3]] into %arg3[%arg2] [%[[MIN]]] [1] : tensor<?xf32> into tensor<12xf32>
// CHECK-NEXT:      scf.yield %[[INSERT_SLICE]] : tensor<12xf32>
// CHECK-NEXT:    }
// CHECK-NEXT:    return %[[FOR]] : tensor<12xf32>
// CHECK-NEXT:  }
func.func @partial_tile(%input: tensor<12xf32>, %init: tensor<12xf32>) -> tensor<12xf32> {
  %result = linalg.exp ins(%input : tensor<12xf32>) outs(%init : tensor<12xf32>) -> tensor<12xf32>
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
  %tiled, %loop = iree_linalg_transform.tile %target {sizes = [5]}
  %padded = iree_linalg_transform.pad %tiled {padding_values = ["0.0", "0.0"], padding_dimensions = [0]}
}
