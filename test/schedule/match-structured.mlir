// RUN: pyopt %s --transform-interpreter --split-input-file --verify-diagnostics --mlir-print-local-scope | filecheck %s

// CHECK: linalg.matmul {bits = 32 : i64, inits = 1 : i64, inputs = 2 : i64, k = 2 : i64, rank = 3 : i64, size = 5 : i64}
// CHECK: return {user}
func.func @matmul(%a: tensor<7x5xf32>, %b: tensor<5x3xf32>, %c: tensor<7x3xf32>) -> tensor<7x3xf32> {
  %r = linalg.matmul ins(%a, %b : tensor<7x5xf32>, tensor<5x3xf32>) outs(%c : tensor<7x3xf32>) -> tensor<7x3xf32>
  return %r : tensor<7x3xf32>
}

module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op {transform.readonly}) {
    %op = transform.structured.match ops{["linalg.matmul"]} in %root : (!transform.any_op) -> !transform.any_op
    %r:7 = transform.match.structured failures(propagate) %op : (!transform.any_op) -> (!transform.param<i64>, !transform.param<i64>, !transform.param<i64>, !transform.param<i64>, !transform.param<i64>, !transform.param<i64>, !transform.any_op) {
    ^bb0(%s: !transform.any_op):
      transform.match.structured.body %s {contraction = ["arith.mulf", "arith.addf"]} : !transform.any_op
      transform.match.structured.body %s {reduction_position = 0} : !transform.any_op
      transform.match.structured.input %s[all] {projected_permutation} : !transform.any_op
      transform.match.structured.dim %s[except(-1)] {parallel} : !transform.any_op
      %init = transform.match.structured.init %s[0] : (!transform.any_op) -> !transform.any_value
      %bits = transform.match.structured.elemental_bitwidth %init : (!transform.any_value) -> !transform.param<i64>
      %inits = transform.match.structured.num_inits %s : (!transform.any_op) -> !transform.param<i64>
      %inputs = transform.match.structured.num_inputs %s : (!transform.any_op) -> !transform.param<i64>
      %dims:4 = transform.match.structured.classify_contraction_dims %s : (!transform.any_op) -> (!transform.param<i64>, !transform.param<i64>, !transform.param<i64>, !transform.param<i64>)
      %rank = transform.match.structured.rank %s : (!transform.any_op) -> !transform.param<i64>
      %size = transform.match.structured.dim %s[-1] {reduction} : (!transform.any_op) -> !transform.param<i64>
      %user = transform.match.structured.result %s[0] single : (!transform.any_op) -> !transform.any_op
      transform.match.structured.yield %bits, %inits, %inputs, %dims#3, %rank, %size, %user : !transform.param<i64>, !transform.param<i64>, !transform.param<i64>, !transform.param<i64>, !transform.param<i64>, !transform.param<i64>, !transform.any_op
    }
    transform.annotate %op "bits" = %r#0 : !transform.any_op, !transform.param<i64>
    transform.annotate %op "inits" = %r#1 : !transform.any_op, !transform.param<i64>
    transform.annotate %op "inputs" = %r#2 : !transform.any_op, !transform.param<i64>
    transform.annotate %op "k" = %r#3 : !transform.any_op, !transform.param<i64>
    transform.annotate %op "rank" = %r#4 : !transform.any_op, !transform.param<i64>
    transform.annotate %op "size" = %r#5 : !transform.any_op, !transform.param<i64>
    transform.annotate %r#6 "user" : !transform.any_op
    transform.yield
  }
}

// -----

// CHECK: linalg.conv_1d_nwc_wcf {dilation = 3 : i64, dilations = dense<3> : tensor<1xi64>, filter = 3 : i64, image = 1 : i64, stride = 2 : i64,
func.func @convolution(%a: tensor<1x9x2xf32>, %b: tensor<2x2x4xf32>, %c: tensor<1x3x4xf32>) -> tensor<1x3x4xf32> {
  %r = linalg.conv_1d_nwc_wcf {dilations = dense<3> : tensor<1xi64>, strides = dense<2> : tensor<1xi64>}
      ins(%a, %b : tensor<1x9x2xf32>, tensor<2x2x4xf32>) outs(%c : tensor<1x3x4xf32>) -> tensor<1x3x4xf32>
  return %r : tensor<1x3x4xf32>
}

module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op {transform.readonly}) {
    %op = transform.structured.match ops{["linalg.conv_1d_nwc_wcf"]} in %root : (!transform.any_op) -> !transform.any_op
    // A suppressed failure keeps the results of the predicates before it.
    %r:4 = transform.match.structured failures(suppress) %op : (!transform.any_op) -> (!transform.param<i64>, !transform.param<i64>, !transform.param<i64>, !transform.param<i64>) {
    ^bb0(%s: !transform.any_op):
      %d:8 = transform.match.structured.classify_convolution_dims %s : (!transform.any_op) -> (!transform.param<i64>, !transform.param<i64>, !transform.param<i64>, !transform.param<i64>, !transform.param<i64>, !transform.param<i64>, !transform.param<i64>, !transform.param<i64>)
      transform.match.structured.body %s {elementwise} : !transform.any_op
      transform.match.structured.yield %d#1, %d#3, %d#6, %d#7 : !transform.param<i64>, !transform.param<i64>, !transform.param<i64>, !transform.param<i64>
    }
    transform.annotate %op "image" = %r#0 : !transform.any_op, !transform.param<i64>
    transform.annotate %op "filter" = %r#1 : !transform.any_op, !transform.param<i64>
    transform.annotate %op "stride" = %r#2 : !transform.any_op, !transform.param<i64>
    transform.annotate %op "dilation" = %r#3 : !transform.any_op, !transform.param<i64>
    transform.yield
  }
}

// -----

func.func @matmul(%a: tensor<7x5xf32>, %b: tensor<5x3xf32>, %c: tensor<7x3xf32>) -> tensor<7x3xf32> {
  // expected-note @below {{payload op}}
  %r = linalg.matmul ins(%a, %b : tensor<7x5xf32>, tensor<5x3xf32>) outs(%c : tensor<7x3xf32>) -> tensor<7x3xf32>
  return %r : tensor<7x3xf32>
}

module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op {transform.readonly}) {
    %op = transform.structured.match ops{["linalg.matmul"]} in %root : (!transform.any_op) -> !transform.any_op
    transform.match.structured %op : !transform.any_op {
    ^bb0(%s: !transform.any_op):
      // expected-error @below {{expected loop 2 to be 'parallel', but got 'reduction'}}
      transform.match.structured.dim %s[all] {parallel} : !transform.any_op
    }
    transform.yield
  }
}
