// A strided convolution as a matrix product: each row of the 16x18 matrix holds one 3x3x2 input window.
// Groups of four output pixels run in parallel, each as one vector.contract.

// RUN: pyopt %s --transform-interpreter --canonicalize --cse --verify-semantics | filecheck %s
// CHECK: linalg.generic {{.*}} outs(%{{.*}} : tensor<1x16x18xf32>)
// CHECK: scf.forall (%{{.*}}) in (4)
// CHECK: vector.contract {{.*}} into vector<1x4x8xf32>
// CHECK: tensor.expand_shape

func.func @convolution(%image: tensor<1x9x9x2xf32>, %filter: tensor<8x3x3x2xf32>, %bias: tensor<1x4x4x8xf32>)
    -> tensor<1x4x4x8xf32> {
  %r = linalg.conv_2d_nhwc_fhwc {strides = dense<2> : tensor<2xi64>, dilations = dense<1> : tensor<2xi64>}
      ins(%image, %filter : tensor<1x9x9x2xf32>, tensor<8x3x3x2xf32>)
      outs(%bias : tensor<1x4x4x8xf32>) -> tensor<1x4x4x8xf32>
  return %r : tensor<1x4x4x8xf32>
}

module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op {transform.readonly}) {
    %convolution = transform.structured.match ops{["linalg.conv_2d_nhwc_fhwc"]} in %root
      : (!transform.any_op) -> !transform.any_op
    // With the output channels last, each filter row is one contiguous vector.
    %channels_last = transform.structured.transpose_conv2d %convolution
      : (!transform.any_op) -> !transform.any_op
    %windows, %result = transform.structured.convert_conv2d_to_img2col %channels_last
      : (!transform.any_op) -> (!transform.any_op, !transform.any_op)

    %product = transform.get_producer_of_operand %result[0] : (!transform.any_op) -> !transform.any_op
    %tile, %loop = transform.structured.tile_using_forall %product tile_sizes [0, 4]
      : (!transform.any_op) -> (!transform.any_op, !transform.any_op)
    transform.structured.vectorize %tile : !transform.any_op
    %function = transform.structured.match ops{["func.func"]} in %root
      : (!transform.any_op) -> !transform.any_op
    transform.apply_patterns to %function {
      transform.apply_patterns.vector.transfer_permutation_patterns
      transform.apply_patterns.vector.reduction_to_contract
    } : !transform.any_op
    transform.yield
  }
}
