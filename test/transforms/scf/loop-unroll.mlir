// RUN: pyopt %s --transform-interpreter --mlir-print-local-scope | filecheck %s

// 5 iterations unrolled by 2 produce a loop of step 2, and one remaining iteration.
// CHECK-LABEL: func.func @remainder(%arg0: memref<16xf32>, %arg1: f32) {
// CHECK-NEXT:    %[[C0:.+]] = arith.constant 0 : index
// CHECK-NEXT:    %[[C5:.+]] = arith.constant 5 : index
// CHECK-NEXT:    %[[C1:.+]] = arith.constant 1 : index
// CHECK-NEXT:    %[[C2:.+]] = arith.constant 2 : index
// CHECK-NEXT:    %[[C4:.+]] = arith.constant 4 : index
// CHECK-NEXT:    scf.for %arg2 = %[[C0]] to %[[C4]] step %[[C2]] {
// CHECK-NEXT:      memref.store %arg1, %arg0[%arg2] : memref<16xf32>
// CHECK-NEXT:      %[[C1_2:.+]] = arith.constant 1 : index
// CHECK-NEXT:      %[[ADDI:.+]] = arith.addi %arg2, %[[C1_2]] : index
// CHECK-NEXT:      memref.store %arg1, %arg0[%[[ADDI]]] : memref<16xf32>
// CHECK-NEXT:    }
// CHECK-NEXT:    memref.store %arg1, %arg0[%[[C4]]] : memref<16xf32>
// CHECK-NEXT:    return
// CHECK-NEXT:  }
func.func @remainder(%buffer: memref<16xf32>, %value: f32) {
  %lower = arith.constant 0 : index
  %upper = arith.constant 5 : index
  %step = arith.constant 1 : index
  scf.for %i = %lower to %upper step %step {
    memref.store %value, %buffer[%i] : memref<16xf32>
  }
  return
}

module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op) {
    %loop = transform.structured.match ops{["scf.for"]} in %root : (!transform.any_op) -> !transform.any_op
    transform.loop.unroll %loop {factor = 2} : !transform.any_op
    transform.yield
  }
}
