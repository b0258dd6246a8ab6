// RUN: pyopt %s --transform-interpreter --mlir-print-local-scope | filecheck %s

// The step divides the range, so the affine.min is always 4.
// CHECK-LABEL: func.func @full_tiles(%arg0: memref<16xf32>, %arg1: f32) {
// CHECK-NEXT:    %[[C0:.+]] = arith.constant 0 : index
// CHECK-NEXT:    %[[C12:.+]] = arith.constant 12 : index
// CHECK-NEXT:    %[[C4:.+]] = arith.constant 4 : index
// CHECK-NEXT:    scf.for %arg2 = %[[C0]] to %[[C12]] step %[[C4]] {
// CHECK-NEXT:      memref.store %arg1, %arg0[%[[C4]]] : memref<16xf32>
// CHECK-NEXT:    }
// CHECK-NEXT:    return
// CHECK-NEXT:  }
func.func @full_tiles(%buffer: memref<16xf32>, %value: f32) {
  %lower = arith.constant 0 : index
  %upper = arith.constant 12 : index
  %step = arith.constant 4 : index
  scf.for %i = %lower to %upper step %step {
    %size = affine.min affine_map<(d0) -> (4, 12 - d0)>(%i)
    memref.store %value, %buffer[%size] : memref<16xf32>
  }
  return
}

module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op) {
    %function = transform.structured.match ops{["func.func"]} in %root
      : (!transform.any_op) -> !transform.any_op
    transform.apply_patterns to %function {
      transform.apply_patterns.scf.for_loop_canonicalization
    } : !transform.any_op
    transform.yield
  }
}
