// RUN: pyopt %s --transform-interpreter --mlir-print-local-scope | filecheck %s

// A transfer_read of a padded tensor reads the source, with the padding value of the pad.
// CHECK-LABEL: func.func @read_of_pad(%arg0: tensor<5xf32>, %arg1: f32) -> vector<8xf32> {
// CHECK-NEXT:    %[[C0:.+]] = arith.constant 0 : index
// CHECK-NEXT:    %[[CONSTANT:.+]] = arith.constant 2.000000e+00 : f32
// CHECK-NEXT:    %[[TRANSFER_READ:.+]] = vector.transfer_read %arg0[%[[C0]]], %[[CONSTANT]] : tensor<5xf32>, vector<8xf32>
// CHECK-NEXT:    return %[[TRANSFER_READ]] : vector<8xf32>
// CHECK-NEXT:  }
func.func @read_of_pad(%source: tensor<5xf32>, %unused: f32) -> vector<8xf32> {
  %c0 = arith.constant 0 : index
  %padding = arith.constant 2.0 : f32
  %padded = tensor.pad %source low[0] high[3] {
  ^bb0(%i: index):
    tensor.yield %padding : f32
  } : tensor<5xf32> to tensor<8xf32>
  %result = vector.transfer_read %padded[%c0], %unused {in_bounds = [true]} : tensor<8xf32>, vector<8xf32>
  return %result : vector<8xf32>
}

module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op) {
    %function = transform.structured.match ops{["func.func"]} in %root
      : (!transform.any_op) -> !transform.any_op
    transform.apply_patterns to %function {
      transform.apply_patterns.linalg.pad_vectorization
    } : !transform.any_op
    transform.yield
  }
}
