// RUN: pyopt %s --transform-interpreter --split-input-file | filecheck %s

// CHECK-LABEL: func.func @matmul(
// CHECK:       %[[A:.*]] = vector.transfer_read %arg0{{.*}} : tensor<4x2xf32>, vector<4x2xf32>
// CHECK-NEXT:  %[[B:.*]] = vector.transfer_read %arg1{{.*}} : tensor<2x8xf32>, vector<2x8xf32>
// CHECK-NEXT:  %[[C:.*]] = vector.transfer_read %arg2{{.*}} : tensor<4x8xf32>, vector<4x8xf32>
// CHECK-NEXT:  %[[R:.*]] = vector.contract {{.*}} %[[A]], %[[B]], %[[C]]
// CHECK-NEXT:  vector.transfer_write %[[R]], %arg2
func.func @matmul(%a: tensor<4x2xf32>, %b: tensor<2x8xf32>, %c: tensor<4x8xf32>) -> tensor<4x8xf32> {
  %r = linalg.matmul ins(%a, %b : tensor<4x2xf32>, tensor<2x8xf32>) outs(%c : tensor<4x8xf32>) -> tensor<4x8xf32>
  return %r : tensor<4x8xf32>
}

// CHECK-LABEL: func.func @dynamic_sizes_stay(
// CHECK-NEXT:  linalg.copy
func.func @dynamic_sizes_stay(%a: memref<?xf32>, %b: memref<?xf32>) {
  linalg.copy ins(%a : memref<?xf32>) outs(%b : memref<?xf32>)
  return
}

module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op {transform.readonly}) {
    %f = transform.structured.match ops{["func.func"]} in %root : (!transform.any_op) -> !transform.any_op
    %g = transform.structured.vectorize_children_and_apply_patterns %f : (!transform.any_op) -> !transform.any_op
    transform.yield
  }
}

// -----

// CHECK-LABEL: func.func @masked_sum(
// CHECK:       %[[N:.*]] = tensor.dim %arg0
// CHECK:       %[[M:.*]] = vector.create_mask %[[N]] : vector<8xi1>
// CHECK-NEXT:  %[[X:.*]] = vector.mask %[[M]] { vector.transfer_read %arg0
// CHECK:       vector.mask %[[M]] { vector.multi_reduction <add>, %[[X]], %{{.*}} [0] : vector<8xi32> to i32 }
func.func @masked_sum(%a: tensor<?xi32>, %s: tensor<i32>) -> tensor<i32> {
  %r = linalg.reduce { arith.addi } ins(%a : tensor<?xi32>) outs(%s : tensor<i32>) dimensions = [0]
  return %r : tensor<i32>
}

module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op {transform.readonly}) {
    %op = transform.structured.match ops{["linalg.reduce"]} in %root : (!transform.any_op) -> !transform.any_op
    transform.structured.vectorize %op vector_sizes [8] : !transform.any_op
    transform.yield
  }
}

// -----

// A convolution lowers to multiply-adds on a loop-carried accumulator.
// CHECK-LABEL: func.func @convolution(
// CHECK:       %[[DISTINCT:.*]]:3 = memref.distinct_objects
// CHECK:       %[[START:.*]] = vector.transfer_read %[[DISTINCT]]#2
// CHECK:       %[[END:.*]] = scf.for {{.*}} iter_args(%{{.*}} = %[[START]]) -> (vector<1x2x8xf32>)
// CHECK-NOT:     vector.transfer_write
// CHECK-COUNT-4: vector.fma {{.*}} : vector<8xf32>
// CHECK-NOT:     vector.transfer_write
// CHECK:         scf.yield
// CHECK:       vector.transfer_write %[[END]], %[[DISTINCT]]#2
func.func @convolution(%in: memref<1x2x6xf32>, %w: memref<1x6x8xf32>, %out: memref<1x2x8xf32>) {
  %d:3 = memref.distinct_objects %in, %w, %out : memref<1x2x6xf32>, memref<1x6x8xf32>, memref<1x2x8xf32>
  linalg.conv_1d_nwc_wcf ins(%d#0, %d#1 : memref<1x2x6xf32>, memref<1x6x8xf32>) outs(%d#2 : memref<1x2x8xf32>)
  return
}

module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op {transform.readonly}) {
    %op = transform.structured.match interface{LinalgOp} in %root : (!transform.any_op) -> !transform.any_op
    %tile, %loop = transform.structured.tile_using_for %op tile_sizes [0, 0, 0, 0, 2]
      : (!transform.any_op) -> (!transform.any_op, !transform.any_op)
    transform.structured.vectorize %tile : !transform.any_op
    %f = transform.structured.match ops{["func.func"]} in %root : (!transform.any_op) -> !transform.any_op
    transform.apply_patterns to %f { transform.apply_patterns.canonicalization } {apply_cse} : !transform.any_op
    %g = transform.structured.hoist_redundant_vector_transfers %f : (!transform.any_op) -> !transform.any_op
    transform.apply_patterns to %g {
      transform.apply_patterns.vector.lower_contraction lowering_strategy = outerproduct
      transform.apply_patterns.vector.lower_outerproduct
    } : !transform.any_op
    transform.yield
  }
}
