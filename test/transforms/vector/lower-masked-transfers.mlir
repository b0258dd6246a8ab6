// RUN: pyopt %s --transform-interpreter --mlir-print-local-scope | filecheck %s

// The mask of vector.mask becomes the mask operand of the transfer.
// CHECK-LABEL: func.func @masked_read(%arg0: memref<?xf32>, %arg1: index, %arg2: f32, %arg3: vector<4xi1>) -> vector<4xf32> {
// CHECK-NEXT:    %[[TRANSFER_READ:.+]] = vector.transfer_read %arg0[%arg1], %arg2, %arg3 : memref<?xf32>, vector<4xf32>
// CHECK-NEXT:    return %[[TRANSFER_READ]] : vector<4xf32>
// CHECK-NEXT:  }
func.func @masked_read(%buffer: memref<?xf32>, %i: index, %padding: f32, %mask: vector<4xi1>) -> vector<4xf32> {
  %result = vector.mask %mask {
    vector.transfer_read %buffer[%i], %padding : memref<?xf32>, vector<4xf32>
  } : vector<4xi1> -> vector<4xf32>
  return %result : vector<4xf32>
}

module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op) {
    %function = transform.structured.match ops{["func.func"]} in %root
      : (!transform.any_op) -> !transform.any_op
    transform.apply_patterns to %function {
      transform.apply_patterns.vector.lower_masked_transfers
    } : !transform.any_op
    transform.yield
  }
}
