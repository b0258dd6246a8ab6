// RUN: pyopt %s --transform-interpreter --mlir-print-local-scope | filecheck %s

// The offset of the slice is added to the index of the transfer.
// CHECK-LABEL: func.func @read_of_slice(%arg0: tensor<16xf32>, %arg1: index, %arg2: f32) -> vector<4xf32> {
// CHECK-NEXT:    %[[APPLY:.+]] = affine.apply affine_map<()[s0] -> (s0 + 3)>()[%arg1]
// CHECK-NEXT:    %[[TRANSFER_READ:.+]] = vector.transfer_read %arg0[%[[APPLY]]], %arg2 {in_bounds = [true]} : tensor<16xf32>, vector<4xf32>
// CHECK-NEXT:    return %[[TRANSFER_READ]] : vector<4xf32>
// CHECK-NEXT:  }
func.func @read_of_slice(%source: tensor<16xf32>, %i: index, %padding: f32) -> vector<4xf32> {
  %slice = tensor.extract_slice %source[3] [8] [1] : tensor<16xf32> to tensor<8xf32>
  %result = vector.transfer_read %slice[%i], %padding {in_bounds = [true]} : tensor<8xf32>, vector<4xf32>
  return %result : vector<4xf32>
}

module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op) {
    %function = transform.structured.match ops{["func.func"]} in %root
      : (!transform.any_op) -> !transform.any_op
    transform.apply_patterns to %function {
      transform.apply_patterns.tensor.fold_tensor_subset_ops
    } : !transform.any_op
    transform.yield
  }
}
