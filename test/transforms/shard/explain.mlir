// RUN: pyopt %s --shard-partition=explain --verify-diagnostics

shard.grid @grid(shape = 4)

// expected-remark @below {{each device receives 48 elements in 1 collective}}
func.func @gather(%input: tensor<8x8xf32>, %i: index) -> f32 {
  %rows = shard.sharding @grid split_axes = [[0]] : !shard.sharding
  %sharded = shard.shard %input to %rows : tensor<8x8xf32>
  // expected-remark @below {{all_gather over grid axes [0] moves 48 elements: 'tensor.extract' needs tensor<8x8xf32> as [[]], but it is [[0]]}}
  %element = tensor.extract %sharded[%i, %i] : tensor<8x8xf32>
  return %element : f32
}
