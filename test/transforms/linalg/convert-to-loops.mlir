// RUN: pyopt %s --transform-interpreter --mlir-print-local-scope | filecheck %s

// Each dimension becomes one scf.for around the scalar body.
// CHECK-LABEL: func.func @elementwise(%arg0: memref<3x5xf32>, %arg1: memref<3x5xf32>) {
// CHECK-NEXT:    %[[C3:.+]] = arith.constant 3 : index
// CHECK-NEXT:    %[[C5:.+]] = arith.constant 5 : index
// CHECK-NEXT:    %[[C0:.+]] = arith.constant 0 : index
// CHECK-NEXT:    %[[C1:.+]] = arith.constant 1 : index
// CHECK-NEXT:    scf.for %arg2 = %[[C0]] to %[[C3]] step %[[C1]] {
// CHECK-NEXT:      scf.for %arg3 = %[[C0]] to %[[C5]] step %[[C1]] {
// CHECK-NEXT:        %[[LOAD:.+]] = memref.load %arg0[%arg2, %arg3] : memref<3x5xf32>
// CHECK-NEXT:        %[[EXP:.+]] = math.exp %[[LOAD]] : f32
// CHECK-NEXT:        memref.store %[[EXP]], %arg1[%arg2, %arg3] : memref<3x5xf32>
// CHECK-NEXT:      }
// CHECK-NEXT:    }
// CHECK-NEXT:    return
// CHECK-NEXT:  }
func.func @elementwise(%input: memref<3x5xf32>, %output: memref<3x5xf32>) {
  linalg.exp ins(%input : memref<3x5xf32>) outs(%output : memref<3x5xf32>)
  return
}

module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op) {
    %op = transform.structured.match ops{["linalg.exp"]} in %root : (!transform.any_op) -> !transform.any_op
    %loops = transform.structured.convert_to_loops %op : (!transform.any_op) -> !transform.any_op
    transform.yield
  }
}
