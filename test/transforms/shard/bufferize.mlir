// RUN: pyopt %s --one-shot-bufferize=bufferize-function-boundaries --canonicalize --cse --buffer-deallocation-pipeline \
// RUN:   --verify-semantics | filecheck %s

shard.grid @grid(shape = 2)

// The halo update writes in place, so it is not dead, and the two gathers read different values.
// CHECK-LABEL: func.func @gather_twice
// CHECK-NEXT:    %[[BEFORE:.+]] = shard.all_gather %arg0 {{.*}} -> memref<8xf32>
// CHECK-NEXT:    shard.update_halo %arg0
// CHECK-NEXT:    %[[AFTER:.+]] = shard.all_gather %arg0 {{.*}} -> memref<8xf32>
// CHECK-NEXT:    return %[[BEFORE]], %[[AFTER]]
func.func @gather_twice(%input: tensor<4xf32> {bufferization.writable = true}) -> (tensor<8xf32>, tensor<8xf32>) {
  %before = shard.all_gather %input on @grid grid_axes = [0] gather_axis = 0 : tensor<4xf32> -> tensor<8xf32>
  %updated = shard.update_halo %input on @grid split_axes = [[0]] halo_sizes = [1, 1] : tensor<4xf32>
  %after = shard.all_gather %updated on @grid grid_axes = [0] gather_axis = 0 : tensor<4xf32> -> tensor<8xf32>
  return %before, %after : tensor<8xf32>, tensor<8xf32>
}
