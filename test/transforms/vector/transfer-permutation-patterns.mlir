// RUN: pyopt %s --transform-interpreter --mlir-print-local-scope | filecheck %s

// A permuted read becomes a minor identity read and a transpose.
// CHECK-LABEL: func.func @transposed(%arg0: memref<?x?xf32>, %arg1: index, %arg2: index, %arg3: f32) -> vector<2x3xf32> {
// CHECK-NEXT:    %[[TRANSFER_READ:.+]] = vector.transfer_read %arg0[%arg1, %arg2], %arg3 : memref<?x?xf32>, vector<3x2xf32>
// CHECK-NEXT:    %[[TRANSPOSE:.+]] = vector.transpose %[[TRANSFER_READ]], [1, 0] : vector<3x2xf32> to vector<2x3xf32>
// CHECK-NEXT:    return %[[TRANSPOSE]] : vector<2x3xf32>
// CHECK-NEXT:  }
func.func @transposed(%buffer: memref<?x?xf32>, %i: index, %j: index, %padding: f32) -> vector<2x3xf32> {
  %result = vector.transfer_read %buffer[%i, %j], %padding
      {permutation_map = affine_map<(i, j) -> (j, i)>} : memref<?x?xf32>, vector<2x3xf32>
  return %result : vector<2x3xf32>
}

module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op) {
    %function = transform.structured.match ops{["func.func"]} in %root
      : (!transform.any_op) -> !transform.any_op
    transform.apply_patterns to %function {
      transform.apply_patterns.vector.transfer_permutation_patterns
    } : !transform.any_op
    transform.yield
  }
}
