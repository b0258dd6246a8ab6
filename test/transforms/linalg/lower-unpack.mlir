// RUN: pyopt %s --transform-interpreter --mlir-print-local-scope | filecheck %s

// linalg.unpack becomes a transpose, a collapse_shape and a slice that removes the padding.
// CHECK-LABEL: func.func @padded(%arg0: tensor<2x3x4xf32>, %arg1: tensor<7x3xf32>) -> tensor<7x3xf32> {
// CHECK-NEXT:    %[[EMPTY:.+]] = tensor.empty() : tensor<2x4x3xf32>
// CHECK-NEXT:    %[[TRANSPOSE:.+]] = linalg.transpose ins(%arg0 : tensor<2x3x4xf32>) outs(%[[EMPTY]] : tensor<2x4x3xf32>) permutation = [0, 2, 1] 
// CHECK-NEXT:    %[[COLLAPSE_SHAPE:.+]] = tensor.collapse_shape %[[TRANSPOSE]] {{\[\[}}0, 1], [2]] : tensor<2x4x3xf32> into tensor<8x3xf32>
// CHECK-NEXT:    %[[EXTRACT_SLICE:.+]] = tensor.extract_slice %[[COLLAPSE_SHAPE]][0, 0] [7, 3] [1, 1] : tensor<8x3xf32> to tensor<7x3xf32>
// CHECK-NEXT:    %[[COPY:.+]] = linalg.copy ins(%[[EXTRACT_SLICE]] : tensor<7x3xf32>) outs(%arg1 : tensor<7x3xf32>) -> tensor<7x3xf32>
// CHECK-NEXT:    return %[[COPY]] : tensor<7x3xf32>
// CHECK-NEXT:  }
func.func @padded(%source: tensor<2x3x4xf32>, %dest: tensor<7x3xf32>) -> tensor<7x3xf32> {
  %result = linalg.unpack %source inner_dims_pos = [0] inner_tiles = [4]
      into %dest : tensor<2x3x4xf32> -> tensor<7x3xf32>
  return %result : tensor<7x3xf32>
}

module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op) {
    %op = transform.structured.match ops{["linalg.unpack"]} in %root
      : (!transform.any_op) -> !transform.op<"linalg.unpack">
    %empty, %transpose, %collapse, %slice = transform.structured.lower_unpack %op
      : (!transform.op<"linalg.unpack">)
      -> (!transform.op<"tensor.empty">, !transform.op<"linalg.transpose">, !transform.op<"tensor.collapse_shape">,
          !transform.op<"tensor.extract_slice">)
    transform.yield
  }
}
