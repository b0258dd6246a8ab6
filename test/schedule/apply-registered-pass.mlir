// RUN: pyopt %s --transform-interpreter --mlir-print-local-scope | filecheck %s

// The pass runs on the target only: @other keeps both additions.
// CHECK-LABEL: func.func @target(%arg0: i32, %arg1: i32) -> i32 {
// CHECK-NEXT:    %[[ADDI:.+]] = arith.addi %arg0, %arg1 : i32
// CHECK-NEXT:    %[[MULI:.+]] = arith.muli %[[ADDI]], %[[ADDI]] : i32
// CHECK-NEXT:    return %[[MULI]] : i32
// CHECK-NEXT:  }
// CHECK-NEXT:  func.func @other(%arg0: i32, %arg1: i32) -> i32 {
// CHECK-NEXT:    %[[ADDI:.+]] = arith.addi %arg0, %arg1 : i32
// CHECK-NEXT:    %[[ADDI_2:.+]] = arith.addi %arg0, %arg1 : i32
// CHECK-NEXT:    %[[MULI:.+]] = arith.muli %[[ADDI]], %[[ADDI_2]] : i32
// CHECK-NEXT:    return %[[MULI]] : i32
// CHECK-NEXT:  }
func.func @target(%a: i32, %b: i32) -> i32 {
  %first = arith.addi %a, %b : i32
  %second = arith.addi %a, %b : i32
  %result = arith.muli %first, %second : i32
  return %result : i32
}
func.func @other(%a: i32, %b: i32) -> i32 {
  %first = arith.addi %a, %b : i32
  %second = arith.addi %a, %b : i32
  %result = arith.muli %first, %second : i32
  return %result : i32
}

module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op) {
    %function = transform.structured.match attributes {sym_name = "target"} in %root
      : (!transform.any_op) -> !transform.any_op
    %updated = transform.apply_registered_pass "cse" to %function : (!transform.any_op) -> !transform.any_op
    transform.yield
  }
}
