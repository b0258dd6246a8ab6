// RUN: pyopt %s --linalg-block-pack-matmul=block-factors=4,2,3 --verify-semantics | filecheck %s
// RUN: not pyopt %s --linalg-block-pack-matmul=block-factors=4,2 2>&1 | filecheck %s --check-prefix=INVALID

// CHECK: linalg.pack %arg0 outer_dims_perm = [0, 1] inner_dims_pos = [0, 1] inner_tiles = [4, 3]
// CHECK: linalg.pack %arg1 outer_dims_perm = [1, 0] inner_dims_pos = [1, 0] inner_tiles = [2, 3]
// CHECK: linalg.generic {{.*}} outs(%{{.*}} : tensor<2x2x4x2xi32>)
// CHECK: linalg.unpack
// INVALID: expected 'block-factors' to be 3 integers, but got '4,2'
func.func @matmul(%a: tensor<8x6xi32>, %b: tensor<6x4xi32>, %c: tensor<8x4xi32>) -> tensor<8x4xi32> {
  %r = linalg.matmul ins(%a, %b : tensor<8x6xi32>, tensor<6x4xi32>) outs(%c : tensor<8x4xi32>) -> tensor<8x4xi32>
  return %r : tensor<8x4xi32>
}
