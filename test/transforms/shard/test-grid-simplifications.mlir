// RUN: pyopt %s --test-grid-simplifications --mlir-print-local-scope | filecheck %s
// RUN: pyopt %s --test-mesh-simplifications --mlir-print-local-scope | filecheck %s

// The sizes of a static grid fold to constants, in the order of `axes`.
// CHECK:       shard.grid @grid(shape = 2x3)
// CHECK-NEXT:  func.func @static_shape() -> (index, index) {
// CHECK-NEXT:    %[[C3:.+]] = arith.constant 3 : index
// CHECK-NEXT:    %[[C2:.+]] = arith.constant 2 : index
// CHECK-NEXT:    return %[[C3]], %[[C2]] : index, index
// CHECK-NEXT:  }
shard.grid @grid(shape = 2x3)

func.func @static_shape() -> (index, index) {
  %columns, %rows = shard.grid_shape @grid axes = [1, 0] : index, index
  return %columns, %rows : index, index
}
