// RUN: pyopt %s --memref-expand --flatten-memref | filecheck %s

// CHECK-LABEL: @reshape
// CHECK: memref.reinterpret_cast %arg0 to offset: [0], sizes: [24], strides: [1]
// CHECK: memref.load %{{.*}}[%c13] : memref<24xf32, strided<[1]>>
func.func @reshape(%buffer: memref<24xf32>) -> f32 {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %c4 = arith.constant 4 : index
  %c6 = arith.constant 6 : index
  %shape = memref.alloca() : memref<2xindex>
  memref.store %c4, %shape[%c0] : memref<2xindex>
  memref.store %c6, %shape[%c1] : memref<2xindex>
  %matrix = memref.reshape %buffer(%shape) : (memref<24xf32>, memref<2xindex>) -> memref<4x6xf32>
  %x = memref.load %matrix[%c2, %c1] : memref<4x6xf32>
  return %x : f32
}
