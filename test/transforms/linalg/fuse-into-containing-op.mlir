// RUN: pyopt %s --transform-interpreter --mlir-print-local-scope | filecheck %s

// The slice of the producer is replaced by a tiled producer inside the scf.forall.
// CHECK-LABEL: func.func @producer(%arg0: tensor<12xf32>, %arg1: tensor<12xf32>) -> tensor<12xf32> {
// CHECK-NEXT:    %[[EMPTY:.+]] = tensor.empty() : tensor<12xf32>
// CHECK-NEXT:    %[[ABS:.+]] = linalg.abs ins(%arg0 : tensor<12xf32>) outs(%[[EMPTY]] : tensor<12xf32>) -> tensor<12xf32>
// CHECK-NEXT:    %[[FORALL:.+]] = scf.forall (%arg2) in (3) shared_outs(%arg3 = %arg1) -> (tensor<12xf32>) {
// CHECK-NEXT:      %[[APPLY:.+]] = affine.apply affine_map<(d0) -> (d0 * 4)>(%arg2)
// CHECK-NEXT:      %[[APPLY_2:.+]] = affine.apply affine_map<(d0) -> (d0 * 4)>(%arg2)
// CHECK-NEXT:      %[[APPLY_3:.+]] = affine.apply affine_map<(d0) -> (d0 * 4)>(%arg2)
// CHECK-NEXT:      %[[APPLY_4:.+]] = affine.apply affine_map<(d0) -> (d0 * 4)>(%arg2)
// CHECK-NEXT:      %[[APPLY_5:.+]] = affine.apply affine_map<(d0) -> (d0 * 4)>(%arg2)
// CHECK-NEXT:      %[[EXTRACT_SLICE:.+]] = tensor.extract_slice %arg0[%[[APPLY_4]]] [4] [1] : tensor<12xf32> to tensor<4xf32>
// CHECK-NEXT:      %[[EXTRACT_SLICE_2:.+]] = tensor.extract_slice %[[EMPTY]][%[[APPLY_5]]] [4] [1] : tensor<12xf32> to tensor<4xf32>
// CHECK-NEXT:      %[[ABS_2:.+]] = linalg.abs ins(%[[EXTRACT_SLICE]] : tensor<4xf32>) outs(%[[EXTRACT_SLICE_2]] : tensor<4xf32>) -> tensor<4xf32>
// CHECK-NEXT:      %[[EXTRACT_SLICE_3:.+]] = tensor.extract_slice %arg3[%[[APPLY_3]]] [4] [1] : tensor<12xf32> to tensor<4xf32>
// CHECK-NEXT:      %[[EXP:.+]] = linalg.exp ins(%[[ABS_2]] : tensor<4xf32>) outs(%[[EXTRACT_SLICE_3]] : tensor<4xf32>) -> tensor<4xf32>
// CHECK-NEXT:      %[[APPLY_6:.+]] = affine.apply affine_map<(d0) -> (d0 * 4)>(%arg2)
// CHECK-NEXT:      scf.forall.in_parallel {
// CHECK-NEXT:        tensor.parallel_insert_slice %[[EXP]] into %arg3[%[[APPLY_6]]] [4] [1] : tensor<4xf32> into tensor<12xf32>
// CHECK-NEXT:      }
// CHECK-NEXT:    }
// CHECK-NEXT:    return %[[FORALL]] : tensor<12xf32>
// CHECK-NEXT:  }
func.func @producer(%input: tensor<12xf32>, %init: tensor<12xf32>) -> tensor<12xf32> {
  %empty = tensor.empty() : tensor<12xf32>
  %producer = linalg.abs ins(%input : tensor<12xf32>) outs(%empty : tensor<12xf32>) -> tensor<12xf32>
  %result = linalg.exp ins(%producer : tensor<12xf32>) outs(%init : tensor<12xf32>) -> tensor<12xf32>
  return %result : tensor<12xf32>
}

module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op) {
    %op = transform.structured.match ops{["linalg.exp"]} in %root : (!transform.any_op) -> !transform.any_op
    %producer = transform.structured.match ops{["linalg.abs"]} in %root
      : (!transform.any_op) -> !transform.any_op
    %tiled, %loop = transform.structured.tile_using_forall %op num_threads [3]
      : (!transform.any_op) -> (!transform.any_op, !transform.any_op)
    %fused, %new_loop = transform.structured.fuse_into_containing_op %producer into %loop
      : (!transform.any_op, !transform.any_op) -> (!transform.any_op, !transform.any_op)
    transform.yield
  }
}
