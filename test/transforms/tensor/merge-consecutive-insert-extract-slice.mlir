// RUN: pyopt %s --transform-interpreter --mlir-print-local-scope | filecheck %s

// The offsets of the two slices add up to 5.
// CHECK-LABEL: func.func @slice_of_slice(%arg0: tensor<16xf32>) -> tensor<4xf32> {
// CHECK-NEXT:    %[[EXTRACT_SLICE:.+]] = tensor.extract_slice %arg0[5] [4] [1] : tensor<16xf32> to tensor<4xf32>
// CHECK-NEXT:    return %[[EXTRACT_SLICE]] : tensor<4xf32>
// CHECK-NEXT:  }
func.func @slice_of_slice(%source: tensor<16xf32>) -> tensor<4xf32> {
  %slice = tensor.extract_slice %source[3] [8] [1] : tensor<16xf32> to tensor<8xf32>
  %result = tensor.extract_slice %slice[2] [4] [1] : tensor<8xf32> to tensor<4xf32>
  return %result : tensor<4xf32>
}

module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op) {
    %function = transform.structured.match ops{["func.func"]} in %root
      : (!transform.any_op) -> !transform.any_op
    transform.apply_patterns to %function {
      transform.apply_patterns.tensor.merge_consecutive_insert_extract_slice
    } : !transform.any_op
    transform.yield
  }
}
