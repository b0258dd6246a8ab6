// RUN: pyopt %s --test-grid-simplifications --canonicalize --verify-semantics 2>&1 | filecheck %s
// CHECK-NOT: warning

shard.grid @g(shape = 2x?)

// CHECK-LABEL: @sums_merge
// CHECK-NEXT: %[[PARTS:.*]] = arith.addi %arg0, %arg1 : tensor<3xi8>
// CHECK-NEXT: %[[SUM:.*]] = shard.all_reduce %[[PARTS]]
// CHECK-NEXT: return %[[SUM]]
func.func @sums_merge(%x: tensor<3xi8>, %y: tensor<3xi8>) -> tensor<3xi8> {
  %a = shard.all_reduce %x on @g grid_axes = [0] : tensor<3xi8> -> tensor<3xi8>
  %b = shard.all_reduce %y on @g grid_axes = [0] : tensor<3xi8> -> tensor<3xi8>
  %r = arith.addi %a, %b overflow<nsw> : tensor<3xi8>
  return %r : tensor<3xi8>
}

// The collective's maximum is signed.
// CHECK-LABEL: @unsigned_maximum_stays
// CHECK-COUNT-2: shard.all_reduce
// CHECK-NEXT: arith.maxui
func.func @unsigned_maximum_stays(%x: tensor<3xi8>, %y: tensor<3xi8>) -> tensor<3xi8> {
  %a = shard.all_reduce %x on @g grid_axes = [0] reduction = max : tensor<3xi8> -> tensor<3xi8>
  %b = shard.all_reduce %y on @g grid_axes = [0] reduction = max : tensor<3xi8> -> tensor<3xi8>
  %r = arith.maxui %a, %b : tensor<3xi8>
  return %r : tensor<3xi8>
}

// CHECK-LABEL: @static_sizes_and_lone_devices
// CHECK-NEXT: %[[TWO:.*]] = arith.constant 2 : index
// CHECK-NEXT: %[[SIZE:.*]] = shard.grid_shape @g axes = [1] : index
// CHECK-NEXT: return %[[TWO]], %[[SIZE]], %arg0
func.func @static_sizes_and_lone_devices(%x: tensor<3xi8>) -> (index, index, tensor<3xi8>) {
  %n:2 = shard.grid_shape @g : index, index
  %r = shard.all_gather %x on @g gather_axis = 0 : tensor<3xi8> -> tensor<3xi8>
  return %n#0, %n#1, %r : index, index, tensor<3xi8>
}
