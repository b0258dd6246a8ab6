// RUN: pyopt %s --transform-interpreter --split-input-file --mlir-print-local-scope | filecheck %s

// split_handle returns one handle per payload op, in order.
// CHECK-LABEL: func.func @split(%arg0: i32, %arg1: i32) -> i32 {
// CHECK-NEXT:    %[[ADDI:.+]] = arith.addi %arg0, %arg1 {test.first} : i32
// CHECK-NEXT:    %[[MULI:.+]] = arith.muli %[[ADDI]], %arg1 {test.second} : i32
// CHECK-NEXT:    %[[SUBI:.+]] = arith.subi %[[MULI]], %[[ADDI]] {test.third} : i32
// CHECK-NEXT:    return %[[SUBI]] : i32
// CHECK-NEXT:  }
func.func @split(%a: i32, %b: i32) -> i32 {
  %sum = arith.addi %a, %b : i32
  %product = arith.muli %sum, %b : i32
  %result = arith.subi %product, %sum : i32
  return %result : i32
}

module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op) {
    %ops = transform.structured.match ops{["arith.addi", "arith.muli", "arith.subi"]} in %root
      : (!transform.any_op) -> !transform.any_op
    %first, %second, %third = transform.split_handle %ops
      : (!transform.any_op) -> (!transform.any_op, !transform.any_op, !transform.any_op)
    transform.annotate %first "test.first" : !transform.any_op
    transform.annotate %second "test.second" : !transform.any_op
    transform.annotate %third "test.third" : !transform.any_op
    transform.yield
  }
}

// -----

// merge_handles keeps duplicates unless `deduplicate` is set.
// CHECK-LABEL: func.func @merge(%arg0: i32, %arg1: i32) -> i32 {
// CHECK-NEXT:    %[[ADDI:.+]] = arith.addi %arg0, %arg1 {test.merged_count = 4 : i64, test.unique_count = 3 : i64} : i32
// CHECK-NEXT:    %[[MULI:.+]] = arith.muli %[[ADDI]], %arg1 : i32
// CHECK-NEXT:    %[[SUBI:.+]] = arith.subi %[[MULI]], %[[ADDI]] : i32
// CHECK-NEXT:    return %[[SUBI]] : i32
// CHECK-NEXT:  }
func.func @merge(%a: i32, %b: i32) -> i32 {
  %sum = arith.addi %a, %b : i32
  %product = arith.muli %sum, %b : i32
  %result = arith.subi %product, %sum : i32
  return %result : i32
}

module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op) {
    %add = transform.structured.match ops{["arith.addi"]} in %root : (!transform.any_op) -> !transform.any_op
    %ops = transform.structured.match ops{["arith.addi", "arith.muli", "arith.subi"]} in %root
      : (!transform.any_op) -> !transform.any_op
    %merged = transform.merge_handles %add, %ops : !transform.any_op
    %unique = transform.merge_handles deduplicate %add, %ops : !transform.any_op
    %merged_count = transform.num_associations %merged : (!transform.any_op) -> !transform.param<i64>
    %unique_count = transform.num_associations %unique : (!transform.any_op) -> !transform.param<i64>
    transform.annotate %add "test.merged_count" = %merged_count : !transform.any_op, !transform.param<i64>
    transform.annotate %add "test.unique_count" = %unique_count : !transform.any_op, !transform.param<i64>
    transform.yield
  }
}

// -----

// replicate repeats the addition once for each of the 3 ops.
// CHECK-LABEL: func.func @replicate(%arg0: i32, %arg1: i32) -> i32 {
// CHECK-NEXT:    %[[ADDI:.+]] = arith.addi %arg0, %arg1 {test.count = 3 : i64} : i32
// CHECK-NEXT:    %[[MULI:.+]] = arith.muli %[[ADDI]], %arg1 : i32
// CHECK-NEXT:    %[[SUBI:.+]] = arith.subi %[[MULI]], %[[ADDI]] : i32
// CHECK-NEXT:    return %[[SUBI]] : i32
// CHECK-NEXT:  }
func.func @replicate(%a: i32, %b: i32) -> i32 {
  %sum = arith.addi %a, %b : i32
  %product = arith.muli %sum, %b : i32
  %result = arith.subi %product, %sum : i32
  return %result : i32
}

module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op) {
    %add = transform.structured.match ops{["arith.addi"]} in %root : (!transform.any_op) -> !transform.any_op
    %ops = transform.structured.match ops{["arith.addi", "arith.muli", "arith.subi"]} in %root
      : (!transform.any_op) -> !transform.any_op
    %repeated = transform.replicate num(%ops) %add : !transform.any_op, !transform.any_op
    %count = transform.num_associations %repeated : (!transform.any_op) -> !transform.param<i64>
    transform.annotate %add "test.count" = %count : !transform.any_op, !transform.param<i64>
    transform.yield
  }
}

// -----

// select filters by op name, and cast keeps the payload.
// CHECK-LABEL: func.func @select(%arg0: i32, %arg1: i32) -> i32 {
// CHECK-NEXT:    %[[ADDI:.+]] = arith.addi %arg0, %arg1 : i32
// CHECK-NEXT:    %[[MULI:.+]] = arith.muli %[[ADDI]], %arg1 {test.selected = 7 : i64} : i32
// CHECK-NEXT:    %[[SUBI:.+]] = arith.subi %[[MULI]], %[[ADDI]] : i32
// CHECK-NEXT:    return %[[SUBI]] : i32
// CHECK-NEXT:  }
func.func @select(%a: i32, %b: i32) -> i32 {
  %sum = arith.addi %a, %b : i32
  %product = arith.muli %sum, %b : i32
  %result = arith.subi %product, %sum : i32
  return %result : i32
}

module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op) {
    %ops = transform.structured.match ops{["arith.addi", "arith.muli", "arith.subi"]} in %root
      : (!transform.any_op) -> !transform.any_op
    %selected = transform.select "arith.muli" in %ops : (!transform.any_op) -> !transform.any_op
    %typed = transform.cast %selected : !transform.any_op to !transform.op<"arith.muli">
    %constant = transform.param.constant 7 : i64 -> !transform.param<i64>
    transform.annotate %typed "test.selected" = %constant : !transform.op<"arith.muli">, !transform.param<i64>
    transform.yield
  }
}
