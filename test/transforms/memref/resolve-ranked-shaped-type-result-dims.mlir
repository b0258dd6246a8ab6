// RUN: pyopt %s --resolve-ranked-shaped-type-result-dims --mlir-print-local-scope | filecheck %s

// The size of a result is computed from the operands of its defining op.
// CHECK-LABEL: func.func @dim_of_pad(%arg0: tensor<?xf32>, %arg1: f32) -> index {
// CHECK-NEXT:    %[[C0:.+]] = arith.constant 0 : index
// CHECK-NEXT:    %[[DIM:.+]] = tensor.dim %arg0, %[[C0]] : tensor<?xf32>
// CHECK-NEXT:    %[[APPLY:.+]] = affine.apply affine_map<()[s0] -> (s0 + 5)>()[%[[DIM]]]
// CHECK-NEXT:    return %[[APPLY]] : index
// CHECK-NEXT:  }
func.func @dim_of_pad(%source: tensor<?xf32>, %padding: f32) -> index {
  %c0 = arith.constant 0 : index
  %padded = tensor.pad %source low[2] high[3] {
  ^bb0(%i: index):
    tensor.yield %padding : f32
  } : tensor<?xf32> to tensor<?xf32>
  %result = tensor.dim %padded, %c0 : tensor<?xf32>
  return %result : index
}
