// RUN: pyopt %s --split-input-file --transform-interpreter --verify-diagnostics | filecheck %s

// Zero padding is neutral for a matmul, so the op remains a matmul.
// CHECK-LABEL: func @neutral
// CHECK: linalg.matmul ins({{.*}} : tensor<4x8xf32>, tensor<8x4xf32>)
func.func @neutral(%a: tensor<4x5xf32>, %b: tensor<5x4xf32>, %c: tensor<4x4xf32>) -> tensor<4x4xf32> {
  %0 = linalg.matmul ins(%a, %b : tensor<4x5xf32>, tensor<5x4xf32>) outs(%c : tensor<4x4xf32>) -> tensor<4x4xf32>
  return %0 : tensor<4x4xf32>
}
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op) {
    %0 = transform.structured.match interface{LinalgOp} in %root : (!transform.any_op) -> !transform.any_op
    transform.structured.pad %0 pad_to_multiple_of [4] {padding_dimensions = [2]}
      : (!transform.any_op) -> (!transform.any_op, !transform.any_op, !transform.any_op)
    transform.yield
  }
}

// -----

// A zero could be the maximum, so the added iterations are skipped.
// CHECK-LABEL: func @not_neutral
// CHECK: linalg.generic {{.*}} : tensor<8xf32>)
// CHECK: %[[INSIDE:.*]] = arith.cmpi ult
// CHECK: arith.select %[[INSIDE]], %{{.*}}, %out
func.func @not_neutral(%a: tensor<5xf32>, %c: tensor<f32>) -> tensor<f32> {
  %0 = linalg.reduce { arith.maximumf } ins(%a : tensor<5xf32>) outs(%c : tensor<f32>) dimensions = [0]
  return %0 : tensor<f32>
}
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op) {
    %0 = transform.structured.match interface{LinalgOp} in %root : (!transform.any_op) -> !transform.any_op
    transform.structured.pad %0 pad_to_multiple_of [4] {padding_dimensions = [0]}
      : (!transform.any_op) -> (!transform.any_op, !transform.any_op, !transform.any_op)
    transform.yield
  }
}

// -----

// CHECK-LABEL: func @one_row
// CHECK: linalg.depthwise_conv_1d_nwc_wc {{.*}}strides = dense<2>{{.*}} : tensor<1x9x4xf32>, tensor<3x4xf32>)
func.func @one_row(%i: tensor<1x1x9x4xf32>, %f: tensor<1x3x4xf32>, %o: tensor<1x1x4x4xf32>) -> tensor<1x1x4x4xf32> {
  %0 = linalg.depthwise_conv_2d_nhwc_hwc {strides = dense<[1, 2]> : tensor<2xi64>}
    ins(%i, %f : tensor<1x1x9x4xf32>, tensor<1x3x4xf32>) outs(%o : tensor<1x1x4x4xf32>) -> tensor<1x1x4x4xf32>
  return %0 : tensor<1x1x4x4xf32>
}
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op) {
    %0 = transform.structured.match interface{LinalgOp} in %root : (!transform.any_op) -> !transform.any_op
    transform.structured.decompose %0 : (!transform.any_op) -> !transform.any_op
    transform.yield
  }
}

// -----

func.func @unbounded(%a: tensor<?xf32>) -> tensor<?xf32> {
  // expected-note@+1 {{when applied to this payload op}}
  %0 = linalg.exp ins(%a : tensor<?xf32>) outs(%a : tensor<?xf32>) -> tensor<?xf32>
  return %0 : tensor<?xf32>
}
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op) {
    %0 = transform.structured.match interface{LinalgOp} in %root : (!transform.any_op) -> !transform.any_op
    // expected-error@+1 {{no static bound is known for the size of loop 0}}
    transform.structured.pad %0 {padding_dimensions = [0]}
      : (!transform.any_op) -> (!transform.any_op, !transform.any_op, !transform.any_op)
    transform.yield
  }
}
