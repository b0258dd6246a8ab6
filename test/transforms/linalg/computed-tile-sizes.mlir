// RUN: pyopt %s --transform-interpreter --split-input-file --verify-diagnostics --mlir-print-local-scope | filecheck %s

// CHECK-LABEL: func.func @matmul
// CHECK: linalg.matmul {{.*}} -> tensor<6x3xf32>
// CHECK: linalg.matmul {{.*}} -> tensor<1x3xf32>
func.func @matmul(%a: tensor<7x5xf32>, %b: tensor<5x3xf32>, %c: tensor<7x3xf32>) -> tensor<7x3xf32> {
  %r = linalg.matmul ins(%a, %b : tensor<7x5xf32>, tensor<5x3xf32>) outs(%c : tensor<7x3xf32>) -> tensor<7x3xf32>
  return %r : tensor<7x3xf32>
}

module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op {transform.readonly}) {
    %op = transform.structured.match ops{["linalg.matmul"]} in %root : (!transform.any_op) -> !transform.any_op
    %sizes, %chunks = transform.structured.continuous_tile_sizes %op {dimension = 0, target_size = 3} : (!transform.any_op) -> !transform.param<i64>
    %parts = transform.structured.split %op after %chunks {dimension = 0, multiway} : !transform.any_op, !transform.param<i64>
    transform.yield
  }
}

// -----

// CHECK-LABEL: func.func @matmul
// CHECK:      %[[SCALE:.+]] = vector.vscale
// CHECK-NEXT: %[[STEP:.+]] = arith.muli %c4, %[[SCALE]]
// CHECK:      scf.for {{.*}} step %[[STEP]]
func.func @matmul(%a: tensor<7x5xf32>, %b: tensor<5x3xf32>, %c: tensor<7x3xf32>) -> tensor<7x3xf32> {
  %r = linalg.matmul ins(%a, %b : tensor<7x5xf32>, tensor<5x3xf32>) outs(%c : tensor<7x3xf32>) -> tensor<7x3xf32>
  return %r : tensor<7x3xf32>
}

module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op {transform.readonly}) {
    %op = transform.structured.match ops{["linalg.matmul"]} in %root : (!transform.any_op) -> !transform.any_op
    %tiled, %loop = transform.structured.tile_using_for %op tile_sizes [[4]] : (!transform.any_op) -> (!transform.any_op, !transform.any_op)
    transform.yield
  }
}
