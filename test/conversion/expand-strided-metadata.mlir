// RUN: pyopt %s --expand-strided-metadata --mlir-print-local-scope | filecheck %s

// CHECK-LABEL: func @view_of_view
// CHECK:         %[[BASE:[^,]*]], {{.*}} = memref.extract_strided_metadata %arg0
// CHECK:         %[[OFFSET:.*]] = affine.apply affine_map<()[s0] -> (s0 * 16 + 19)>()[%arg1]
// CHECK:         memref.reinterpret_cast %[[BASE]] to offset: [%[[OFFSET]]], sizes: [3], strides: [2]
// CHECK-NOT:     memref.subview
func.func @view_of_view(%m: memref<8x16xf32>, %i: index) -> memref<3xf32, strided<[2], offset: ?>> {
  %rows = memref.subview %m[%i, 2] [2, 8] [1, 1] : memref<8x16xf32> to memref<2x8xf32, strided<[16, 1], offset: ?>>
  %row = memref.subview %rows[1, 1] [1, 3] [1, 2]
      : memref<2x8xf32, strided<[16, 1], offset: ?>> to memref<3xf32, strided<[2], offset: ?>>
  return %row : memref<3xf32, strided<[2], offset: ?>>
}

// CHECK-LABEL: func @reshapes
// CHECK:         %[[BASE:[^,]*]], %{{.*}}, %[[SIZES:.*]]:2, {{.*}} = memref.extract_strided_metadata %arg0
// CHECK:         %[[COUNT:.*]] = affine.apply affine_map<()[s0] -> (s0 * 6)>()[%[[SIZES]]#0]
// CHECK:         memref.reinterpret_cast %[[BASE]] to offset: [0], sizes: [%[[COUNT]]], strides: [1]
// CHECK:         memref.reinterpret_cast {{.*}} to offset: [0], sizes: [%arg1, 2, 3], strides: [6, 3, 1]
func.func @reshapes(%m: memref<?x6xf32>, %n: index) -> (memref<?xf32>, memref<?x2x3xf32>) {
  %flat = memref.collapse_shape %m [[0, 1]] : memref<?x6xf32> into memref<?xf32>
  %split = memref.expand_shape %m [[0], [1, 2]] output_shape [%n, 2, 3] : memref<?x6xf32> into memref<?x2x3xf32>
  return %flat, %split : memref<?xf32>, memref<?x2x3xf32>
}
