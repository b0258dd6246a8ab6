// RUN: pyopt %s --transform-interpreter --split-input-file --mlir-print-local-scope | filecheck %s

// apply_cse merges the two additions.
// CHECK-LABEL: func.func @cse(%arg0: i32, %arg1: i32) -> i32 {
// CHECK-NEXT:    %[[ADDI:.+]] = arith.addi %arg0, %arg1 : i32
// CHECK-NEXT:    %[[MULI:.+]] = arith.muli %[[ADDI]], %[[ADDI]] : i32
// CHECK-NEXT:    return %[[MULI]] : i32
// CHECK-NEXT:  }
func.func @cse(%a: i32, %b: i32) -> i32 {
  %first = arith.addi %a, %b : i32
  %second = arith.addi %a, %b : i32
  %result = arith.muli %first, %second : i32
  return %result : i32
}

module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op) {
    %function = transform.structured.match ops{["func.func"]} in %root
      : (!transform.any_op) -> !transform.any_op
    transform.apply_cse to %function : !transform.any_op
    transform.yield
  }
}

// -----

// apply_dce erases the chain of unused ops, and keeps the store.
// CHECK-LABEL: func.func @dce(%arg0: memref<i32>, %arg1: i32) {
// CHECK-NEXT:    memref.store %arg1, %arg0[] : memref<i32>
// CHECK-NEXT:    return
// CHECK-NEXT:  }
func.func @dce(%buffer: memref<i32>, %a: i32) {
  %sum = arith.addi %a, %a : i32
  %unused = arith.muli %sum, %a : i32
  memref.store %a, %buffer[] : memref<i32>
  return
}

module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op) {
    %function = transform.structured.match ops{["func.func"]} in %root
      : (!transform.any_op) -> !transform.any_op
    transform.apply_dce to %function : !transform.any_op
    transform.yield
  }
}

// -----

// apply_licm hoists the multiplication, and keeps the store in the loop.
// CHECK-LABEL: func.func @licm(%arg0: memref<16xf32>, %arg1: f32) {
// CHECK-NEXT:    %[[C0:.+]] = arith.constant 0 : index
// CHECK-NEXT:    %[[C10:.+]] = arith.constant 10 : index
// CHECK-NEXT:    %[[C4:.+]] = arith.constant 4 : index
// CHECK-NEXT:    %[[MULF:.+]] = arith.mulf %arg1, %arg1 : f32
// CHECK-NEXT:    scf.for %arg2 = %[[C0]] to %[[C10]] step %[[C4]] {
// CHECK-NEXT:      memref.store %[[MULF]], %arg0[%arg2] : memref<16xf32>
// CHECK-NEXT:    }
// CHECK-NEXT:    return
// CHECK-NEXT:  }
func.func @licm(%buffer: memref<16xf32>, %value: f32) {
  %lower = arith.constant 0 : index
  %upper = arith.constant 10 : index
  %step = arith.constant 4 : index
  scf.for %i = %lower to %upper step %step {
    %square = arith.mulf %value, %value : f32
    memref.store %square, %buffer[%i] : memref<16xf32>
  }
  return
}

module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op) {
    %loop = transform.structured.match ops{["scf.for"]} in %root : (!transform.any_op) -> !transform.any_op
    transform.apply_licm to %loop : !transform.any_op
    transform.yield
  }
}

// -----

// The canonicalization patterns rewrite (a + 2) + 3 to a + 5, which no fold does.
// CHECK-LABEL: func.func @canonicalization(%arg0: i32) -> i32 {
// CHECK-NEXT:    %[[C5:.+]] = arith.constant 5 : i32
// CHECK-NEXT:    %[[ADDI:.+]] = arith.addi %arg0, %[[C5]] : i32
// CHECK-NEXT:    return %[[ADDI]] : i32
// CHECK-NEXT:  }
func.func @canonicalization(%a: i32) -> i32 {
  %c2 = arith.constant 2 : i32
  %c3 = arith.constant 3 : i32
  %sum = arith.addi %a, %c2 : i32
  %result = arith.addi %sum, %c3 : i32
  return %result : i32
}

module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op) {
    %function = transform.structured.match ops{["func.func"]} in %root
      : (!transform.any_op) -> !transform.any_op
    transform.apply_patterns to %function {
      transform.apply_patterns.canonicalization
    } : !transform.any_op
    transform.yield
  }
}
