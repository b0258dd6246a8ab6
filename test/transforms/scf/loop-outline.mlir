// RUN: pyopt %s --transform-interpreter --mlir-print-local-scope | filecheck %s

// The loop moves to a new function, whose arguments are the values that it captures.
// CHECK-LABEL: func.func @outlined(%arg0: f32, %arg1: memref<16xf32>, %arg2: index, %arg3: index, %arg4: index) {
// CHECK-NEXT:    %[[C0:.+]] = arith.constant 0 : index
// CHECK-NEXT:    %[[C10:.+]] = arith.constant 10 : index
// CHECK-NEXT:    %[[C4:.+]] = arith.constant 4 : index
// CHECK-NEXT:    scf.for %arg5 = %[[C0]] to %[[C10]] step %[[C4]] {
// CHECK-NEXT:      memref.store %arg0, %arg1[%arg5] : memref<16xf32>
// CHECK-NEXT:    }
// CHECK-NEXT:    return
// CHECK-NEXT:  }
// CHECK-NEXT:  func.func @caller(%arg0: memref<16xf32>, %arg1: f32) {
// CHECK-NEXT:    %[[C0:.+]] = arith.constant 0 : index
// CHECK-NEXT:    %[[C10:.+]] = arith.constant 10 : index
// CHECK-NEXT:    %[[C4:.+]] = arith.constant 4 : index
// CHECK-NEXT:    scf.execute_region {
// CHECK-NEXT:      func.call @outlined(%arg1, %arg0, %[[C0]], %[[C10]], %[[C4]]) : (f32, memref<16xf32>, index, index, index) -> ()
// CHECK-NEXT:      scf.yield
// CHECK-NEXT:    }
// CHECK-NEXT:    return
// CHECK-NEXT:  }
func.func @caller(%buffer: memref<16xf32>, %value: f32) {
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
    %loop = transform.structured.match ops{["scf.for"]} in %root : (!transform.any_op) -> !transform.any_op
    %function, %call = transform.loop.outline %loop {func_name = "outlined"}
      : (!transform.any_op) -> (!transform.any_op, !transform.any_op)
    transform.yield
  }
}
