// RUN: pyopt %s --transform-interpreter --split-input-file --verify-semantics | filecheck %s

// CHECK-LABEL: @concat
// CHECK: into %{{.*}}[0] [2] [1]
// CHECK: into %{{.*}}[2] [3] [1]
func.func @concat(%a: tensor<2xi32>, %b: tensor<3xi32>) -> tensor<5xi32> {
  %r = tensor.concat dim(0) %a, %b : (tensor<2xi32>, tensor<3xi32>) -> tensor<5xi32>
  return %r : tensor<5xi32>
}

module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op) {
    %op = transform.structured.match ops{["func.func"]} in %root : (!transform.any_op) -> !transform.any_op
    transform.apply_patterns to %op {
      transform.apply_patterns.tensor.decompose_concat
    } : !transform.any_op
    transform.yield
  }
}

// -----

// CHECK-LABEL: @constant
// CHECK-NEXT: arith.constant dense<[9, 1, 2, 9, 9]>
func.func @constant() -> tensor<5xi16> {
  %t = arith.constant dense<[1, 2]> : tensor<2xi16>
  %nine = arith.constant 9 : i16
  %r = tensor.pad %t low[1] high[2] {
  ^bb0(%i: index):
    tensor.yield %nine : i16
  } : tensor<2xi16> to tensor<5xi16>
  return %r : tensor<5xi16>
}

module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op) {
    %op = transform.structured.match ops{["func.func"]} in %root : (!transform.any_op) -> !transform.any_op
    transform.apply_patterns to %op {
      transform.apply_patterns.tensor.rewrite_as_constant
    } : !transform.any_op
    transform.yield
  }
}

// -----

// CHECK-LABEL: @reshapes
// CHECK-NEXT: %[[ROW:.*]] = tensor.extract_slice %arg0
// CHECK-NEXT: tensor.insert_slice %[[ROW]]
func.func @reshapes(%t: tensor<3x4xf32>) -> tensor<3x4xf32> {
  %row = tensor.extract_slice %t[1, 0] [1, 4] [1, 1] : tensor<3x4xf32> to tensor<1x4xf32>
  %flat = tensor.collapse_shape %row [[0, 1]] : tensor<1x4xf32> into tensor<4xf32>
  %r = tensor.insert_slice %flat into %t[2, 0] [1, 4] [1, 1] : tensor<4xf32> into tensor<3x4xf32>
  return %r : tensor<3x4xf32>
}

module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op) {
    %op = transform.structured.match ops{["func.func"]} in %root : (!transform.any_op) -> !transform.any_op
    transform.apply_patterns to %op {
      transform.apply_patterns.tensor.reassociative_reshape_folding
    } : !transform.any_op
    transform.yield
  }
}

// -----

// CHECK-LABEL: @rank_expansion
// CHECK-NEXT: tensor.extract_slice %arg0[1] [3] [2]
func.func @rank_expansion(%t: tensor<8xf32>, %dest: tensor<1x8xf32>) -> tensor<3xf32> {
  %row = tensor.insert_slice %t into %dest[0, 0] [1, 8] [1, 1] : tensor<8xf32> into tensor<1x8xf32>
  %r = tensor.extract_slice %row[0, 1] [1, 3] [1, 2] : tensor<1x8xf32> to tensor<3xf32>
  return %r : tensor<3xf32>
}

module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op) {
    %op = transform.structured.match ops{["func.func"]} in %root : (!transform.any_op) -> !transform.any_op
    transform.apply_patterns to %op {
      transform.apply_patterns.tensor.drop_redundant_insert_slice_rank_expansion
    } : !transform.any_op
    transform.yield
  }
}

// -----

// CHECK-LABEL: @bubble_up
// CHECK-NEXT: tensor.extract_slice %arg0[1, 0] [2, 4]
// CHECK-NEXT: tensor.collapse_shape
func.func @bubble_up(%t: tensor<3x4xf32>) -> tensor<8xf32> {
  %flat = tensor.collapse_shape %t [[0, 1]] : tensor<3x4xf32> into tensor<12xf32>
  %r = tensor.extract_slice %flat[4] [8] [1] : tensor<12xf32> to tensor<8xf32>
  return %r : tensor<8xf32>
}

module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op) {
    %op = transform.structured.match ops{["func.func"]} in %root : (!transform.any_op) -> !transform.any_op
    transform.apply_patterns to %op {
      transform.apply_patterns.tensor.bubble_up_extract_slice
    } : !transform.any_op
    transform.yield
  }
}

// -----

// CHECK-LABEL: @transfer
// CHECK: vector.transfer_read %arg0[%c3]
func.func @transfer(%t: tensor<8xf32>, %padding: f32) -> vector<2xf32> {
  %c1 = arith.constant 1 : index
  %slice = tensor.extract_slice %t[2] [4] [1] : tensor<8xf32> to tensor<4xf32>
  %r = vector.transfer_read %slice[%c1], %padding {in_bounds = [true]} : tensor<4xf32>, vector<2xf32>
  return %r : vector<2xf32>
}

module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op) {
    %op = transform.structured.match ops{["func.func"]} in %root : (!transform.any_op) -> !transform.any_op
    transform.apply_patterns to %op {
      transform.apply_patterns.tensor.fold_tensor_subset_ops_into_vector_transfers
    } : !transform.any_op
    transform.yield
  }
}
