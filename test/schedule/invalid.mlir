// RUN: pyopt %s --split-input-file --verify-diagnostics

module attributes {transform.with_named_sequence} {
  transform.named_sequence @a() {
    transform.include @b failures(propagate) () : () -> ()
    transform.yield
  }
  // expected-error@+1 {{includes itself recursively through @a}}
  transform.named_sequence @b() {
    transform.include @a failures(propagate) () : () -> ()
    transform.yield
  }
}

// -----

module attributes {transform.with_named_sequence} {
  // expected-error@+1 {{consumes argument #0, which is marked 'transform.readonly'}}
  transform.named_sequence @a(%op: !transform.any_op {transform.readonly}) {
    // expected-note@+1 {{consumed here}}
    transform.structured.generalize %op : (!transform.any_op) -> !transform.any_op
    transform.yield
  }
}

// -----

transform.sequence failures(propagate) {
^bb0(%op: !transform.any_op):
  // expected-error@+1 {{expected 'iterator_interchange' to be a permutation, but got [1, 1]}}
  transform.structured.interchange %op iterator_interchange = [1, 1] : (!transform.any_op) -> !transform.any_op
}

// -----

pdl.pattern : benefit(1) {
  // expected-error@+1 {{expected a user that binds its result}}
  %unused = operand
  %op = operation "arith.addi"
  rewrite %op with "transform.dialect"
}
