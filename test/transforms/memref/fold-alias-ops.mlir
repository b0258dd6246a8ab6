// RUN: pyopt %s --fold-memref-alias-ops --affine-fold-memref-alias-ops | filecheck %s

// CHECK-LABEL: @scalars
// CHECK: %[[INDICES:.*]]:2 = affine.delinearize_index %{{.*}} into (4, 6)
// CHECK: memref.load %arg0[%[[INDICES]]#0, %[[INDICES]]#1]
// CHECK: %[[ROW:.*]] = affine.linearize_index disjoint [%{{.*}}, %{{.*}}] by (2, 2)
// CHECK: affine.store %{{.*}}, %arg0[%[[ROW]], %{{.*}}]
func.func @scalars(%buffer: memref<4x6xf32>) {
  %flat = memref.collapse_shape %buffer [[0, 1]] : memref<4x6xf32> into memref<24xf32>
  %odd = memref.subview %flat[1] [12] [2] : memref<24xf32> to memref<12xf32, strided<[2], offset: 1>>
  %split = memref.expand_shape %buffer [[0, 1], [2]] output_shape [2, 2, 6] : memref<4x6xf32> into memref<2x2x6xf32>
  affine.for %i = 0 to 2 {
    %x = memref.load %odd[%i] : memref<12xf32, strided<[2], offset: 1>>
    affine.store %x, %split[%i, 1, %i] : memref<2x2x6xf32>
  }
  return
}

// The lanes are in two rows of the source.
// CHECK-LABEL: @vector_across_rows
// CHECK: vector.load %collapse_shape
func.func @vector_across_rows(%buffer: memref<4x6xf32>) -> vector<4xf32> {
  %c4 = arith.constant 4 : index
  %flat = memref.collapse_shape %buffer [[0, 1]] : memref<4x6xf32> into memref<24xf32>
  %lanes = vector.load %flat[%c4] : memref<24xf32>, vector<4xf32>
  return %lanes : vector<4xf32>
}
