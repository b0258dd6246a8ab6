// RUN: pyopt %s --transform-interpreter --split-input-file --verify-semantics | filecheck %s

// CHECK-LABEL: @packed
// CHECK: linalg.pack %arg2 outer_dims_perm = [1, 0] inner_dims_pos = [1, 0] inner_tiles = [2, 4]
// CHECK: linalg.unpack %{{.*}} outer_dims_perm = [1, 0] inner_dims_pos = [1, 0]
func.func @packed(%a: tensor<8x6xi32>, %b: tensor<6x4xi32>, %c: tensor<8x4xi32>) -> tensor<8x4xi32> {
  %r = linalg.matmul ins(%a, %b : tensor<8x6xi32>, tensor<6x4xi32>) outs(%c : tensor<8x4xi32>) -> tensor<8x4xi32>
  return %r : tensor<8x4xi32>
}

module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op) {
    %op = transform.structured.match ops{["linalg.matmul"]} in %root : (!transform.any_op) -> !transform.any_op
    %new = transform.structured.pack_greedily %op matmul_packed_sizes = [4, 2, 3] matmul_inner_dims_order = [0, 1, 2]
      : (!transform.any_op) -> (!transform.any_op)
    %unpack = transform.structured.match ops{["linalg.unpack"]} in %root : (!transform.any_op) -> !transform.any_op
    transform.structured.pack_transpose %unpack with_compute_op(%new) outer_perm = [1, 0] inner_perm = [1, 0]
      : (!transform.any_op, !transform.any_op) -> (!transform.any_op, !transform.any_op, !transform.any_op)
    transform.yield
  }
}

// -----

// CHECK-LABEL: @transposed_rhs
// CHECK: linalg.transpose ins(%arg1
// CHECK: linalg.matmul indexing_maps = {{.*}} : tensor<8x6xi32>, tensor<4x6xi32>)
func.func @transposed_rhs(%a: tensor<8x6xi32>, %b: tensor<6x4xi32>, %c: tensor<8x4xi32>) -> tensor<8x4xi32> {
  %r = linalg.matmul ins(%a, %b : tensor<8x6xi32>, tensor<6x4xi32>) outs(%c : tensor<8x4xi32>) -> tensor<8x4xi32>
  return %r : tensor<8x4xi32>
}

module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op) {
    %op = transform.structured.match ops{["linalg.matmul"]} in %root : (!transform.any_op) -> !transform.any_op
    %new = transform.structured.transpose_matmul %op <rhs>
      : (!transform.any_op) -> (!transform.any_op)
    transform.yield
  }
}

// -----

// CHECK-LABEL: @transposed_filter
// CHECK: permutation = [1, 2, 3, 0]
// CHECK: linalg.conv_2d_nhwc_hwcf
func.func @transposed_filter(%image: tensor<1x5x5x2xi32>, %filter: tensor<4x3x3x2xi32>, %init: tensor<1x3x3x4xi32>) -> tensor<1x3x3x4xi32> {
  %r = linalg.conv_2d_nhwc_fhwc ins(%image, %filter : tensor<1x5x5x2xi32>, tensor<4x3x3x2xi32>)
      outs(%init : tensor<1x3x3x4xi32>) -> tensor<1x3x3x4xi32>
  return %r : tensor<1x3x3x4xi32>
}

module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op) {
    %op = transform.structured.match ops{["linalg.conv_2d_nhwc_fhwc"]} in %root : (!transform.any_op) -> !transform.any_op
    %new = transform.structured.transpose_conv2d %op
      : (!transform.any_op) -> (!transform.any_op)
    transform.yield
  }
}

// -----

// CHECK-LABEL: @img2col
// CHECK: linalg.generic {{.*}} outs(%{{.*}} : tensor<1x9x18xi32>)
// CHECK: linalg.generic {{.*}} : tensor<1x9x18xi32>, tensor<4x18xi32>)
// CHECK: tensor.expand_shape
func.func @img2col(%image: tensor<1x5x5x2xi32>, %filter: tensor<4x3x3x2xi32>, %init: tensor<1x3x3x4xi32>) -> tensor<1x3x3x4xi32> {
  %r = linalg.conv_2d_nhwc_fhwc ins(%image, %filter : tensor<1x5x5x2xi32>, tensor<4x3x3x2xi32>)
      outs(%init : tensor<1x3x3x4xi32>) -> tensor<1x3x3x4xi32>
  return %r : tensor<1x3x3x4xi32>
}

module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op) {
    %op = transform.structured.match ops{["linalg.conv_2d_nhwc_fhwc"]} in %root : (!transform.any_op) -> !transform.any_op
    %new:2 = transform.structured.convert_conv2d_to_img2col %op
      : (!transform.any_op) -> (!transform.any_op, !transform.any_op)
    transform.yield
  }
}

// -----

// CHECK-LABEL: @flattened
// CHECK: linalg.add {{.*}} -> tensor<6xf32>
func.func @flattened(%a: tensor<2x3xf32>) -> tensor<2x3xf32> {
  %r = linalg.add ins(%a, %a : tensor<2x3xf32>, tensor<2x3xf32>) outs(%a : tensor<2x3xf32>) -> tensor<2x3xf32>
  return %r : tensor<2x3xf32>
}

module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op) {
    %op = transform.structured.match ops{["linalg.add"]} in %root : (!transform.any_op) -> !transform.any_op
    %new = transform.structured.flatten_elementwise %op
      : (!transform.any_op) -> (!transform.any_op)
    transform.yield
  }
}

// -----

// CHECK-LABEL: @elements
// CHECK: tensor.empty
// CHECK: tensor.insert %arg0 into %{{.*}}[%c0, %c0]
// CHECK: tensor.insert %arg1 into %{{.*}}[%c0, %c1]
func.func @elements(%a: f32, %b: f32) -> tensor<1x2xf32> {
  %r = tensor.from_elements %a, %b : tensor<1x2xf32>
  return %r : tensor<1x2xf32>
}

module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op) {
    %op = transform.structured.match ops{["tensor.from_elements"]} in %root : (!transform.any_op) -> !transform.any_op
    %new = transform.structured.rewrite_in_destination_passing_style %op
      : (!transform.any_op) -> (!transform.any_op)
    transform.yield
  }
}

// -----

// CHECK-LABEL: @explicit_copy
// CHECK-NEXT: tensor.extract_slice %arg1[1, 0] [1, 2] [1, 2]
// CHECK-NEXT: linalg.copy ins(%arg0
// CHECK-NEXT: tensor.insert_slice
func.func @explicit_copy(%a: tensor<2xf32>, %t: tensor<2x4xf32>) -> tensor<2x4xf32> {
  %r = tensor.insert_slice %a into %t[1, 0] [1, 2] [1, 2] : tensor<2xf32> into tensor<2x4xf32>
  return %r : tensor<2x4xf32>
}

module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op) {
    %op = transform.structured.match ops{["tensor.insert_slice"]} in %root : (!transform.any_op) -> !transform.any_op
    %new = transform.structured.insert_slice_to_copy %op
      : (!transform.any_op) -> (!transform.any_op)
    transform.yield
  }
}

// -----

// CHECK-LABEL: @memref_copy
// CHECK-NEXT: memref.copy %arg0, %arg1
func.func @memref_copy(%a: memref<2xf32>, %b: memref<2xf32>) {
  linalg.copy ins(%a : memref<2xf32>) outs(%b : memref<2xf32>)
  return
}

module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op) {
    %op = transform.structured.match ops{["linalg.copy"]} in %root : (!transform.any_op) -> !transform.any_op
    %new = transform.structured.linalg_copy_to_memref %op
      : (!transform.any_op) -> (!transform.any_op)
    transform.yield
  }
}

// -----

// CHECK-LABEL: @replaced
// CHECK-NEXT: index.constant 7
func.func @replaced() -> index {
  %r = arith.constant 7 : index
  return %r : index
}

module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op) {
    %op = transform.structured.match ops{["arith.constant"]} in %root : (!transform.any_op) -> !transform.any_op
    transform.structured.replace %op {
      %r = index.constant 7
    } : (!transform.any_op) -> !transform.any_op
    transform.yield
  }
}

// -----

// CHECK-LABEL: @broadcast
// CHECK: vector.extract %arg0[1]
// CHECK-NEXT: scf.for {{.*}} -> (vector<4xi32>)
// CHECK: vector.broadcast
// CHECK: arith.select %{{.*}}, %{{.*}}, %arg0
func.func @broadcast(%init: vector<2x4xi32>, %count: index) -> vector<2x4xi32> {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %r = scf.for %i = %c0 to %count step %c1 iter_args(%v = %init) -> vector<2x4xi32> {
    %row = vector.extract %v[1] : vector<4xi32> from vector<2x4xi32>
    %sum = arith.addi %row, %row : vector<4xi32>
    %next = vector.broadcast %sum : vector<4xi32> to vector<2x4xi32>
    scf.yield %next : vector<2x4xi32>
  }
  return %r : vector<2x4xi32>
}

module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op) {
    %op = transform.structured.match ops{["func.func"]} in %root : (!transform.any_op) -> !transform.any_op
    %new = transform.structured.hoist_redundant_vector_broadcasts %op
      : (!transform.any_op) -> (!transform.any_op)
    transform.yield
  }
}
