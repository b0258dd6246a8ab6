// RUN: pyopt %s --transform-interpreter --split-input-file --mlir-print-local-scope | filecheck %s

// foreach runs its body with one payload op at a time, so each count is 1.
// CHECK-LABEL: func.func @foreach(%arg0: i32, %arg1: i32) -> i32 {
// CHECK-NEXT:    %[[ADDI:.+]] = arith.addi %arg0, %arg1 {test.count = 1 : i64} : i32
// CHECK-NEXT:    %[[MULI:.+]] = arith.muli %[[ADDI]], %arg1 {test.count = 1 : i64} : i32
// CHECK-NEXT:    %[[SUBI:.+]] = arith.subi %[[MULI]], %[[ADDI]] {test.count = 1 : i64} : i32
// CHECK-NEXT:    return %[[SUBI]] : i32
// CHECK-NEXT:  }
func.func @foreach(%a: i32, %b: i32) -> i32 {
  %sum = arith.addi %a, %b : i32
  %product = arith.muli %sum, %b : i32
  %result = arith.subi %product, %sum : i32
  return %result : i32
}

module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op) {
    %ops = transform.structured.match ops{["arith.addi", "arith.muli", "arith.subi"]} in %root
      : (!transform.any_op) -> !transform.any_op
    transform.foreach %ops : !transform.any_op {
    ^bb0(%op: !transform.any_op):
      %count = transform.num_associations %op : (!transform.any_op) -> !transform.param<i64>
      transform.annotate %op "test.count" = %count : !transform.any_op, !transform.param<i64>
    }
    transform.yield
  }
}

// -----

// include binds the arguments and the results of the named sequence.
// CHECK-LABEL: func.func @include(%arg0: i32, %arg1: i32) -> i32 {
// CHECK-NEXT:    %[[ADDI:.+]] = arith.addi %arg0, %arg1 {test.producer} : i32
// CHECK-NEXT:    %[[MULI:.+]] = arith.muli %[[ADDI]], %arg1 : i32
// CHECK-NEXT:    %[[SUBI:.+]] = arith.subi %[[MULI]], %[[ADDI]] : i32
// CHECK-NEXT:    return %[[SUBI]] : i32
// CHECK-NEXT:  }
func.func @include(%a: i32, %b: i32) -> i32 {
  %sum = arith.addi %a, %b : i32
  %product = arith.muli %sum, %b : i32
  %result = arith.subi %product, %sum : i32
  return %result : i32
}

module attributes {transform.with_named_sequence} {
  transform.named_sequence @get_producer(%op: !transform.any_op {transform.readonly}) -> !transform.any_op {
    %producer = transform.get_producer_of_operand %op[0] : (!transform.any_op) -> !transform.any_op
    transform.yield %producer : !transform.any_op
  }
  transform.named_sequence @__transform_main(%root: !transform.any_op) {
    %multiply = transform.structured.match ops{["arith.muli"]} in %root
      : (!transform.any_op) -> !transform.any_op
    %producer = transform.include @get_producer failures(propagate) (%multiply)
      : (!transform.any_op) -> !transform.any_op
    transform.annotate %producer "test.producer" : !transform.any_op
    transform.yield
  }
}

// -----

// With failures(suppress), a sequence continues after a silenceable failure.
// CHECK-LABEL: func.func @suppress(%arg0: i32, %arg1: i32) -> i32 {
// CHECK-NEXT:    %[[ADDI:.+]] = arith.addi %arg0, %arg1 {test.continued} : i32
// CHECK-NEXT:    %[[MULI:.+]] = arith.muli %[[ADDI]], %arg1 : i32
// CHECK-NEXT:    %[[SUBI:.+]] = arith.subi %[[MULI]], %[[ADDI]] : i32
// CHECK-NEXT:    return %[[SUBI]] : i32
// CHECK-NEXT:  }
func.func @suppress(%a: i32, %b: i32) -> i32 {
  %sum = arith.addi %a, %b : i32
  %product = arith.muli %sum, %b : i32
  %result = arith.subi %product, %sum : i32
  return %result : i32
}

module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op) {
    %add = transform.structured.match ops{["arith.addi"]} in %root : (!transform.any_op) -> !transform.any_op
    transform.sequence %add : !transform.any_op failures(suppress) {
    ^bb0(%op: !transform.any_op):
      transform.match.operation_name %op ["arith.muli"] : !transform.any_op
      transform.annotate %op "test.continued" : !transform.any_op
    }
    transform.yield
  }
}

// -----

// The changes of a failed alternative are rolled back, and the next alternative runs.
// CHECK-LABEL: func.func @alternatives(%arg0: i32, %arg1: i32) -> i32 {
// CHECK-NEXT:    %[[ADDI:.+]] = arith.addi %arg0, %arg1 : i32
// CHECK-NEXT:    %[[MULI:.+]] = arith.muli %[[ADDI]], %arg1 {test.second} : i32
// CHECK-NEXT:    %[[SUBI:.+]] = arith.subi %[[MULI]], %[[ADDI]] : i32
// CHECK-NEXT:    return %[[SUBI]] : i32
// CHECK-NEXT:  }
func.func @alternatives(%a: i32, %b: i32) -> i32 {
  %sum = arith.addi %a, %b : i32
  %product = arith.muli %sum, %b : i32
  %result = arith.subi %product, %sum : i32
  return %result : i32
}

module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op) {
    %function = transform.structured.match ops{["func.func"]} in %root
      : (!transform.any_op) -> !transform.any_op
    transform.alternatives %function : !transform.any_op {
    ^bb0(%scope: !transform.any_op):
      %add = transform.structured.match ops{["arith.addi"]} in %scope : (!transform.any_op) -> !transform.any_op
      transform.annotate %add "test.first" : !transform.any_op
      transform.match.operation_name %add ["arith.muli"] : !transform.any_op
    }, {
    ^bb0(%scope: !transform.any_op):
      %multiply = transform.structured.match ops{["arith.muli"]} in %scope
        : (!transform.any_op) -> !transform.any_op
      transform.annotate %multiply "test.second" : !transform.any_op
    }
    transform.yield
  }
}
