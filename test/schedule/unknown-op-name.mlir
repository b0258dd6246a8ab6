// RUN: pyopt %s --transform-interpreter --verify-diagnostics

module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op {transform.readonly}) {
    %loops = transform.structured.match ops{["scf.for"]} in %root {note = "any other attribute is fine"}
        : (!transform.any_op) -> !transform.op<"scf.for">
    // expected-error @below {{has no option 'peel_frnt'; did you mean 'peel_front'?}}
    %first, %rest = transform.loop.peel %loops {peel_frnt = true}
        : (!transform.op<"scf.for">) -> (!transform.any_op, !transform.any_op)
    transform.yield
  }
}
