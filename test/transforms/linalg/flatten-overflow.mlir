// RUN: pyopt %s --transform-interpreter --verify-diagnostics

func.func @huge(%a: memref<9223372036854775807x7xf32>) {
  // expected-error @below {{fewer than 2^63 elements}}
  linalg.exp ins(%a : memref<9223372036854775807x7xf32>) outs(%a : memref<9223372036854775807x7xf32>)
  return
}

module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op {transform.readonly}) {
    %op = transform.structured.match ops{["linalg.exp"]} in %root : (!transform.any_op) -> !transform.any_op
    %flat = transform.structured.flatten_elementwise %op : (!transform.any_op) -> !transform.any_op
    transform.yield
  }
}
