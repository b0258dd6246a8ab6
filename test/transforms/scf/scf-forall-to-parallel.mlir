// RUN: pyopt %s --scf-forall-to-parallel --mlir-print-local-scope | filecheck %s

// One scf.parallel has all the induction variables.
// CHECK-LABEL: func.func @two_dimensions(%arg0: memref<3x5xf32>, %arg1: f32) {
// CHECK-NEXT:    %[[C0:.+]] = arith.constant 0 : index
// CHECK-NEXT:    %[[C0_2:.+]] = arith.constant 0 : index
// CHECK-NEXT:    %[[C3:.+]] = arith.constant 3 : index
// CHECK-NEXT:    %[[C5:.+]] = arith.constant 5 : index
// CHECK-NEXT:    %[[C1:.+]] = arith.constant 1 : index
// CHECK-NEXT:    %[[C1_2:.+]] = arith.constant 1 : index
// CHECK-NEXT:    scf.parallel (%arg2, %arg3) = (%[[C0]], %[[C0_2]]) to (%[[C3]], %[[C5]]) step (%[[C1]], %[[C1_2]]) {
// CHECK-NEXT:      memref.store %arg1, %arg0[%arg2, %arg3] : memref<3x5xf32>
// CHECK-NEXT:      scf.reduce 
// CHECK-NEXT:    }
// CHECK-NEXT:    return
// CHECK-NEXT:  }
func.func @two_dimensions(%buffer: memref<3x5xf32>, %value: f32) {
  scf.forall (%i, %j) in (3, 5) {
    memref.store %value, %buffer[%i, %j] : memref<3x5xf32>
  }
  return
}
