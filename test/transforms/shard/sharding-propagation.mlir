// RUN: pyopt %s --pass-pipeline='builtin.module(func.func(sharding-propagation))' --mlir-print-local-scope | filecheck %s

// The sharding of the result propagates to both operands of the elementwise op.
// CHECK:       shard.grid @grid(shape = 2x3)
// CHECK-NEXT:  func.func @backward(%arg0: tensor<4x6xf32>, %arg1: tensor<4x6xf32>) -> tensor<4x6xf32> {
// CHECK-NEXT:    %[[SHARDING:.+]] = shard.sharding @grid split_axes = {{\[\[}}0]] : !shard.sharding
// CHECK-NEXT:    %[[SHARD:.+]] = shard.shard %arg0 to %[[SHARDING]] annotate_for_users : tensor<4x6xf32>
// CHECK-NEXT:    %[[SHARDING_2:.+]] = shard.sharding @grid split_axes = {{\[\[}}0]] : !shard.sharding
// CHECK-NEXT:    %[[SHARD_2:.+]] = shard.shard %arg1 to %[[SHARDING_2]] annotate_for_users : tensor<4x6xf32>
// CHECK-NEXT:    %[[EXP:.+]] = linalg.exp ins(%[[SHARD]] : tensor<4x6xf32>) outs(%[[SHARD_2]] : tensor<4x6xf32>) -> tensor<4x6xf32>
// CHECK-NEXT:    %[[SHARDING_3:.+]] = shard.sharding @grid split_axes = {{\[\[}}0]] : !shard.sharding
// CHECK-NEXT:    %[[SHARD_3:.+]] = shard.shard %[[EXP]] to %[[SHARDING_3]] : tensor<4x6xf32>
// CHECK-NEXT:    return %[[SHARD_3]] : tensor<4x6xf32>
// CHECK-NEXT:  }
shard.grid @grid(shape = 2x3)

func.func @backward(%input: tensor<4x6xf32>, %init: tensor<4x6xf32>) -> tensor<4x6xf32> {
  %exp = linalg.exp ins(%input : tensor<4x6xf32>) outs(%init : tensor<4x6xf32>) -> tensor<4x6xf32>
  %sharding = shard.sharding @grid split_axes = [[0]] : !shard.sharding
  %result = shard.shard %exp to %sharding : tensor<4x6xf32>
  return %result : tensor<4x6xf32>
}
