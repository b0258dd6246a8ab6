// RUN: pyopt %s | filecheck %s --check-prefix=SAME
// RUN: pyopt %s --emit-release=22 | filecheck %s --check-prefix=NEW
// RUN: pyopt %s --emit-release=16 | filecheck %s --check-prefix=OLD

func.func @older(%m: tensor<4x4xf32>, %x: f16, %n: index) {
  // SAME: linalg.init_tensor [%arg2, 4]
  // NEW: tensor.empty(%arg2)
  // OLD: tensor.empty(%arg2)
  %0 = linalg.init_tensor [%n, 4] : tensor<?x4xf32>
  // SAME: linalg.fill ins(%arg1 : f16)
  // NEW: %[[WIDE:.*]] = arith.extf %arg1
  // NEW: linalg.fill ins(%[[WIDE]] : f32)
  // OLD: linalg.fill ins(%arg1 : f16)
  %1 = linalg.fill ins(%x : f16) outs(%0 : tensor<?x4xf32>) -> tensor<?x4xf32>
  // SAME: linalg.matmul_transpose_a
  // NEW: linalg.matmul indexing_maps
  // OLD: linalg.generic
  %2 = linalg.matmul_transpose_a ins(%m, %m : tensor<4x4xf32>, tensor<4x4xf32>) outs(%m : tensor<4x4xf32>) -> tensor<4x4xf32>
  // SAME: linalg.elemwise_unary ins
  // NEW: linalg.elementwise kind=#linalg.elementwise_kind<exp>
  // OLD: linalg.elemwise_unary ins
  %3 = linalg.elemwise_unary ins(%m : tensor<4x4xf32>) outs(%m : tensor<4x4xf32>) -> tensor<4x4xf32>
  // SAME: (%in: f32) {
  // NEW: (%in: f32, %init: f32) {
  // OLD: (%in: f32) {
  %4 = linalg.map ins(%m : tensor<4x4xf32>) outs(%m : tensor<4x4xf32>) (%a: f32) {
    linalg.yield %a : f32
  }
  // NEW: linalg.sqrt
  // OLD: linalg.generic
  // OLD: math.sqrt
  %5 = linalg.sqrt ins(%m : tensor<4x4xf32>) outs(%m : tensor<4x4xf32>) -> tensor<4x4xf32>
  return
}
