// RUN: pyopt %s --transform-interpreter --mlir-print-local-scope | filecheck %s

// Each induction variable gets one scf.for.
// CHECK-LABEL: func.func @two_dimensions(%arg0: memref<3x5xf32>, %arg1: f32) {
// CHECK-NEXT:    %[[C0:.+]] = arith.constant 0 : index
// CHECK-NEXT:    %[[C0_2:.+]] = arith.constant 0 : index
// CHECK-NEXT:    %[[C3:.+]] = arith.constant 3 : index
// CHECK-NEXT:    %[[C5:.+]] = arith.constant 5 : index
// CHECK-NEXT:    %[[C1:.+]] = arith.constant 1 : index
// CHECK-NEXT:    %[[C1_2:.+]] = arith.constant 1 : index
// CHECK-NEXT:    scf.for %arg2 = %[[C0]] to %[[C3]] step %[[C1]] {
// CHECK-NEXT:      scf.for %arg3 = %[[C0_2]] to %[[C5]] step %[[C1_2]] {
// CHECK-NEXT:        memref.store %arg1, %arg0[%arg2, %arg3] : memref<3x5xf32>
// CHECK-NEXT:      }
// CHECK-NEXT:    }
// CHECK-NEXT:    return
// CHECK-NEXT:  }
func.func @two_dimensions(%buffer: memref<3x5xf32>, %value: f32) {
  scf.forall (%i, %j) in (3, 5) {
    memref.store %value, %buffer[%i, %j] : memref<3x5xf32>
  }
  return
}

module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op) {
    %forall = transform.structured.match ops{["scf.forall"]} in %root : (!transform.any_op) -> !transform.any_op
    %outer, %inner = transform.loop.forall_to_for %forall
      : (!transform.any_op) -> (!transform.any_op, !transform.any_op)
    transform.yield
  }
}
