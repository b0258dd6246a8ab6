// RUN: pyopt %s --transform-interpreter --mlir-print-local-scope | filecheck %s

// The constant size is folded into the type of the slice.
// CHECK-LABEL: func.func @constant_size(%arg0: tensor<16xf32>) -> tensor<?xf32> {
// CHECK-NEXT:    %[[EXTRACT_SLICE:.+]] = tensor.extract_slice %arg0[2] [4] [1] : tensor<16xf32> to tensor<4xf32>
// CHECK-NEXT:    %[[CAST:.+]] = tensor.cast %[[EXTRACT_SLICE]] : tensor<4xf32> to tensor<?xf32>
// CHECK-NEXT:    return %[[CAST]] : tensor<?xf32>
// CHECK-NEXT:  }
func.func @constant_size(%source: tensor<16xf32>) -> tensor<?xf32> {
  %size = arith.constant 4 : index
  %result = tensor.extract_slice %source[2] [%size] [1] : tensor<16xf32> to tensor<?xf32>
  return %result : tensor<?xf32>
}

module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op) {
    %function = transform.structured.match ops{["func.func"]} in %root
      : (!transform.any_op) -> !transform.any_op
    transform.apply_patterns to %function {
      transform.apply_patterns.linalg.tiling_canonicalization
    } : !transform.any_op
    transform.yield
  }
}
