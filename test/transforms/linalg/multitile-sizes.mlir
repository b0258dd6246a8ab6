// RUN: pyopt %s --transform-interpreter --mlir-print-local-scope | filecheck %s

// 13 = 3 * 3 + 1 * 4: the tile sizes are 3 and 4, and the split point is 9.
// CHECK-LABEL: func.func @static_size(%arg0: tensor<13xf32>, %arg1: tensor<13xf32>) -> tensor<13xf32> {
// CHECK-NEXT:    %[[EXP:.+]] = linalg.exp {test.high = 4 : i64, test.low = 3 : i64, test.split = 9 : i64} ins(%arg0 : tensor<13xf32>) outs(%arg1 : tensor<13xf32>) -> tensor<13xf32>
// CHECK-NEXT:    return %[[EXP]] : tensor<13xf32>
// CHECK-NEXT:  }
func.func @static_size(%input: tensor<13xf32>, %init: tensor<13xf32>) -> tensor<13xf32> {
  %result = linalg.exp ins(%input : tensor<13xf32>) outs(%init : tensor<13xf32>) -> tensor<13xf32>
  return %result : tensor<13xf32>
}

module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op) {
    %op = transform.structured.match ops{["linalg.exp"]} in %root : (!transform.any_op) -> !transform.any_op
    %low, %high, %split = transform.structured.multitile_sizes %op {dimension = 0, target_size = 4}
      : (!transform.any_op) -> !transform.param<i64>
    transform.annotate %op "test.low" = %low : !transform.any_op, !transform.param<i64>
    transform.annotate %op "test.high" = %high : !transform.any_op, !transform.param<i64>
    transform.annotate %op "test.split" = %split : !transform.any_op, !transform.param<i64>
    transform.yield
  }
}
