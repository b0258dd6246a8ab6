// RUN: pyopt %s --bubble-down-memory-space-casts | filecheck %s

// CHECK:      %[[VIEW:.*]] = memref.subview %arg0[0] [4] [1] : memref<8xf32, 3>
// CHECK-NEXT: memref.load %[[VIEW]]
func.func @load(%m: memref<8xf32, 3>, %i: index) -> f32 {
  %generic = memref.memory_space_cast %m : memref<8xf32, 3> to memref<8xf32>
  %view = memref.subview %generic[0] [4] [1] : memref<8xf32> to memref<4xf32, strided<[1]>>
  %0 = memref.load %view[%i] : memref<4xf32, strided<[1]>>
  return %0 : f32
}
