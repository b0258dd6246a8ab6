// RUN: pyopt %s --transform-interpreter --split-input-file --verify-diagnostics --mlir-print-local-scope | filecheck %s

// CHECK-LABEL: func.func @matmul
// CHECK: linalg.matmul {size = 4 : i64}
func.func @matmul(%a: tensor<7x5xf32>, %b: tensor<5x3xf32>, %c: tensor<7x3xf32>) -> tensor<7x3xf32> {
  %r = linalg.matmul ins(%a, %b : tensor<7x5xf32>, tensor<5x3xf32>) outs(%c : tensor<7x3xf32>) -> tensor<7x3xf32>
  return %r : tensor<7x3xf32>
}

module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op {transform.readonly}) {
    %op = transform.structured.match ops{["linalg.matmul"]} in %root : (!transform.any_op) -> !transform.any_op
    %size = transform.tune.knob<"size"> = 4 from options = [2, 4] -> !transform.param<i64>
    %region = transform.tune.knob<"region"> = 1 from options = [0, 1] -> !transform.param<i64>
    transform.tune.alternatives<"strategy"> selected_region = %region : !transform.param<i64> {
      transform.annotate %op "unselected" : !transform.any_op
    }, {
      transform.annotate %op "size" = %size : !transform.any_op, !transform.param<i64>
    }
    transform.yield
  }
}

// -----

// A choice without a selection cannot be applied.

module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op {transform.readonly}) {
    // expected-error @below {{expected a 'selected' value for the knob "size"}}
    %size = transform.tune.knob<"size"> options = [2, 4] -> !transform.param<i64>
    transform.yield
  }
}
