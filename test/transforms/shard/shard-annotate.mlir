// RUN: pyopt %s --shard-annotate='grid=2x3 arguments=0:0,1:1:1 results=0:0:0,0:1:1' | filecheck %s
// CHECK: shard.grid @devices(shape = 2x3)
// CHECK: %[[COLUMNS:.*]] = shard.sharding @devices split_axes = {{\[\[}}], [1]]
// CHECK-NEXT: %[[B:.*]] = shard.shard %arg1 to %[[COLUMNS]] :
// CHECK-NEXT: %[[ROWS:.*]] = shard.sharding @devices split_axes = {{\[\[}}0]]
// CHECK-NEXT: %[[A:.*]] = shard.shard %arg0 to %[[ROWS]] :
// CHECK: %[[PRODUCT:.*]] = linalg.matmul ins(%[[A]], %[[B]] :
// CHECK-NEXT: %[[BLOCKS:.*]] = shard.sharding @devices split_axes = {{\[\[}}0], [1]]
// CHECK-NEXT: %[[RESULT:.*]] = shard.shard %[[PRODUCT]] to %[[BLOCKS]] annotate_for_users
// CHECK-NEXT: return %[[RESULT]]

// RUN: pyopt %s --shard-annotate='grid=2x3 arguments=0:0,1:1:1 results=0:0:0,0:1:1' --sharding-propagation \
// RUN:   --shard-partition --verify-semantics | filecheck %s --check-prefix=PARTITIONED
// PARTITIONED: @main(%arg0: tensor<3x12xf32>, %arg1: tensor<12x2xf32>) -> tensor<3x2xf32>

// RUN: not pyopt %s --shard-annotate=arguments=2:0 2>&1 | filecheck %s --check-prefix=RANGE
// RANGE: error: cannot annotate @main: expected argument indices below 2, but got 2
// RUN: not pyopt %s --shard-annotate=results=0:2 2>&1 | filecheck %s --check-prefix=RANK
// RANK: expected result #0 to be a tensor of rank above 2, but got tensor<6x6xf32>
// RUN: not pyopt %s --shard-annotate=arguments=0:0:1 2>&1 | filecheck %s --check-prefix=AXIS
// AXIS: expected a grid axis below 1, but got 1
// RUN: not pyopt %s --shard-annotate=arguments=0:0,0:1 2>&1 | filecheck %s --check-prefix=TWICE
// TWICE: expected one split of argument #0 along grid axis 0, but got two
// RUN: not pyopt %s --shard-annotate=arguments=x 2>&1 | filecheck %s --check-prefix=SYNTAX
// SYNTAX: expected INDEX:DIMENSION or INDEX:DIMENSION:GRID_AXIS, but got 'x'

func.func @main(%a: tensor<6x12xf32>, %b: tensor<12x6xf32>) -> tensor<6x6xf32> {
  %zeros = arith.constant dense<0.0> : tensor<6x6xf32>
  %product = linalg.matmul ins(%a, %b : tensor<6x12xf32>, tensor<12x6xf32>)
      outs(%zeros : tensor<6x6xf32>) -> tensor<6x6xf32>
  return %product : tensor<6x6xf32>
}
