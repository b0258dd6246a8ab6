// RUN: pyopt %s --transform-interpreter --split-input-file --verify-semantics | filecheck %s

// CHECK-LABEL: @same_input_and_init
// CHECK-NEXT: iterator_types = ["parallel"]} outs(%arg0
func.func @same_input_and_init(%t: tensor<4xf32>) -> tensor<4xf32> {
  %r = linalg.generic {indexing_maps = [affine_map<(i) -> (i)>, affine_map<(i) -> (i)>], iterator_types = ["parallel"]}
      ins(%t : tensor<4xf32>) outs(%t : tensor<4xf32>) {
  ^bb0(%x: f32, %unused: f32):
    %y = arith.negf %x : f32
    linalg.yield %y : f32
  } -> tensor<4xf32>
  return %r : tensor<4xf32>
}

module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op) {
    %op = transform.structured.match ops{["func.func"]} in %root : (!transform.any_op) -> !transform.any_op
    transform.apply_patterns to %op {
      transform.apply_patterns.linalg.erase_unnecessary_inputs
    } : !transform.any_op
    transform.yield
  }
}

// -----

// CHECK-LABEL: @bias
// CHECK-NEXT: linalg.matmul {{.*}} outs(%arg1
// CHECK-NEXT: return
func.func @bias(%a: tensor<3x3xi32>, %bias: tensor<3x3xi32>) -> tensor<3x3xi32> {
  %zeros = arith.constant dense<0> : tensor<3x3xi32>
  %p = linalg.matmul ins(%a, %a : tensor<3x3xi32>, tensor<3x3xi32>) outs(%zeros : tensor<3x3xi32>) -> tensor<3x3xi32>
  %r = linalg.add ins(%p, %bias : tensor<3x3xi32>, tensor<3x3xi32>) outs(%a : tensor<3x3xi32>) -> tensor<3x3xi32>
  return %r : tensor<3x3xi32>
}

module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op) {
    %op = transform.structured.match ops{["func.func"]} in %root : (!transform.any_op) -> !transform.any_op
    transform.apply_patterns to %op {
      transform.apply_patterns.linalg.fold_add_into_dest
    } : !transform.any_op
    transform.yield
  }
}

// -----

// CHECK-LABEL: @pad_and_transpose
// CHECK-NEXT: linalg.pack %arg0 padding_value(%arg1 : f32) outer_dims_perm = [1, 0] inner_dims_pos = [0]
// CHECK-NEXT: return
func.func @pad_and_transpose(%t: tensor<7x3xf32>, %x: f32, %dest: tensor<3x2x4xf32>) -> tensor<3x2x4xf32> {
  %padded = tensor.pad %t low[0, 0] high[1, 0] {
  ^bb0(%i: index, %j: index):
    tensor.yield %x : f32
  } : tensor<7x3xf32> to tensor<8x3xf32>
  %empty = tensor.empty() : tensor<2x3x4xf32>
  %p = linalg.pack %padded inner_dims_pos = [0] inner_tiles = [4] into %empty : tensor<8x3xf32> -> tensor<2x3x4xf32>
  %r = linalg.transpose ins(%p : tensor<2x3x4xf32>) outs(%dest : tensor<3x2x4xf32>) permutation = [1, 0, 2]
  return %r : tensor<3x2x4xf32>
}

module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op) {
    %op = transform.structured.match ops{["func.func"]} in %root : (!transform.any_op) -> !transform.any_op
    transform.apply_patterns to %op {
      transform.apply_patterns.tensor.fold_into_pack_and_unpack
    } : !transform.any_op
    transform.yield
  }
}

// -----

// CHECK-LABEL: @empty
// CHECK-NEXT: return %arg0, %arg0
func.func @empty(%dest: tensor<2x4xf32>) -> (tensor<2x4xf32>, tensor<2x4xf32>) {
  %empty = tensor.empty() : tensor<8xf32>
  %r = linalg.pack %empty inner_dims_pos = [0] inner_tiles = [4] into %dest : tensor<8xf32> -> tensor<2x4xf32>
  return %r, %dest : tensor<2x4xf32>, tensor<2x4xf32>
}

module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op) {
    %op = transform.structured.match ops{["func.func"]} in %root : (!transform.any_op) -> !transform.any_op
    transform.apply_patterns to %op {
      transform.apply_patterns.linalg.fold_pack_unpack_into_empty
    } : !transform.any_op
    transform.yield
  }
}

// -----

// CHECK-LABEL: @propagation
// CHECK-NOT: linalg.unpack
// CHECK: linalg.generic {{.*}} ins(%arg0 : tensor<2x4xf32>)
// CHECK-NOT: linalg.pack
// CHECK: return
func.func @propagation(%packed: tensor<2x4xf32>) -> tensor<2x4xf32> {
  %empty = tensor.empty() : tensor<8xf32>
  %t = linalg.unpack %packed inner_dims_pos = [0] inner_tiles = [4] into %empty : tensor<2x4xf32> -> tensor<8xf32>
  %n = linalg.generic {indexing_maps = [affine_map<(i) -> (i)>, affine_map<(i) -> (i)>], iterator_types = ["parallel"]}
      ins(%t : tensor<8xf32>) outs(%empty : tensor<8xf32>) {
  ^bb0(%x: f32, %unused: f32):
    %y = arith.negf %x : f32
    linalg.yield %y : f32
  } -> tensor<8xf32>
  %r = linalg.pack %n inner_dims_pos = [0] inner_tiles = [4] into %packed : tensor<8xf32> -> tensor<2x4xf32>
  return %r : tensor<2x4xf32>
}

module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op) {
    %op = transform.structured.match ops{["func.func"]} in %root : (!transform.any_op) -> !transform.any_op
    transform.apply_patterns to %op {
      transform.apply_patterns.linalg.data_layout_propagation
    } : !transform.any_op
    transform.yield
  }
}
