// RUN: pyopt %s --transform-interpreter --mlir-print-local-scope | filecheck %s

// The body replaces the loop, with the lower bound as the induction variable.
// CHECK-LABEL: func.func @one_iteration(%arg0: memref<16xf32>, %arg1: f32) {
// CHECK-NEXT:    %[[C3:.+]] = arith.constant 3 : index
// CHECK-NEXT:    %[[C6:.+]] = arith.constant 6 : index
// CHECK-NEXT:    %[[C4:.+]] = arith.constant 4 : index
// CHECK-NEXT:    memref.store %arg1, %arg0[%[[C3]]] : memref<16xf32>
// CHECK-NEXT:    return
// CHECK-NEXT:  }
func.func @one_iteration(%buffer: memref<16xf32>, %value: f32) {
  %lower = arith.constant 3 : index
  %upper = arith.constant 6 : index
  %step = arith.constant 4 : index
  scf.for %i = %lower to %upper step %step {
    memref.store %value, %buffer[%i] : memref<16xf32>
  }
  return
}

module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op) {
    %loop = transform.structured.match ops{["scf.for"]} in %root : (!transform.any_op) -> !transform.any_op
    transform.loop.promote_if_one_iteration %loop : !transform.any_op
    transform.yield
  }
}
