// RUN: pyopt %s --linalg-interp-transforms --linalg-drop-schedule --mlir-print-local-scope | filecheck %s

// The insertion becomes a store to a memref argument.
// CHECK-LABEL: func.func @insert(%arg0: memref<4xf32, strided<[?], offset: ?>>, %arg1: f32, %arg2: index) {
// CHECK-NEXT:    memref.store %arg1, %arg0[%arg2] : memref<4xf32, strided<[?], offset: ?>>
// CHECK-NEXT:    return
// CHECK-NEXT:  }
func.func @insert(%tensor: tensor<4xf32>, %value: f32, %i: index) -> tensor<4xf32> {
  %result = tensor.insert %value into %tensor[%i] : tensor<4xf32>
  return %result : tensor<4xf32>
}

iree_linalg_transform.sequence {
  iree_linalg_transform.bufferize
}
