// DEFINE: %{pyopt} = pyopt %s --load-dialect-plugin=%S/plugin_interfaces.py
// RUN: %{pyopt} --resolve-shaped-type-result-dims --canonicalize --verify-semantics | filecheck %s --check-prefix=FOLD
// RUN: %{pyopt} --canonicalize --transform-interpreter --verify-semantics | filecheck %s --check-prefix=TILE
// RUN: %{pyopt} --sharding-propagation --shard-partition --verify-semantics | filecheck %s --check-prefix=SHARD
// RUN: %{pyopt} --sharding-propagation --shard-partition --canonicalize --one-shot-bufferize=bufferize-function-boundaries \
// RUN:   --buffer-deallocation-pipeline --convert-bufferization-to-memref \
// RUN:   --convert-linalg-to-loops --convert-scf-to-cf --convert-to-llvm | filecheck %s --check-prefix=LLVM

// FOLD-LABEL: @twice(
// FOLD-NEXT: arith.constant
// FOLD-NEXT: nn.relu %arg0
// FOLD-NEXT: tensor.dim %arg0
// TILE-LABEL: @twice(
// TILE: scf.for
// TILE: %[[TILE:.*]] = tensor.extract_slice %arg0
// TILE: nn.relu %[[TILE]]
// LLVM-LABEL: llvm.func @twice(
// LLVM: llvm.intr.smax
// LLVM-NOT: nn.relu %
func.func @twice(%x: tensor<?xi32>) -> (tensor<?xi32>, index) {
  %c0 = arith.constant 0 : index
  %a = nn.relu %x : tensor<?xi32>
  %b = nn.relu %a : tensor<?xi32>
  %size = tensor.dim %b, %c0 : tensor<?xi32>
  return %b, %size : tensor<?xi32>, index
}

shard.grid @devices(shape = 2)

// SHARD-LABEL: @sharded(
// SHARD-NOT: shard.all_gather
// SHARD: nn.relu %arg0 : tensor<6xi32>
func.func @sharded(%x: tensor<12xi32>) -> tensor<12xi32> {
  %sharding = shard.sharding @devices split_axes = [[0]] : !shard.sharding
  %input = shard.shard %x to %sharding : tensor<12xi32>
  %result = nn.relu %input : tensor<12xi32>
  %output = shard.shard %result to %sharding : tensor<12xi32>
  return %output : tensor<12xi32>
}

module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op {transform.readonly}) {
    %ops = transform.structured.match interface{TilingInterface} in %root : (!transform.any_op) -> !transform.any_op
    %tiles, %loops = transform.structured.tile_using_for %ops tile_sizes [4]
      : (!transform.any_op) -> (!transform.any_op, !transform.any_op)
    transform.yield
  }
}
