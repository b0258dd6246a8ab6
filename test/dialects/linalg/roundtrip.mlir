// RUN: pyopt %s | filecheck %s
// RUN: pyopt %s --mlir-print-op-generic | pyopt | filecheck %s

#id = affine_map<(i, j) -> (i, j)>
#trait = {indexing_maps = [#id, affine_map<(i, j) -> (i)>], iterator_types = ["parallel", "reduction"]}

// CHECK-LABEL: @forms
func.func @forms(%m: tensor<4x4xf32>, %v: tensor<4xf32>, %b: memref<4x4xi32>, %p: tensor<2x2x2x2xf32>) {
  // CHECK: linalg.generic {indexing_maps = [{{.*}}], iterator_types = ["parallel", "reduction"]} ins(%arg0 : tensor<4x4xf32>) outs(%arg1 : tensor<4xf32>) attrs = {tag} {
  // CHECK-NEXT: ^bb0(%in: f32, %out: f32):
  %0 = linalg.generic #trait ins(%m : tensor<4x4xf32>) outs(%v : tensor<4xf32>) attrs = {tag} {
  ^bb0(%x: f32, %y: f32):
    linalg.yield %x : f32
  } -> tensor<4xf32>
  // CHECK: %mapped = linalg.map { arith.subf } ins(%arg0, %arg0
  %1 = linalg.map ins(%m, %m : tensor<4x4xf32>, tensor<4x4xf32>) outs(%m : tensor<4x4xf32>) (%x: f32, %y: f32, %o: f32) {
    %z = arith.subf %x, %y : f32
    linalg.yield %z : f32
  }
  // CHECK: %reduced = linalg.reduce { arith.addf } ins({{.*}}) dimensions = [0]
  %2 = linalg.reduce { arith.addf } ins(%m : tensor<4x4xf32>) outs(%v : tensor<4xf32>) dimensions = [0]
  // CHECK: %transposed = linalg.transpose {{.*}} permutation = [1, 0] {tag}
  %3 = linalg.transpose ins(%m : tensor<4x4xf32>) outs(%m : tensor<4x4xf32>) permutation = [1, 0] {tag}
  // CHECK: linalg.matmul indexing_maps = [{{.*}}] {cast = #linalg.type_fn<cast_unsigned>} ins
  linalg.matmul indexing_maps = [affine_map<(m, n, k) -> (k, m)>, affine_map<(m, n, k) -> (k, n)>, affine_map<(m, n, k) -> (m, n)>]
      {cast = #linalg.type_fn<cast_unsigned>} ins(%b, %b : memref<4x4xi32>, memref<4x4xi32>) outs(%b : memref<4x4xi32>)
  // CHECK: linalg.elementwise kind=#linalg.elementwise_kind<tanh> ins
  %4 = linalg.elementwise kind=#linalg.elementwise_kind<tanh> ins(%v : tensor<4xf32>) outs(%v : tensor<4xf32>) -> tensor<4xf32>
  // CHECK: %pack = linalg.pack %arg0 outer_dims_perm = [1, 0] inner_dims_pos = [0, 1] inner_tiles = [2, 2] into %arg3
  %5 = linalg.pack %m outer_dims_perm = [1, 0] inner_dims_pos = [0, 1] inner_tiles = [2, 2] into %p : tensor<4x4xf32> -> tensor<2x2x2x2xf32>
  return
}
