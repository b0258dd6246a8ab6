// RUN: pyopt %s | filecheck %s --check-prefix=MESH
// RUN: pyopt %s --mlir-print-op-generic | pyopt | filecheck %s --check-prefix=MESH
// RUN: pyopt %s --emit-release=22 | filecheck %s
// RUN: pyopt %s --emit-release=22 --mlir-print-op-generic | pyopt --emit-release=19 | filecheck %s --check-prefix=MESH
// RUN: not pyopt %s --emit-release=16 2>&1 | filecheck %s --check-prefix=TOO-OLD

// MESH: mesh.mesh @m(shape = 2x?)
// MESH: mesh.shard %arg0 to <@m, {{\[}}[], [0]]> annotate_for_users : tensor<4x4xf32>
// MESH-NEXT: mesh.mesh_shape @m axes = [1] : index
// MESH-NEXT: mesh.reduce %{{.*}} on @m mesh_axes = [1] reduction = <max> root = [%mesh_shape]

// CHECK: shard.grid @m(shape = 2x?)
// CHECK: %[[S:.*]] = shard.sharding @m split_axes = {{\[}}[], [0]] : !shard.sharding
// CHECK-NEXT: shard.shard %arg0 to %[[S]] annotate_for_users : tensor<4x4xf32>
// CHECK-NEXT: shard.grid_shape @m axes = [1] : index
// CHECK-NEXT: shard.reduce %{{.*}} on @m grid_axes = [1] reduction = max root = [%grid_shape]

// TOO-OLD: error: 'shard.grid' cannot be written for the chosen release

mesh.mesh @m(shape = 2x?)
func.func @f(%x: tensor<4x4xf32>) -> tensor<4x4xf32> {
  %a = mesh.shard %x to <@m, [[], [0]]> annotate_for_users : tensor<4x4xf32>
  %n = mesh.mesh_shape @m axes = [1] : index
  %r = mesh.reduce %a on @m mesh_axes = [1] reduction = <max> root = [%n] : (tensor<4x4xf32>, index) -> tensor<4x4xf32>
  return %r : tensor<4x4xf32>
}
