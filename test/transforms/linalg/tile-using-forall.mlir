// RUN: pyopt %s --transform-interpreter --split-input-file --mlir-print-local-scope | filecheck %s

// num_threads is the trip count: 3 threads compute 4 elements each.
// CHECK-LABEL: func.func @num_threads(%arg0: tensor<12xf32>, %arg1: tensor<12xf32>) -> tensor<12xf32> {
// CHECK-NEXT:    %[[FORALL:.+]] = scf.forall (%arg2) in (3) shared_outs(%arg3 = %arg1) -> (tensor<12xf32>) {
// CHECK-NEXT:      %[[APPLY:.+]] = affine.apply affine_map<(d0) -> (d0 * 4)>(%arg2)
// CHECK-NEXT:      %[[APPLY_2:.+]] = affine.apply affine_map<(d0) -> (d0 * 4)>(%arg2)
// CHECK-NEXT:      %[[APPLY_3:.+]] = affine.apply affine_map<(d0) -> (d0 * 4)>(%arg2)
// CHECK-NEXT:      %[[EXTRACT_SLICE:.+]] = tensor.extract_slice %arg0[%[[APPLY_2]]] [4] [1] : tensor<12xf32> to tensor<4xf32>
// CHECK-NEXT:      %[[EXTRACT_SLICE_2:.+]] = tensor.extract_slice %arg3[%[[APPLY_3]]] [4] [1] : tensor<12xf32> to tensor<4xf32>
// CHECK-NEXT:      %[[EXP:.+]] = linalg.exp ins(%[[EXTRACT_SLICE]] : tensor<4xf32>) outs(%[[EXTRACT_SLICE_2]] : tensor<4xf32>) -> tensor<4xf32>
// CHECK-NEXT:      %[[APPLY_4:.+]] = affine.apply affine_map<(d0) -> (d0 * 4)>(%arg2)
// CHECK-NEXT:      scf.forall.in_parallel {
// CHECK-NEXT:        tensor.parallel_insert_slice %[[EXP]] into %arg3[%[[APPLY_4]]] [4] [1] : tensor<4xf32> into tensor<12xf32>
// CHECK-NEXT:      }
// CHECK-NEXT:    }
// CHECK-NEXT:    return %[[FORALL]] : tensor<12xf32>
// CHECK-NEXT:  }
func.func @num_threads(%input: tensor<12xf32>, %init: tensor<12xf32>) -> tensor<12xf32> {
  %result = linalg.exp ins(%input : tensor<12xf32>) outs(%init : tensor<12xf32>) -> tensor<12xf32>
  return %result : tensor<12xf32>
}

module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op) {
    %op = transform.structured.match ops{["linalg.exp"]} in %root : (!transform.any_op) -> !transform.any_op
    %tiled, %loop = transform.structured.tile_using_forall %op num_threads [3]
      : (!transform.any_op) -> (!transform.any_op, !transform.any_op)
    transform.yield
  }
}

// -----

// tile_sizes is the slice size: 12 elements need 3 tiles of at most 5.
// CHECK-LABEL: func.func @tile_sizes(%arg0: tensor<12xf32>, %arg1: tensor<12xf32>) -> tensor<12xf32> {
// CHECK-NEXT:    %[[FORALL:.+]] = scf.forall (%arg2) in (3) shared_outs(%arg3 = %arg1) -> (tensor<12xf32>) {
// CHECK-NEXT:      %[[APPLY:.+]] = affine.apply affine_map<(d0) -> (d0 * 5)>(%arg2)
// CHECK-NEXT:      %[[MIN:.+]] = affine.min affine_map<(d0) -> (d0 * -5 + 12, 5)>(%arg2)
// CHECK-NEXT:      %[[APPLY_2:.+]] = affine.apply affine_map<(d0) -> (d0 * 5)>(%arg2)
// CHECK-NEXT:      %[[APPLY_3:.+]] = affine.apply affine_map<(d0) -> (d0 * 5)>(%arg2)
// CHECK-NEXT:      %[[EXTRACT_SLICE:.+]] = tensor.extract_slice %arg0[%[[APPLY_2]]] [%[[MIN]]] [1] : tensor<12xf32> to tensor<?xf32>
// CHECK-NEXT:      %[[EXTRACT_SLICE_2:.+]] = tensor.extract_slice %arg3[%[[APPLY_3]]] [%[[MIN]]] [1] : tensor<12xf32> to tensor<?xf32>
// CHECK-NEXT:      %[[EXP:.+]] = linalg.exp ins(%[[EXTRACT_SLICE]] : tensor<?xf32>) outs(%[[EXTRACT_SLICE_2]] : tensor<?xf32>) -> tensor<?xf32>
// CHECK-NEXT:      %[[APPLY_4:.+]] = affine.apply affine_map<(d0) -> (d0 * 5)>(%arg2)
// CHECK-NEXT:      scf.forall.in_parallel {
// CHECK-NEXT:        tensor.parallel_insert_slice %[[EXP]] into %arg3[%[[APPLY_4]]] [%[[MIN]]] [1] : tensor<?xf32> into tensor<12xf32>
// CHECK-NEXT:      }
// CHECK-NEXT:    }
// CHECK-NEXT:    return %[[FORALL]] : tensor<12xf32>
// CHECK-NEXT:  }
func.func @tile_sizes(%input: tensor<12xf32>, %init: tensor<12xf32>) -> tensor<12xf32> {
  %result = linalg.exp ins(%input : tensor<12xf32>) outs(%init : tensor<12xf32>) -> tensor<12xf32>
  return %result : tensor<12xf32>
}

module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op) {
    %op = transform.structured.match ops{["linalg.exp"]} in %root : (!transform.any_op) -> !transform.any_op
    %tiled, %loop = transform.structured.tile_using_forall %op tile_sizes [5]
      : (!transform.any_op) -> (!transform.any_op, !transform.any_op)
    transform.yield
  }
}
