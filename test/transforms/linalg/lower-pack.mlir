// RUN: pyopt %s --transform-interpreter --mlir-print-local-scope | filecheck %s

// linalg.pack becomes a pad, an expand_shape and a transpose.
// CHECK-LABEL: func.func @padded(%arg0: tensor<7x3xf32>, %arg1: tensor<2x3x4xf32>, %arg2: f32) -> tensor<2x3x4xf32> {
// CHECK-NEXT:    %[[PAD:.+]] = tensor.pad %arg0 low[0, 0] high[1, 0] {
// CHECK-NEXT:    ^bb0(%arg3: index, %arg4: index):
// CHECK-NEXT:      tensor.yield %arg2 : f32
// CHECK-NEXT:    } : tensor<7x3xf32> to tensor<8x3xf32>
// CHECK-NEXT:    %[[EXPAND_SHAPE:.+]] = tensor.expand_shape %[[PAD]] {{\[\[}}0, 1], [2]] output_shape [2, 4, 3] : tensor<8x3xf32> into tensor<2x4x3xf32>
// CHECK-NEXT:    %[[TRANSPOSE:.+]] = linalg.transpose ins(%[[EXPAND_SHAPE]] : tensor<2x4x3xf32>) outs(%arg1 : tensor<2x3x4xf32>) permutation = [0, 2, 1] 
// CHECK-NEXT:    return %[[TRANSPOSE]] : tensor<2x3x4xf32>
// CHECK-NEXT:  }
func.func @padded(%source: tensor<7x3xf32>, %dest: tensor<2x3x4xf32>, %padding: f32) -> tensor<2x3x4xf32> {
  %result = linalg.pack %source padding_value(%padding : f32) inner_dims_pos = [0] inner_tiles = [4]
      into %dest : tensor<7x3xf32> -> tensor<2x3x4xf32>
  return %result : tensor<2x3x4xf32>
}

module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op) {
    %op = transform.structured.match ops{["linalg.pack"]} in %root
      : (!transform.any_op) -> !transform.op<"linalg.pack">
    %pad, %expand, %transpose = transform.structured.lower_pack %op : (!transform.op<"linalg.pack">)
      -> (!transform.op<"tensor.pad">, !transform.op<"tensor.expand_shape">, !transform.op<"linalg.transpose">)
    transform.yield
  }
}
