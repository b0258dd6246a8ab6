// A matmul on 8x8x4 blocks, each of which is contiguous in memory and multiplied by one vector.contract.
// No block size divides its dimension, so the packs pad with zeros.

// RUN: pyopt %s --transform-interpreter --canonicalize --cse --verify-semantics | filecheck %s
// CHECK: linalg.pack {{.*}} -> tensor<3x3x8x4xf32>
// CHECK: linalg.pack {{.*}} -> tensor<2x3x4x8xf32>
// CHECK: scf.for
// CHECK: scf.for
// CHECK: scf.for
// CHECK: vector.contract
// CHECK: linalg.unpack

func.func @matmul(%a: tensor<20x10xf32>, %b: tensor<10x14xf32>, %c: tensor<20x14xf32>) -> tensor<20x14xf32> {
  %r = linalg.matmul ins(%a, %b : tensor<20x10xf32>, tensor<10x14xf32>)
      outs(%c : tensor<20x14xf32>) -> tensor<20x14xf32>
  return %r : tensor<20x14xf32>
}

module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op {transform.readonly}) {
    %matmul = transform.structured.match ops{["linalg.matmul"]} in %root
      : (!transform.any_op) -> !transform.any_op
    %packed = transform.structured.pack_greedily %matmul
      matmul_packed_sizes = [8, 8, 4] matmul_inner_dims_order = [0, 1, 2]
      : (!transform.any_op) -> !transform.any_op

    // Store B by block columns, so that the K loop reads consecutive blocks and each block by rows.
    %pack_b = transform.get_producer_of_operand %packed[1] : (!transform.any_op) -> !transform.any_op
    %transposed, %pack, %unpack = transform.structured.pack_transpose %pack_b with_compute_op(%packed)
      outer_perm = [1, 0] inner_perm = [1, 0]
      : (!transform.any_op, !transform.any_op) -> (!transform.any_op, !transform.any_op, !transform.any_op)

    %block, %loops:3 = transform.structured.tile_using_for %transposed tile_sizes [1, 1, 1]
      : (!transform.any_op) -> (!transform.any_op, !transform.any_op, !transform.any_op, !transform.any_op)
    transform.structured.vectorize %block : !transform.any_op
    %function = transform.structured.match ops{["func.func"]} in %root
      : (!transform.any_op) -> !transform.any_op
    transform.apply_patterns to %function {
      transform.apply_patterns.vector.transfer_permutation_patterns
      transform.apply_patterns.vector.reduction_to_contract
    } : !transform.any_op
    transform.yield
  }
}
