// RUN: pyopt %s --transform-interpreter --split-input-file --verify-diagnostics

func.func @two_windows(%a: memref<4x4xf32>, %b: memref<2x2xf32>, %c: memref<3x3xf32>) {
  // expected-error @below {{expected one window dimension}}
  linalg.conv_2d ins(%a, %b : memref<4x4xf32>, memref<2x2xf32>) outs(%c : memref<3x3xf32>)
  return
}

module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op {transform.readonly}) {
    %op = transform.structured.match interface{LinalgOp} in %root : (!transform.any_op) -> !transform.any_op
    // expected-note @below {{requested by this transform op}}
    transform.structured.vectorize %op : !transform.any_op
    transform.yield
  }
}

// -----

func.func @tile_is_not_the_vector(%a: tensor<2x4xf32>, %b: tensor<8xf32>) -> tensor<8xf32> {
  // expected-error @below {{expected constant inner tiles that equal their vector sizes}}
  %r = linalg.unpack %a inner_dims_pos = [0] inner_tiles = [4] into %b : tensor<2x4xf32> -> tensor<8xf32>
  return %r : tensor<8xf32>
}

module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op {transform.readonly}) {
    %op = transform.structured.match ops{["linalg.unpack"]} in %root : (!transform.any_op) -> !transform.any_op
    // expected-note @below {{requested by this transform op}}
    transform.structured.vectorize %op vector_sizes [2, 8] : !transform.any_op
    transform.yield
  }
}
