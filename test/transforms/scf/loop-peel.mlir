// RUN: pyopt %s --transform-interpreter --split-input-file --mlir-print-local-scope | filecheck %s

// The main loop ends at 8, and the partial iteration covers [8, 10).
// CHECK-LABEL: func.func @last_iteration(%arg0: memref<16xf32>, %arg1: f32) {
// CHECK-NEXT:    %[[C0:.+]] = arith.constant 0 : index
// CHECK-NEXT:    %[[C10:.+]] = arith.constant 10 : index
// CHECK-NEXT:    %[[C4:.+]] = arith.constant 4 : index
// CHECK-NEXT:    %[[C8:.+]] = arith.constant 8 : index
// CHECK-NEXT:    scf.for %arg2 = %[[C0]] to %[[C8]] step %[[C4]] {
// CHECK-NEXT:      memref.store %arg1, %arg0[%arg2] : memref<16xf32>
// CHECK-NEXT:    }
// CHECK-NEXT:    scf.for %arg2 = %[[C8]] to %[[C10]] step %[[C4]] {
// CHECK-NEXT:      memref.store %arg1, %arg0[%arg2] : memref<16xf32>
// CHECK-NEXT:    }
// CHECK-NEXT:    return
// CHECK-NEXT:  }
func.func @last_iteration(%buffer: memref<16xf32>, %value: f32) {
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
    %loop = transform.structured.match ops{["scf.for"]} in %root
      : (!transform.any_op) -> !transform.op<"scf.for">
    %first, %second = transform.loop.peel %loop
      : (!transform.op<"scf.for">) -> (!transform.any_op, !transform.any_op)
    transform.yield
  }
}

// -----

// With peel_front, the first loop covers [0, 4).
// CHECK-LABEL: func.func @first_iteration(%arg0: memref<16xf32>, %arg1: f32) {
// CHECK-NEXT:    %[[C0:.+]] = arith.constant 0 : index
// CHECK-NEXT:    %[[C10:.+]] = arith.constant 10 : index
// CHECK-NEXT:    %[[C4:.+]] = arith.constant 4 : index
// CHECK-NEXT:    %[[C4_2:.+]] = arith.constant 4 : index
// CHECK-NEXT:    scf.for %arg2 = %[[C0]] to %[[C4_2]] step %[[C4]] {
// CHECK-NEXT:      memref.store %arg1, %arg0[%arg2] : memref<16xf32>
// CHECK-NEXT:    }
// CHECK-NEXT:    scf.for %arg2 = %[[C4_2]] to %[[C10]] step %[[C4]] {
// CHECK-NEXT:      memref.store %arg1, %arg0[%arg2] : memref<16xf32>
// CHECK-NEXT:    }
// CHECK-NEXT:    return
// CHECK-NEXT:  }
func.func @first_iteration(%buffer: memref<16xf32>, %value: f32) {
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
    %loop = transform.structured.match ops{["scf.for"]} in %root
      : (!transform.any_op) -> !transform.op<"scf.for">
    %first, %second = transform.loop.peel %loop {peel_front = true}
      : (!transform.op<"scf.for">) -> (!transform.any_op, !transform.any_op)
    transform.yield
  }
}
