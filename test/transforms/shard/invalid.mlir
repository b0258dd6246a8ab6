// RUN: pyopt %s --split-input-file --verify-diagnostics --sharding-propagation --shard-partition

// expected-error @+1 {{expected at least one axis}}
shard.grid @g(shape = [])

// -----

shard.grid @g(shape = 2x2)
// expected-error @+1 {{expected unique grid axes}}
%s = shard.sharding @g split_axes = [[0]] partial = sum[0] : !shard.sharding

// -----

shard.grid @g(shape = 2)
// expected-error @+1 {{expected 3 offsets for dimension 0, but got 2}}
%s = shard.sharding @g split_axes = [[0]] sharded_dims_offsets = [0, 4] : !shard.sharding

// -----

shard.grid @g(shape = 3)
func.func @f(%x: tensor<4xf32>) {
  // expected-error @+1 {{expected result dimension 0 to have size 12, but got 8}}
  %r = shard.all_gather %x on @g grid_axes = [0] gather_axis = 0 : tensor<4xf32> -> tensor<8xf32>
  return
}

// -----

shard.grid @g(shape = 3)
func.func @f(%x: tensor<4xf32>) {
  // expected-error @+1 {{expected the 'root' coordinate to be within grid axis 0, but got 3}}
  %r = shard.broadcast %x on @g grid_axes = [0] root = [3] : (tensor<4xf32>) -> tensor<4xf32>
  return
}

// -----

func.func @f(%x: tensor<4xf32>) {
  // expected-error @+1 {{there is no grid 'm' in this module}}
  %a = mesh.shard %x to <@m, [[0]]> : tensor<4xf32>
  %r = arith.negf %a : tensor<4xf32>
  return
}

// -----

mesh.mesh @m(shape = 2)
func.func @f(%x: tensor<4xf32>) {
  // expected-error @+1 {{expected an axis of grid 'm' in the range [0, 1), but got 1}}
  %a = mesh.shard %x to <@m, [[1]]> : tensor<4xf32>
  return
}

// -----

mesh.mesh @m(shape = 2)
func.func @f(%x: tensor<4xf32>) {
  // expected-error @+1 {{expected a sharded dimension of tensor<4xf32> in the range [0, 1), but got 1}}
  %a = mesh.shard %x to <@m, [[], [0]]> : tensor<4xf32>
  %r = arith.negf %a : tensor<4xf32>
  return
}

// -----

mesh.mesh @m(shape = 2)
func.func @f(%x: tensor<4xf32>) {
  %a = mesh.shard %x to <@m, [[]], partial = generic[0]> : tensor<4xf32>
  // expected-error @+1 {{with the partial reduction kind 'generic'}}
  %b = mesh.shard %a to <@m, [[]]> annotate_for_users : tensor<4xf32>
  return
}

// -----

func.func @f(%x: tensor<4xf32>, %s: !shard.sharding) {
  // expected-error @+1 {{expected a static sharding}}
  %a = shard.shard %x to %s : tensor<4xf32>
  return
}
