// Column sums of odd sizes on a GPU: one block for each 32 columns, with 8 partial sums for each column.
// The last block has fewer columns, so its buffer of partial sums has a dynamic size.

// RUN: pyopt %s --transform-interpreter --test-transform-dialect-erase-schedule --gpu-kernel-outlining \
// RUN:   --emit-ptx=sm_90 | filecheck %s
// CHECK: grid: 94, 1, 1
// CHECK: block: 32, 8, 1
// CHECK: .shared {{.*}}[1024]

func.func @column_sum(%input: tensor<4099x3001xf32>, %init: tensor<3001xf32>) -> tensor<3001xf32> {
  %sum = linalg.reduce { arith.addf } ins(%input : tensor<4099x3001xf32>) outs(%init : tensor<3001xf32>) dimensions = [0]
  return %sum : tensor<3001xf32>
}
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op {transform.consumed}) {
    %op = transform.structured.match ops{["linalg.reduce"]} in %root
      : (!transform.any_op) -> !transform.any_op
    %columns, %blocks = transform.structured.tile_using_forall %op tile_sizes [0, 32] (mapping = [#gpu.block<x>])
      : (!transform.any_op) -> (!transform.any_op, !transform.any_op)
    %fill, %partial, %merge, %rows = transform.structured.tile_reduction_using_forall %columns
      by num_threads = [8, 32] tile_sizes = [1, 1] mapping = [#gpu.thread<y>, #gpu.thread<x>]
      : (!transform.any_op) -> (!transform.any_op, !transform.any_op, !transform.any_op, !transform.any_op)
    %fill_tile, %fill_loop = transform.structured.tile_using_forall %fill num_threads [32, 8]
      (mapping = [#gpu.thread<x>, #gpu.thread<y>])
      : (!transform.any_op) -> (!transform.any_op, !transform.any_op)
    %merge_tile, %merge_loop = transform.structured.tile_using_forall %merge num_threads [32] (mapping = [#gpu.thread<x>])
      : (!transform.any_op) -> (!transform.any_op, !transform.any_op)
    %tiled = transform.structured.match ops{["func.func"]} in %root
      : (!transform.any_op) -> !transform.any_op
    transform.apply_patterns to %tiled { transform.apply_patterns.canonicalization } : !transform.any_op
    transform.apply_cse to %tiled : !transform.any_op
    %module = transform.bufferization.one_shot_bufferize layout{IdentityLayoutMap} %root {bufferize_function_boundaries = true}
      : (!transform.any_op) -> !transform.any_op
    %function = transform.structured.match ops{["func.func"]} in %module
      : (!transform.any_op) -> !transform.any_op
    transform.apply_cse to %function : !transform.any_op
    transform.apply_patterns to %function { transform.apply_patterns.canonicalization } : !transform.any_op
    %launch = transform.gpu.map_forall_to_blocks %function generate_gpu_launch
      : (!transform.any_op) -> !transform.any_op
    %mapped = transform.gpu.map_nested_forall_to_threads %launch block_dims = [32, 8, 1]
      : (!transform.any_op) -> !transform.any_op
    transform.yield
  }
}
