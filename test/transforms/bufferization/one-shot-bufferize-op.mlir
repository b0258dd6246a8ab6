// RUN: pyopt %s --transform-interpreter --mlir-print-local-scope | filecheck %s

// The function boundary gets identity layouts, and the insertion is in place.
// CHECK-LABEL: func.func @in_place(%arg0: memref<4xf32>, %arg1: f32, %arg2: index) -> memref<4xf32> {
// CHECK-NEXT:    memref.store %arg1, %arg0[%arg2] : memref<4xf32>
// CHECK-NEXT:    return %arg0 : memref<4xf32>
// CHECK-NEXT:  }
func.func @in_place(%tensor: tensor<4xf32>, %value: f32, %i: index) -> tensor<4xf32> {
  %result = tensor.insert %value into %tensor[%i] : tensor<4xf32>
  return %result : tensor<4xf32>
}

module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op) {
    %bufferized = transform.bufferization.one_shot_bufferize layout{IdentityLayoutMap} %root
      {bufferize_function_boundaries = true} : (!transform.any_op) -> !transform.any_op
    transform.yield
  }
}
