// RUN: pyopt %s --pass-pipeline='builtin.module(func.func(shard-partition))' --mlir-print-local-scope | filecheck %s
// RUN: pyopt %s --pass-pipeline='builtin.module(func.func(mesh-spmdization))' --mlir-print-local-scope | filecheck %s

// Each device receives 2 of the 4 rows, and gathers the others along grid axis 0.
// CHECK:       shard.grid @grid(shape = 2x3)
// CHECK-NEXT:  func.func @gather_rows(%arg0: tensor<2x6xf32>) -> tensor<4x6xf32> {
// CHECK-NEXT:    %[[ALL_GATHER:.+]] = shard.all_gather %arg0 on @grid grid_axes = [0] gather_axis = 0 : tensor<2x6xf32> -> tensor<4x6xf32>
// CHECK-NEXT:    return %[[ALL_GATHER]] : tensor<4x6xf32>
// CHECK-NEXT:  }
shard.grid @grid(shape = 2x3)

func.func @gather_rows(%input: tensor<4x6xf32>) -> tensor<4x6xf32> {
  %source_sharding = shard.sharding @grid split_axes = [[0]] : !shard.sharding
  %source = shard.shard %input to %source_sharding : tensor<4x6xf32>
  %target_sharding = shard.sharding @grid split_axes = [[]] : !shard.sharding
  %result = shard.shard %source to %target_sharding annotate_for_users : tensor<4x6xf32>
  return %result : tensor<4x6xf32>
}
