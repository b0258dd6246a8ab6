// RUN: pyopt %s --transform-interpreter --mlir-print-local-scope | filecheck %s

// Packing by 4 adds an inner dimension to each operand, and unpacks the result.
// CHECK-LABEL: func.func @elementwise(%arg0: tensor<12xf32>, %arg1: tensor<12xf32>) -> tensor<12xf32> {
// CHECK-NEXT:    %[[EMPTY:.+]] = tensor.empty() : tensor<3x4xf32>
// CHECK-NEXT:    %[[PACK:.+]] = linalg.pack %arg0 inner_dims_pos = [0] inner_tiles = [4] into %[[EMPTY]] : tensor<12xf32> -> tensor<3x4xf32>
// CHECK-NEXT:    %[[EMPTY_2:.+]] = tensor.empty() : tensor<3x4xf32>
// CHECK-NEXT:    %[[PACK_2:.+]] = linalg.pack %arg1 inner_dims_pos = [0] inner_tiles = [4] into %[[EMPTY_2]] : tensor<12xf32> -> tensor<3x4xf32>
// CHECK-NEXT:    %[[GENERIC:.+]] = linalg.generic {indexing_maps = [affine_map<(d0, d1) -> (d0, d1)>, affine_map<(d0, d1) -> (d0, d1)>], iterator_types = ["parallel", "parallel"]} ins(%[[PACK]] : tensor<3x4xf32>) outs(%[[PACK_2]] : tensor<3x4xf32>) {
// CHECK-NEXT:    ^bb0(%in: f32, %out: f32):
// CHECK-NEXT:      %[[EXP:.+]] = math.exp %in : f32
// CHECK-NEXT:      linalg.yield %[[EXP]] : f32
// CHECK-NEXT:    } -> tensor<3x4xf32>
// CHECK-NEXT:    %[[UNPACK:.+]] = linalg.unpack %[[GENERIC]] inner_dims_pos = [0] inner_tiles = [4] into %arg1 : tensor<3x4xf32> -> tensor<12xf32>
// CHECK-NEXT:    return %[[UNPACK]] : tensor<12xf32>
// CHECK-NEXT:  }
func.func @elementwise(%input: tensor<12xf32>, %init: tensor<12xf32>) -> tensor<12xf32> {
  %result = linalg.exp ins(%input : tensor<12xf32>) outs(%init : tensor<12xf32>) -> tensor<12xf32>
  return %result : tensor<12xf32>
}

module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op) {
    %op = transform.structured.match ops{["linalg.exp"]} in %root : (!transform.any_op) -> !transform.any_op
    %packed = transform.structured.pack %op packed_sizes = [4] : (!transform.any_op) -> !transform.any_op
    transform.yield
  }
}
