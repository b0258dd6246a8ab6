// RUN: pyopt %s --emit-release=19 | filecheck %s
// RUN: not pyopt %s --emit-release=22 2>&1 | filecheck %s --check-prefix=REFUSED

// CHECK: mesh.shard %arg0 to <@g, {{\[}}[0]], partial = max[1]>
// REFUSED: error: 'shard.sharding' cannot be written {{.*}} no 'partial_axes'

shard.grid @g(shape = 2x2)
func.func @f(%x: tensor<4xf32>) -> tensor<4xf32> {
  %s = shard.sharding @g split_axes = [[0]] partial = max[1] : !shard.sharding
  %r = shard.shard %x to %s : tensor<4xf32>
  return %r : tensor<4xf32>
}
