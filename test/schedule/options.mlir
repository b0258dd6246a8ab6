// RUN: pyopt %s --transform-interpreter --split-input-file --verify-diagnostics | filecheck %s

// `max_num_rewrites` also limits the patterns in an op that is not isolated from above.
// CHECK-LABEL: func.func @within_rewrite_limit
// CHECK-NOT: arith.addi
// CHECK: return
func.func @within_rewrite_limit(%value: index) -> index {
  %zero = arith.constant 0 : index
  %result = scf.execute_region -> index {
    %sum = arith.addi %value, %zero : index
    scf.yield %sum : index
  }
  return %result : index
}
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op) {
    %op = transform.structured.match ops{["scf.execute_region"]} in %root : (!transform.any_op) -> !transform.any_op
    transform.apply_patterns to %op {
      transform.apply_patterns.canonicalization
    } {max_num_rewrites = 1} : !transform.any_op
    transform.yield
  }
}

// -----

func.func @past_rewrite_limit(%value: index) -> index {
  %zero = arith.constant 0 : index
  %result = scf.execute_region -> index {
    %sum = arith.addi %value, %zero : index
    scf.yield %sum : index
  }
  return %result : index
}
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op) {
    %op = transform.structured.match ops{["scf.execute_region"]} in %root : (!transform.any_op) -> !transform.any_op
    // expected-error @below {{the patterns did not converge within max_num_rewrites = 0}}
    transform.apply_patterns to %op {
      transform.apply_patterns.canonicalization
    } {max_num_rewrites = 0} : !transform.any_op
    transform.yield
  }
}

// -----

func.func private @payload()
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op) {
    %op = transform.structured.match ops{["func.func"]} in %root : (!transform.any_op) -> !transform.any_op
    transform.apply_patterns to %op {
      // expected-error @below {{has no option 'fold_single_use_onyl'; did you mean 'fold_single_use_only'?}}
      transform.apply_patterns.tensor.fold_tensor_empty {fold_single_use_onyl = true}
    } : !transform.any_op
    transform.yield
  }
}

// -----

module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op) {
    // expected-error @below {{this form of 'transform.structured.pad' does not take 'pad_to_multiple_of' as an attribute}}
    %results:3 = transform.structured.pad %root {padding_dimensions = [0], pad_to_multiple_of = [4]}
      : (!transform.any_op) -> (!transform.any_op, !transform.any_op, !transform.any_op)
    transform.yield
  }
}

// -----

module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%loop: !transform.any_op) {
    %handle = transform.structured.match ops{["scf.for"]} in %loop : (!transform.any_op) -> !transform.op<"scf.for">
    // expected-error @below {{does not take 'peel_front' as an attribute}}
    %remainder = transform.loop.peel %handle {peel_front = true} : (!transform.op<"scf.for">) -> !transform.any_op
    transform.yield
  }
}
