// A matmul on a GPU. Each block computes a 64x64 tile, and stages 16 steps of the reduction at a time in
// workgroup memory. Each of its 16x16 threads computes a 4x4 tile with vectors.

// RUN: pyopt %s --transform-interpreter --test-transform-dialect-erase-schedule --gpu-kernel-outlining \
// RUN:   --emit-ptx=sm_90 | filecheck %s
// CHECK: grid: 16, 16, 1
// CHECK: block: 16, 16, 1
// CHECK: ld.global.v4
// CHECK: bar.sync
// CHECK: ld.shared.v4

func.func @matmul(%a: tensor<1024x1024xf32>, %b: tensor<1024x1024xf32>, %c: tensor<1024x1024xf32>) -> tensor<1024x1024xf32> {
  %product = linalg.matmul ins(%a, %b : tensor<1024x1024xf32>, tensor<1024x1024xf32>) outs(%c : tensor<1024x1024xf32>) -> tensor<1024x1024xf32>
  return %product : tensor<1024x1024xf32>
}
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op {transform.consumed}) {
    %module = transform.bufferization.one_shot_bufferize layout{IdentityLayoutMap} %root {bufferize_function_boundaries = true}
      : (!transform.any_op) -> !transform.any_op
    %function = transform.structured.match ops{["func.func"]} in %module
      : (!transform.any_op) -> !transform.any_op
    %op = transform.structured.match ops{["linalg.matmul"]} in %function
      : (!transform.any_op) -> !transform.any_op
    %tile, %blocks = transform.structured.tile_using_forall %op tile_sizes [64, 64] (mapping = [#gpu.block<y>, #gpu.block<x>])
      : (!transform.any_op) -> (!transform.any_op, !transform.any_op)
    %step, %steps = transform.structured.tile_using_for %tile tile_sizes [0, 0, 16]
      : (!transform.any_op) -> (!transform.any_op, !transform.any_op)
    %staged = transform.structured.promote %step {operands_to_promote = [0, 1]}
      : (!transform.any_op) -> !transform.any_op
    transform.apply_patterns to %function { transform.apply_patterns.canonicalization } : !transform.any_op
    transform.apply_cse to %function : !transform.any_op
    %copies = transform.structured.match ops{["linalg.copy"]} in %function
      : (!transform.any_op) -> !transform.any_op
    %copy_tiles, %copy_loops = transform.structured.tile_using_forall %copies tile_sizes [1, 4]
      (mapping = [#gpu.thread<linear_dim_1>, #gpu.thread<linear_dim_0>])
      : (!transform.any_op) -> (!transform.any_op, !transform.any_op)
    %thread_tile, %threads = transform.structured.tile_using_forall %staged tile_sizes [4, 4]
      (mapping = [#gpu.thread<y>, #gpu.thread<x>])
      : (!transform.any_op) -> (!transform.any_op, !transform.any_op)
    %vectorized = transform.structured.vectorize_children_and_apply_patterns %function
      : (!transform.any_op) -> !transform.any_op
    %launch = transform.gpu.map_forall_to_blocks %vectorized generate_gpu_launch
      : (!transform.any_op) -> !transform.any_op
    %mapped = transform.gpu.map_nested_forall_to_threads %launch block_dims = [16, 16, 1]
      : (!transform.any_op) -> !transform.any_op
    transform.yield
  }
}
