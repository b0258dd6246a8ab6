// A matmul whose rows are split over threads, and whose 8x32 tiles stay in vector registers.

// RUN: pyopt %s --transform-interpreter --canonicalize --verify-semantics | filecheck %s
// CHECK: scf.forall
// CHECK: vector.transfer_read {{.*}} vector<8x32xf32>
// CHECK: scf.for {{.*}} -> (vector<8x32xf32>)
// CHECK: vector.outerproduct

func.func @matmul(%a: tensor<256x256xf32>, %b: tensor<256x256xf32>, %c: tensor<256x256xf32>) -> tensor<256x256xf32> {
  %product = linalg.matmul ins(%a, %b : tensor<256x256xf32>, tensor<256x256xf32>)
      outs(%c : tensor<256x256xf32>) -> tensor<256x256xf32>
  return %product : tensor<256x256xf32>
}

!op = !transform.any_op
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {
    %matmul = transform.structured.match ops{["linalg.matmul"]} in %root : (!op) -> !op
    %rows, %threads = transform.structured.tile_using_forall %matmul tile_sizes [32] : (!op) -> (!op, !op)
    %tile, %loops:3 = transform.structured.tile_using_for %rows tile_sizes [8, 32, 1] : (!op) -> (!op, !op, !op, !op)
    transform.structured.vectorize %tile : !op

    %function = transform.structured.match ops{["func.func"]} in %root : (!op) -> !op
    transform.apply_patterns to %function {
      transform.apply_patterns.canonicalization
      transform.apply_patterns.vector.transfer_permutation_patterns
      transform.apply_patterns.vector.reduction_to_contract
      transform.apply_patterns.tensor.fold_tensor_subset_ops_into_vector_transfers
    } : !op
    transform.apply_patterns to %function {
      transform.apply_patterns.vector.lower_contraction lowering_strategy = "outerproduct"
    } : !op
    transform.loop.hoist_loop_invariant_subsets %loops#2 : !op
    transform.yield
  }
}
