// Row sums on four threads, each of which takes every fourth group of eight columns.

// RUN: pyopt %s --transform-interpreter --canonicalize --cse --verify-semantics | filecheck %s
// CHECK: linalg.fill {{.*}} -> tensor<?x4xf32>
// CHECK: scf.forall (%{{.*}}) in (4)
// CHECK: scf.for %{{.*}} step %c32
// CHECK: linalg.reduce

func.func @row_sums(%matrix: tensor<?x?xf32>, %init: tensor<?xf32>) -> tensor<?xf32> {
  %sums = linalg.generic {
      indexing_maps = [affine_map<(i, j) -> (i, j)>, affine_map<(i, j) -> (i)>],
      iterator_types = ["parallel", "reduction"]}
      ins(%matrix : tensor<?x?xf32>) outs(%init : tensor<?xf32>) {
  ^bb0(%element: f32, %sum: f32):
    %next = arith.addf %element, %sum : f32
    linalg.yield %next : f32
  } -> tensor<?xf32>
  return %sums : tensor<?xf32>
}

module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op {transform.readonly}) {
    %op = transform.structured.match ops{["linalg.generic"]} in %root : (!transform.any_op) -> !transform.any_op
    %fill, %partial, %merge, %loop = transform.structured.tile_reduction_using_forall %op
        by num_threads = [0, 4] tile_sizes = [0, 8]
        : (!transform.any_op) -> (!transform.any_op, !transform.any_op, !transform.any_op, !transform.any_op)
    transform.yield
  }
}
