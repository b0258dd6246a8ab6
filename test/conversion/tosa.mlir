// RUN: pyopt %s | pyopt | filecheck %s --check-prefix=PRINT
// RUN: pyopt %s --tosa-infer-shapes | filecheck %s --check-prefix=SHAPES
// RUN: pyopt %s --tosa-optional-decompositions | filecheck %s --check-prefix=DECOMPOSED
// RUN: pyopt %s --tosa-infer-shapes --tosa-optional-decompositions --tosa-to-linalg-named --tosa-to-linalg \
// RUN:   --tosa-to-tensor --tosa-to-scf --tosa-to-arith=include-apply-rescale | filecheck %s
// RUN: pyopt %s --tosa-to-linalg-pipeline --tosa-to-tensor --tosa-to-scf --tosa-to-arith | filecheck %s

// PRINT:  tosa.maximum %arg0, %arg1 {nan_mode = IGNORE} :
// SHAPES: tosa.maximum {{.*}} -> tensor<2x4xf32>
// SHAPES: tensor.cast {{.*}} to tensor<*xf32>
// CHECK:       affine_map<(d0, d1) -> (0, d1)>
// CHECK-LABEL: func @broadcast
// CHECK:         arith.maximumf
// CHECK:         arith.cmpf uno
func.func @broadcast(%a: tensor<1x4xf32>, %b: tensor<2x4xf32>) -> tensor<*xf32> {
  %r = tosa.maximum %a, %b {nan_mode = IGNORE} : (tensor<1x4xf32>, tensor<2x4xf32>) -> tensor<*xf32>
  return %r : tensor<*xf32>
}

// DECOMPOSED: tosa.reverse
// DECOMPOSED: tosa.conv2d {{.*}} pad = array<i64: 1, 1, 1, 1>
// CHECK-LABEL: func @upsample
// CHECK:         tensor.expand_shape
// CHECK:         tensor.pad
// CHECK:         linalg.conv_2d_nhwc_fhwc
// CHECK-NOT:     tosa.
func.func @upsample(%image: tensor<1x2x2x1xf32>, %weight: tensor<3x2x2x1xf32>, %bias: tensor<3xf32>) -> tensor<1x4x4x3xf32> {
  %zero = "tosa.const"() <{values = dense<0.0> : tensor<1xf32>}> : () -> tensor<1xf32>
  %r = tosa.transpose_conv2d %image, %weight, %bias, %zero, %zero {acc_type = f32, out_pad = array<i64: 0, 0, 0, 0>, stride = array<i64: 2, 2>}
    : (tensor<1x2x2x1xf32>, tensor<3x2x2x1xf32>, tensor<3xf32>, tensor<1xf32>, tensor<1xf32>) -> tensor<1x4x4x3xf32>
  return %r : tensor<1x4x4x3xf32>
}

// PRINT: tosa.cond_if %arg0 : tensor<i1> -> tensor<f32> {
// CHECK-LABEL: func @branch
// CHECK:         %[[FLAG:.*]] = tensor.extract %arg0[]
// CHECK:         scf.if %[[FLAG]]
// CHECK:           math.exp
func.func @branch(%flag: tensor<i1>, %a: tensor<f32>) -> tensor<f32> {
  %r = tosa.cond_if %flag : tensor<i1> -> tensor<f32> {
    %e = tosa.exp %a : (tensor<f32>) -> tensor<f32>
    tosa.yield %e : tensor<f32>
  } else {
    tosa.yield %a : tensor<f32>
  }
  return %r : tensor<f32>
}
