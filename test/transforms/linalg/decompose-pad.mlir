// RUN: pyopt %s --transform-interpreter --verify-semantics | filecheck %s

// CHECK-LABEL: func @pad
// CHECK: %[[FILL:.*]] = linalg.fill ins(%arg1 : f32)
// CHECK: tensor.insert_slice %arg0 into %[[FILL]][1] [3] [1] : tensor<3xf32> into tensor<6xf32>
func.func @pad(%source: tensor<3xf32>, %value: f32) -> tensor<6xf32> {
  %padded = tensor.pad %source low[1] high[2] {
  ^bb0(%i: index):
    tensor.yield %value : f32
  } : tensor<3xf32> to tensor<6xf32>
  return %padded : tensor<6xf32>
}

module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op {transform.readonly}) {
    %functions = transform.structured.match ops{["func.func"]} in %root : (!transform.any_op) -> !transform.any_op
    transform.apply_patterns to %functions {
      transform.apply_patterns.linalg.decompose_pad
    } : !transform.any_op
    transform.yield
  }
}
