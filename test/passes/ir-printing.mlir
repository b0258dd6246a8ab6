// Dumps of nested ops follow the printing flags.
// RUN: pyopt %s --pass-pipeline='builtin.module(func.func(cse))' --mlir-print-ir-after-all -o /dev/null \
// RUN:   --mlir-elide-elementsattrs-if-larger=2 --mlir-print-op-generic --mlir-print-debuginfo 2>&1 | filecheck %s
// RUN: pyopt %s --transform-interpreter -o /dev/null \
// RUN:   --mlir-elide-elementsattrs-if-larger=2 --mlir-print-op-generic --mlir-print-debuginfo | filecheck %s

// CHECK: "arith.constant"() <{value = dense_resource<__elided__> : tensor<4xi32>}> : () -> tensor<4xi32> loc("
module attributes {transform.with_named_sequence} {
  func.func @f() -> tensor<4xi32> {
    %0 = arith.constant dense<[1, 2, 3, 4]> : tensor<4xi32>
    return %0 : tensor<4xi32>
  }
  transform.named_sequence @__transform_main(%root: !transform.any_op {transform.readonly}) {
    transform.print %root : !transform.any_op
    transform.yield
  }
}
