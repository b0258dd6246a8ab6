// RUN: pyopt %s --transform-interpreter --mlir-print-local-scope | filecheck %s

// An in-bounds contiguous read becomes a vector.load.
// CHECK-LABEL: func.func @in_bounds(%arg0: memref<?x?xf32>, %arg1: index, %arg2: index, %arg3: f32) -> vector<4xf32> {
// CHECK-NEXT:    %[[LOAD:.+]] = vector.load %arg0[%arg1, %arg2] : memref<?x?xf32>, vector<4xf32>
// CHECK-NEXT:    return %[[LOAD]] : vector<4xf32>
// CHECK-NEXT:  }
func.func @in_bounds(%buffer: memref<?x?xf32>, %i: index, %j: index, %padding: f32) -> vector<4xf32> {
  %result = vector.transfer_read %buffer[%i, %j], %padding
      {in_bounds = [true]} : memref<?x?xf32>, vector<4xf32>
  return %result : vector<4xf32>
}

module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op) {
    %function = transform.structured.match ops{["func.func"]} in %root
      : (!transform.any_op) -> !transform.any_op
    transform.apply_patterns to %function {
      transform.apply_patterns.vector.lower_transfer max_transfer_rank = 1
    } : !transform.any_op
    transform.yield
  }
}
