// RUN: pyopt %s --transform-interpreter --canonicalize --cse | filecheck %s

// Four threads process tiles of 8 cyclically, so each loop starts at 8 * thread and steps by 32.
// CHECK: #[[START:.*]] = affine_map<()[s0] -> (s0 * 8)>
// CHECK-LABEL: @matvec
// CHECK: %[[ZEROS:.*]] = linalg.fill {{.*}} -> tensor<16x4xf32>
// CHECK: %[[PARTS:.*]] = scf.forall (%[[THREAD:.*]]) in (4) shared_outs(%[[SHARED:.*]] = %[[ZEROS]])
// CHECK:   tensor.extract_slice %[[SHARED]][0, %[[THREAD]]] [16, 1]
// CHECK:   %[[FIRST:.*]] = affine.apply #[[START]]()[%[[THREAD]]]
// CHECK:   scf.for %{{.*}} = %[[FIRST]] to %{{.*}} step %c32
// CHECK:     linalg.matvec
// CHECK: linalg.reduce ins(%[[PARTS]] : tensor<16x4xf32>) outs(%arg2 : tensor<16xf32>) dimensions = [1]
func.func @matvec(%a: tensor<16x?xf32>, %x: tensor<?xf32>, %y: tensor<16xf32>) -> tensor<16xf32> {
  %0 = linalg.matvec ins(%a, %x : tensor<16x?xf32>, tensor<?xf32>) outs(%y : tensor<16xf32>) -> tensor<16xf32>
  return %0 : tensor<16xf32>
}

module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op {transform.readonly}) {
    %op = transform.structured.match ops{["linalg.matvec"]} in %root : (!transform.any_op) -> !transform.any_op
    %t:4 = transform.structured.tile_reduction_using_forall %op by num_threads = [0, 4] tile_sizes = [0, 8]
        : (!transform.any_op) -> (!transform.any_op, !transform.any_op, !transform.any_op, !transform.any_op)
    transform.yield
  }
}
