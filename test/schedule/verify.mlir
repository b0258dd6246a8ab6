// RUN: not pyopt %s --transform-interpreter 2>&1 | filecheck %s

// The first transform.verify accepts the payload. The second rejects it, since the annotation in between
// defines the symbol @duplicate twice.
// CHECK:      error:
// CHECK-NEXT: transform.verify %root {test.second}
func.func private @duplicate()
%constant = arith.constant 1 : i32

module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op) {
    %op = transform.structured.match ops{["arith.constant"]} in %root : (!transform.any_op) -> !transform.any_op
    %name = transform.param.constant "duplicate" -> !transform.any_param
    transform.verify %root {test.first} : !transform.any_op
    transform.annotate %op "sym_name" = %name : !transform.any_op, !transform.any_param
    transform.verify %root {test.second} : !transform.any_op
    transform.yield
  }
}
