// RUN: pyopt %s --linalg-morph-ops=named-to-category --linalg-fold-into-elementwise --simplify-depthwise-conv \
// RUN:   --linalg-inline-scalar-operands --verify-semantics --mlir-print-local-scope | filecheck %s

// CHECK-LABEL: func @transposed_operand
// CHECK-NEXT: linalg.elementwise kind=#linalg.elementwise_kind<sub> indexing_maps = [affine_map<(d0, d1, d2) -> (d1, d2, d0)>,
// CHECK-SAME: ins(%arg0, %arg1 :
func.func @transposed_operand(%a: tensor<2x3x4xi32>, %b: tensor<4x2x3xi32>) -> tensor<4x2x3xi32> {
  %transposed = linalg.transpose ins(%a : tensor<2x3x4xi32>) outs(%b : tensor<4x2x3xi32>) permutation = [2, 0, 1]
  %result = linalg.sub ins(%transposed, %b : tensor<4x2x3xi32>, tensor<4x2x3xi32>) outs(%b : tensor<4x2x3xi32>) -> tensor<4x2x3xi32>
  return %result : tensor<4x2x3xi32>
}

// CHECK-LABEL: func @unit_multiplier
// CHECK: linalg.depthwise_conv_2d_nhwc_hwc {strides = dense<2> : tensor<2xi64>}
// CHECK: tensor.expand_shape %{{.*}} output_shape [1, 2, 2, 3, 1]
func.func @unit_multiplier(%image: tensor<1x4x4x3xi32>, %kernel: tensor<2x2x3x1xi32>, %init: tensor<1x2x2x3x1xi32>) -> tensor<1x2x2x3x1xi32> {
  %result = linalg.depthwise_conv_2d_nhwc_hwcm {strides = dense<2> : tensor<2xi64>}
      ins(%image, %kernel : tensor<1x4x4x3xi32>, tensor<2x2x3x1xi32>) outs(%init : tensor<1x2x2x3x1xi32>) -> tensor<1x2x2x3x1xi32>
  return %result : tensor<1x2x2x3x1xi32>
}

// CHECK-LABEL: func @constant_index
// CHECK: linalg.generic {{.*}}} outs(%arg1 :
// CHECK:   %[[ELEMENT:.*]] = tensor.extract %arg0[%c2]
// CHECK:   linalg.yield %[[ELEMENT]]
func.func @constant_index(%a: tensor<3xf32>, %init: tensor<4xf32>) -> tensor<4xf32> {
  %result = linalg.generic {indexing_maps = [affine_map<(i) -> (2)>, affine_map<(i) -> (i)>], iterator_types = ["parallel"]}
      ins(%a : tensor<3xf32>) outs(%init : tensor<4xf32>) {
  ^bb0(%x: f32, %out: f32):
    linalg.yield %x : f32
  } -> tensor<4xf32>
  return %result : tensor<4xf32>
}
