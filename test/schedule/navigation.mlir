// RUN: pyopt %s --transform-interpreter --split-input-file --mlir-print-local-scope | filecheck %s

// get_parent_op returns the closest ancestor named op_name.
// CHECK-LABEL: func.func @parent(%arg0: memref<16xf32>, %arg1: f32) attributes {test.function} {
// CHECK-NEXT:    %[[C0:.+]] = arith.constant 0 : index
// CHECK-NEXT:    %[[C10:.+]] = arith.constant 10 : index
// CHECK-NEXT:    %[[C4:.+]] = arith.constant 4 : index
// CHECK-NEXT:    scf.for %arg2 = %[[C0]] to %[[C10]] step %[[C4]] {
// CHECK-NEXT:      memref.store %arg1, %arg0[%arg2] : memref<16xf32>
// CHECK-NEXT:    } {test.parent}
// CHECK-NEXT:    return
// CHECK-NEXT:  }
func.func @parent(%buffer: memref<16xf32>, %value: f32) {
  %lower = arith.constant 0 : index
  %upper = arith.constant 10 : index
  %step = arith.constant 4 : index
  scf.for %i = %lower to %upper step %step {
    memref.store %value, %buffer[%i] : memref<16xf32>
  }
  return
}

module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op) {
    %store = transform.structured.match ops{["memref.store"]} in %root
      : (!transform.any_op) -> !transform.any_op
    %parent = transform.get_parent_op %store : (!transform.any_op) -> !transform.any_op
    %function = transform.get_parent_op %store {op_name = "func.func"}
      : (!transform.any_op) -> !transform.any_op
    transform.annotate %parent "test.parent" : !transform.any_op
    transform.annotate %function "test.function" : !transform.any_op
    transform.yield
  }
}

// -----

// Operand 1 of the subtraction is produced by the addition.
// CHECK-LABEL: func.func @producer(%arg0: i32, %arg1: i32) -> i32 {
// CHECK-NEXT:    %[[ADDI:.+]] = arith.addi %arg0, %arg1 {test.producer} : i32
// CHECK-NEXT:    %[[MULI:.+]] = arith.muli %[[ADDI]], %arg1 : i32
// CHECK-NEXT:    %[[SUBI:.+]] = arith.subi %[[MULI]], %[[ADDI]] : i32
// CHECK-NEXT:    return %[[SUBI]] : i32
// CHECK-NEXT:  }
func.func @producer(%a: i32, %b: i32) -> i32 {
  %sum = arith.addi %a, %b : i32
  %product = arith.muli %sum, %b : i32
  %result = arith.subi %product, %sum : i32
  return %result : i32
}

module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op) {
    %subtract = transform.structured.match ops{["arith.subi"]} in %root
      : (!transform.any_op) -> !transform.any_op
    %producer = transform.get_producer_of_operand %subtract[1] : (!transform.any_op) -> !transform.any_op
    transform.annotate %producer "test.producer" : !transform.any_op
    transform.yield
  }
}

// -----

// The sum has two consumers.
// CHECK-LABEL: func.func @consumers(%arg0: i32, %arg1: i32) -> i32 {
// CHECK-NEXT:    %[[ADDI:.+]] = arith.addi %arg0, %arg1 : i32
// CHECK-NEXT:    %[[MULI:.+]] = arith.muli %[[ADDI]], %arg1 {test.consumer} : i32
// CHECK-NEXT:    %[[SUBI:.+]] = arith.subi %[[MULI]], %[[ADDI]] {test.consumer} : i32
// CHECK-NEXT:    return %[[SUBI]] : i32
// CHECK-NEXT:  }
func.func @consumers(%a: i32, %b: i32) -> i32 {
  %sum = arith.addi %a, %b : i32
  %product = arith.muli %sum, %b : i32
  %result = arith.subi %product, %sum : i32
  return %result : i32
}

module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op) {
    %add = transform.structured.match ops{["arith.addi"]} in %root : (!transform.any_op) -> !transform.any_op
    %consumer = transform.get_consumers_of_result %add[0] : (!transform.any_op) -> !transform.any_op
    transform.annotate %consumer "test.consumer" : !transform.any_op
    transform.yield
  }
}

// -----

// Operand 0 of the subtraction is defined by the multiplication.
// CHECK-LABEL: func.func @defining_op(%arg0: i32, %arg1: i32) -> i32 {
// CHECK-NEXT:    %[[ADDI:.+]] = arith.addi %arg0, %arg1 : i32
// CHECK-NEXT:    %[[MULI:.+]] = arith.muli %[[ADDI]], %arg1 {test.definition} : i32
// CHECK-NEXT:    %[[SUBI:.+]] = arith.subi %[[MULI]], %[[ADDI]] : i32
// CHECK-NEXT:    return %[[SUBI]] : i32
// CHECK-NEXT:  }
func.func @defining_op(%a: i32, %b: i32) -> i32 {
  %sum = arith.addi %a, %b : i32
  %product = arith.muli %sum, %b : i32
  %result = arith.subi %product, %sum : i32
  return %result : i32
}

module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op) {
    %subtract = transform.structured.match ops{["arith.subi"]} in %root
      : (!transform.any_op) -> !transform.any_op
    %operand = transform.get_operand %subtract[0] : (!transform.any_op) -> !transform.any_value
    %definition = transform.get_defining_op %operand : (!transform.any_value) -> !transform.any_op
    transform.annotate %definition "test.definition" : !transform.any_op
    transform.yield
  }
}

// -----

// With `elemental`, get_type returns the element type of the result.
// CHECK-LABEL: func.func @result_type(%arg0: tensor<12xf32>, %arg1: tensor<12xf32>) -> tensor<12xf32> {
// CHECK-NEXT:    %[[EXP:.+]] = linalg.exp {test.element = f32, test.type = tensor<12xf32>} ins(%arg0 : tensor<12xf32>) outs(%arg1 : tensor<12xf32>) -> tensor<12xf32>
// CHECK-NEXT:    return %[[EXP]] : tensor<12xf32>
// CHECK-NEXT:  }
func.func @result_type(%input: tensor<12xf32>, %init: tensor<12xf32>) -> tensor<12xf32> {
  %result = linalg.exp ins(%input : tensor<12xf32>) outs(%init : tensor<12xf32>) -> tensor<12xf32>
  return %result : tensor<12xf32>
}

module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op) {
    %op = transform.structured.match ops{["linalg.exp"]} in %root : (!transform.any_op) -> !transform.any_op
    %value = transform.get_result %op[0] : (!transform.any_op) -> !transform.any_value
    %type = transform.get_type %value : (!transform.any_value) -> !transform.type
    %element = transform.get_type elemental %value : (!transform.any_value) -> !transform.type
    transform.annotate %op "test.type" = %type : !transform.any_op, !transform.type
    transform.annotate %op "test.element" = %element : !transform.any_op, !transform.type
    transform.yield
  }
}
