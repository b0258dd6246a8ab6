// RUN: pyopt %s --transform-interpreter --mlir-print-local-scope | filecheck %s

// A slice of a tensor.empty is a smaller tensor.empty.
// CHECK-LABEL: func.func @slice() -> tensor<3xf32> {
// CHECK-NEXT:    %[[EMPTY:.+]] = tensor.empty() : tensor<3xf32>
// CHECK-NEXT:    return %[[EMPTY]] : tensor<3xf32>
// CHECK-NEXT:  }
func.func @slice() -> tensor<3xf32> {
  %empty = tensor.empty() : tensor<9xf32>
  %result = tensor.extract_slice %empty[2] [3] [1] : tensor<9xf32> to tensor<3xf32>
  return %result : tensor<3xf32>
}

module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op) {
    %function = transform.structured.match ops{["func.func"]} in %root
      : (!transform.any_op) -> !transform.any_op
    transform.apply_patterns to %function {
      transform.apply_patterns.tensor.fold_tensor_empty
    } : !transform.any_op
    transform.yield
  }
}
