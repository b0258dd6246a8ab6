// A perceptron on 2x3 devices: the batch is split along axis 0, and the hidden layer along axis 1.
// Only the arguments and the result are annotated. One all-reduce is all that the devices exchange.

// RUN: pyopt %s --sharding-propagation --shard-partition --canonicalize --verify-semantics | filecheck %s
// CHECK: @layer(%{{.*}}: tensor<4x16xf32>, %{{.*}}: tensor<16x8xf32>, %{{.*}}: tensor<8x16xf32>) -> tensor<4x16xf32>
// CHECK-NOT: shard.all_
// CHECK: linalg.matmul {{.*}} -> tensor<4x8xf32>
// CHECK-NOT: shard.all_
// CHECK: %[[PART:.*]] = linalg.matmul {{.*}} -> tensor<4x16xf32>
// CHECK-NEXT: %[[SUM:.*]] = shard.all_reduce %[[PART]] on @devices grid_axes = [1]
// CHECK-NEXT: return %[[SUM]]

shard.grid @devices(shape = 2x3)

func.func @layer(%x: tensor<8x16xf32>, %w1: tensor<16x24xf32>, %w2: tensor<24x16xf32>) -> tensor<8x16xf32> {
  %by_batch = shard.sharding @devices split_axes = [[0]] : !shard.sharding
  %by_columns = shard.sharding @devices split_axes = [[], [1]] : !shard.sharding
  %by_rows = shard.sharding @devices split_axes = [[1]] : !shard.sharding
  %input = shard.shard %x to %by_batch : tensor<8x16xf32>
  %up = shard.shard %w1 to %by_columns : tensor<16x24xf32>
  %down = shard.shard %w2 to %by_rows : tensor<24x16xf32>

  %hidden_zeros = arith.constant dense<0.0> : tensor<8x24xf32>
  %hidden = linalg.matmul ins(%input, %up : tensor<8x16xf32>, tensor<16x24xf32>)
      outs(%hidden_zeros : tensor<8x24xf32>) -> tensor<8x24xf32>
  %active = arith.maximumf %hidden, %hidden_zeros : tensor<8x24xf32>
  %output_zeros = arith.constant dense<0.0> : tensor<8x16xf32>
  %output = linalg.matmul ins(%active, %down : tensor<8x24xf32>, tensor<24x16xf32>)
      outs(%output_zeros : tensor<8x16xf32>) -> tensor<8x16xf32>

  %result = shard.shard %output to %by_batch : tensor<8x16xf32>
  return %result : tensor<8x16xf32>
}
