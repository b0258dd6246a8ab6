// RUN: pyopt %s --canonicalize --cse --sccp --remove-dead-values --transform-interpreter | filecheck %s

// Cleanup passes keep the unused op that `structured.replace` clones.
// CHECK-LABEL: func.func @replaced
// CHECK-NEXT: index.constant 8
func.func @replaced() -> index {
  %0 = arith.constant 7 : index
  return %0 : index
}

module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op) {
    %0 = transform.structured.match ops{["arith.constant"]} in %root : (!transform.any_op) -> !transform.any_op
    %1 = transform.structured.replace %0 {
      %2 = index.constant 8
    } : (!transform.any_op) -> !transform.any_op
    transform.yield
  }
}
