// RUN: pyopt %s --test-grid-resharding-partition --mlir-print-local-scope | filecheck %s
// RUN: pyopt %s --test-mesh-resharding-spmdization --mlir-print-local-scope | filecheck %s

// Moving grid axis 0 from the rows to the columns is one all_to_all.
// CHECK:       shard.grid @grid(shape = 2x3)
// CHECK-NEXT:  func.func @rows_to_columns(%arg0: tensor<4x6xf32>) -> tensor<4x6xf32> {
// CHECK-NEXT:    %[[UNREALIZED_CONVERSION_CAST:.+]] = builtin.unrealized_conversion_cast %arg0 : tensor<4x6xf32> to tensor<2x6xf32>
// CHECK-NEXT:    %[[ALL_TO_ALL:.+]] = shard.all_to_all %[[UNREALIZED_CONVERSION_CAST]] on @grid grid_axes = [0] split_axis = 1 concat_axis = 0 : tensor<2x6xf32> -> tensor<4x3xf32>
// CHECK-NEXT:    %[[UNREALIZED_CONVERSION_CAST_2:.+]] = builtin.unrealized_conversion_cast %[[ALL_TO_ALL]] : tensor<4x3xf32> to tensor<4x6xf32>
// CHECK-NEXT:    return %[[UNREALIZED_CONVERSION_CAST_2]] : tensor<4x6xf32>
// CHECK-NEXT:  }
shard.grid @grid(shape = 2x3)

func.func @rows_to_columns(%input: tensor<4x6xf32>) -> tensor<4x6xf32> {
  %source_sharding = shard.sharding @grid split_axes = [[0]] : !shard.sharding
  %source = shard.shard %input to %source_sharding : tensor<4x6xf32>
  %target_sharding = shard.sharding @grid split_axes = [[], [0]] : !shard.sharding
  %result = shard.shard %source to %target_sharding annotate_for_users : tensor<4x6xf32>
  return %result : tensor<4x6xf32>
}
