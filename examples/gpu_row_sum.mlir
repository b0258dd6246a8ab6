// Row sums on a GPU: one block for each row, whose 256 threads each take every 256th column.

// RUN: pyopt %s --transform-interpreter --test-transform-dialect-erase-schedule --gpu-kernel-outlining \
// RUN:   --emit-ptx=sm_90 | filecheck %s
// CHECK: grid: 4096, 1, 1
// CHECK: block: 256, 1, 1
// CHECK: .shared {{.*}}[1024]
// CHECK: bar.sync

func.func @row_sum(%input: tensor<4096x16384xf32>, %init: tensor<4096xf32>) -> tensor<4096xf32> {
  %sum = linalg.generic {indexing_maps = [affine_map<(i, j) -> (i, j)>, affine_map<(i, j) -> (i)>], iterator_types = ["parallel", "reduction"]}
      ins(%input : tensor<4096x16384xf32>) outs(%init : tensor<4096xf32>) {
  ^bb0(%x: f32, %acc: f32):
    %next = arith.addf %x, %acc : f32
    linalg.yield %next : f32
  } -> tensor<4096xf32>
  return %sum : tensor<4096xf32>
}
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op {transform.consumed}) {
    %op = transform.structured.match ops{["linalg.generic"]} in %root : (!transform.any_op) -> !transform.any_op
    %row, %blocks = transform.structured.tile_using_forall %op tile_sizes [1, 0] (mapping = [#gpu.block<x>])
      : (!transform.any_op) -> (!transform.any_op, !transform.any_op)
    %fill, %partial, %merge, %threads = transform.structured.tile_reduction_using_forall %row
      by num_threads = [0, 256] tile_sizes = [0, 1] mapping = [#gpu.thread<x>]
      : (!transform.any_op) -> (!transform.any_op, !transform.any_op, !transform.any_op, !transform.any_op)
    %merge_tile, %merge_loop = transform.structured.tile_using_forall %merge num_threads [1] (mapping = [#gpu.thread<x>])
      : (!transform.any_op) -> (!transform.any_op, !transform.any_op)
    %fill_tile, %fill_loop = transform.structured.tile_using_forall %fill num_threads [0, 256] (mapping = [#gpu.thread<x>])
      : (!transform.any_op) -> (!transform.any_op, !transform.any_op)
    %tiled = transform.structured.match ops{["func.func"]} in %root : (!transform.any_op) -> !transform.any_op
    transform.apply_patterns to %tiled { transform.apply_patterns.canonicalization } : !transform.any_op
    transform.apply_cse to %tiled : !transform.any_op
    %module = transform.bufferization.one_shot_bufferize layout{IdentityLayoutMap} %root {bufferize_function_boundaries = true}
      : (!transform.any_op) -> !transform.any_op
    %function = transform.structured.match ops{["func.func"]} in %module : (!transform.any_op) -> !transform.any_op
    transform.apply_cse to %function : !transform.any_op
    transform.apply_patterns to %function { transform.apply_patterns.canonicalization } : !transform.any_op
    %loops = transform.apply_registered_pass "convert-linalg-to-loops" to %function : (!transform.any_op) -> !transform.any_op
    %launch = transform.gpu.map_forall_to_blocks %loops generate_gpu_launch : (!transform.any_op) -> !transform.any_op
    %mapped = transform.gpu.map_nested_forall_to_threads %launch block_dims = [256, 1, 1] : (!transform.any_op) -> !transform.any_op
    transform.yield
  }
}
