// A matmul and the ReLU after it become one dispatch, which is tiled over a grid of workgroups.

// RUN: pyopt %s --iree-flow-dispatch-linalg-on-tensors-pass --canonicalize --verify-semantics \
// RUN:   --iree-codegen-tile-and-distribute-to-workgroups=tile-sizes=32,16 --canonicalize --cse | filecheck %s
// CHECK: flow.dispatch.workgroups[%c48, %c64, %c1]
// CHECK: scf.for
// CHECK: scf.for
// CHECK: linalg.matmul {{.*}} -> tensor<32x16xf32>
// CHECK: %[[TILE:.*]] = linalg.generic
// CHECK: dispatch.tensor.store %[[TILE]], {{.*}} sizes = [32, 16]

#same = affine_map<(i, j) -> (i, j)>

func.func @layer(%x: tensor<64x20xf32>, %w: tensor<20x48xf32>) -> tensor<64x48xf32> {
  %zero = arith.constant 0.0 : f32
  %empty = tensor.empty() : tensor<64x48xf32>
  %zeros = linalg.fill ins(%zero : f32) outs(%empty : tensor<64x48xf32>) -> tensor<64x48xf32>
  %product = linalg.matmul ins(%x, %w : tensor<64x20xf32>, tensor<20x48xf32>)
      outs(%zeros : tensor<64x48xf32>) -> tensor<64x48xf32>
  %relu = linalg.generic {indexing_maps = [#same, #same], iterator_types = ["parallel", "parallel"]}
      ins(%product : tensor<64x48xf32>) outs(%empty : tensor<64x48xf32>) {
  ^bb0(%in: f32, %out: f32):
    %max = arith.maximumf %in, %zero : f32
    linalg.yield %max : f32
  } -> tensor<64x48xf32>
  return %relu : tensor<64x48xf32>
}
