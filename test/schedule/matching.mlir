// RUN: pyopt %s --transform-interpreter --split-input-file --mlir-print-local-scope | filecheck %s

// match.param.cmpi accepts only the op with more than 1 user.
// CHECK-LABEL: func.func @compare(%arg0: i32, %arg1: i32) -> i32 {
// CHECK-NEXT:    %[[ADDI:.+]] = arith.addi %arg0, %arg1 {test.matched} : i32
// CHECK-NEXT:    %[[MULI:.+]] = arith.muli %[[ADDI]], %arg1 : i32
// CHECK-NEXT:    %[[SUBI:.+]] = arith.subi %[[MULI]], %[[ADDI]] : i32
// CHECK-NEXT:    return %[[SUBI]] : i32
// CHECK-NEXT:  }
func.func @compare(%a: i32, %b: i32) -> i32 {
  %sum = arith.addi %a, %b : i32
  %product = arith.muli %sum, %b : i32
  %result = arith.subi %product, %sum : i32
  return %result : i32
}

module attributes {transform.with_named_sequence} {
  transform.named_sequence @annotate_if_matched(%op: !transform.any_op {transform.readonly}) {
    %users = transform.get_consumers_of_result %op[0] : (!transform.any_op) -> !transform.any_op
    %count = transform.num_associations %users : (!transform.any_op) -> !transform.param<i64>
    %one = transform.param.constant 1 : i64 -> !transform.param<i64>
    transform.match.param.cmpi gt %count, %one : !transform.param<i64>
    transform.annotate %op "test.matched" : !transform.any_op
    transform.yield
  }
  transform.named_sequence @__transform_main(%root: !transform.any_op) {
    %ops = transform.structured.match ops{["arith.addi", "arith.muli"]} in %root
      : (!transform.any_op) -> !transform.any_op
    transform.foreach %ops : !transform.any_op {
    ^bb0(%op: !transform.any_op):
      transform.sequence %op : !transform.any_op failures(suppress) {
      ^bb0(%candidate: !transform.any_op):
        transform.include @annotate_if_matched failures(propagate) (%candidate) : (!transform.any_op) -> ()
      }
    }
    transform.yield
  }
}

// -----

// match.operation_empty accepts only the op that no multiplication uses.
// CHECK-LABEL: func.func @empty(%arg0: i32, %arg1: i32) -> i32 {
// CHECK-NEXT:    %[[ADDI:.+]] = arith.addi %arg0, %arg1 : i32
// CHECK-NEXT:    %[[MULI:.+]] = arith.muli %[[ADDI]], %arg1 {test.matched} : i32
// CHECK-NEXT:    %[[SUBI:.+]] = arith.subi %[[MULI]], %[[ADDI]] : i32
// CHECK-NEXT:    return %[[SUBI]] : i32
// CHECK-NEXT:  }
func.func @empty(%a: i32, %b: i32) -> i32 {
  %sum = arith.addi %a, %b : i32
  %product = arith.muli %sum, %b : i32
  %result = arith.subi %product, %sum : i32
  return %result : i32
}

module attributes {transform.with_named_sequence} {
  transform.named_sequence @annotate_if_matched(%op: !transform.any_op {transform.readonly}) {
    %users = transform.get_consumers_of_result %op[0] : (!transform.any_op) -> !transform.any_op
    %multiplications = transform.select "arith.muli" in %users : (!transform.any_op) -> !transform.any_op
    transform.match.operation_empty %multiplications : !transform.any_op
    transform.annotate %op "test.matched" : !transform.any_op
    transform.yield
  }
  transform.named_sequence @__transform_main(%root: !transform.any_op) {
    %ops = transform.structured.match ops{["arith.addi", "arith.muli"]} in %root
      : (!transform.any_op) -> !transform.any_op
    transform.foreach %ops : !transform.any_op {
    ^bb0(%op: !transform.any_op):
      transform.sequence %op : !transform.any_op failures(suppress) {
      ^bb0(%candidate: !transform.any_op):
        transform.include @annotate_if_matched failures(propagate) (%candidate) : (!transform.any_op) -> ()
      }
    }
    transform.yield
  }
}

// -----

// collect_matching returns the ops that the matcher accepts.
// CHECK-LABEL: func.func @collect_matching(%arg0: i32, %arg1: i32) -> i32 {
// CHECK-NEXT:    %[[ADDI:.+]] = arith.addi %arg0, %arg1 : i32
// CHECK-NEXT:    %[[MULI:.+]] = arith.muli %[[ADDI]], %arg1 {test.matched} : i32
// CHECK-NEXT:    %[[SUBI:.+]] = arith.subi %[[MULI]], %[[ADDI]] : i32
// CHECK-NEXT:    return %[[SUBI]] : i32
// CHECK-NEXT:  }
func.func @collect_matching(%a: i32, %b: i32) -> i32 {
  %sum = arith.addi %a, %b : i32
  %product = arith.muli %sum, %b : i32
  %result = arith.subi %product, %sum : i32
  return %result : i32
}

module attributes {transform.with_named_sequence} {
  transform.named_sequence @matcher(%op: !transform.any_op {transform.readonly}) -> !transform.any_op {
    transform.match.operation_name %op ["arith.muli"] : !transform.any_op
    transform.yield %op : !transform.any_op
  }
  transform.named_sequence @__transform_main(%root: !transform.any_op) {
    %matched = transform.collect_matching @matcher in %root : (!transform.any_op) -> !transform.any_op
    transform.annotate %matched "test.matched" : !transform.any_op
    transform.yield
  }
}

// -----

// pdl_match returns the ops that the PDL pattern matches.
// CHECK-LABEL: func.func @pdl_match(%arg0: i32, %arg1: i32) -> i32 {
// CHECK-NEXT:    %[[ADDI:.+]] = arith.addi %arg0, %arg1 : i32
// CHECK-NEXT:    %[[MULI:.+]] = arith.muli %[[ADDI]], %arg1 : i32
// CHECK-NEXT:    %[[SUBI:.+]] = arith.subi %[[MULI]], %[[ADDI]] {test.matched} : i32
// CHECK-NEXT:    return %[[SUBI]] : i32
// CHECK-NEXT:  }
func.func @pdl_match(%a: i32, %b: i32) -> i32 {
  %sum = arith.addi %a, %b : i32
  %product = arith.muli %sum, %b : i32
  %result = arith.subi %product, %sum : i32
  return %result : i32
}

module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op) {
    transform.with_pdl_patterns %root : !transform.any_op {
    ^bb0(%scope: !transform.any_op):
      pdl.pattern @subtraction : benefit(1) {
        %operands = operands
        %types = types
        %op = operation "arith.subi"(%operands : !pdl.range<value>) -> (%types : !pdl.range<type>)
        rewrite %op with "transform.dialect"
      }
      transform.sequence %scope : !transform.any_op failures(propagate) {
      ^bb0(%payload: !transform.any_op):
        %matched = transform.pdl_match @subtraction in %payload : (!transform.any_op) -> !transform.any_op
        transform.annotate %matched "test.matched" : !transform.any_op
      }
    }
    transform.yield
  }
}

// -----

// foreach_match runs the action on each op that the matcher accepts.
// CHECK-LABEL: func.func @foreach_match(%arg0: i32, %arg1: i32) -> i32 {
// CHECK-NEXT:    %[[ADDI:.+]] = arith.addi %arg0, %arg1 {test.matched} : i32
// CHECK-NEXT:    %[[MULI:.+]] = arith.muli %[[ADDI]], %arg1 : i32
// CHECK-NEXT:    %[[SUBI:.+]] = arith.subi %[[MULI]], %[[ADDI]] {test.matched} : i32
// CHECK-NEXT:    return %[[SUBI]] : i32
// CHECK-NEXT:  }
func.func @foreach_match(%a: i32, %b: i32) -> i32 {
  %sum = arith.addi %a, %b : i32
  %product = arith.muli %sum, %b : i32
  %result = arith.subi %product, %sum : i32
  return %result : i32
}

module attributes {transform.with_named_sequence} {
  transform.named_sequence @matcher(%op: !transform.any_op {transform.readonly}) -> !transform.any_op {
    transform.match.operation_name %op ["arith.addi", "arith.subi"] : !transform.any_op
    transform.yield %op : !transform.any_op
  }
  transform.named_sequence @action(%op: !transform.any_op {transform.readonly}) {
    transform.annotate %op "test.matched" : !transform.any_op
    transform.yield
  }
  transform.named_sequence @__transform_main(%root: !transform.any_op) {
    %updated = transform.foreach_match in %root @matcher -> @action : (!transform.any_op) -> !transform.any_op
    transform.yield
  }
}
