// RUN: pyopt %s --canonicalize=test-convergence | filecheck %s

// CHECK-LABEL: @constant_subview
// CHECK: %[[ALLOC:.*]] = memref.alloc() : memref<8x4xf32>
// CHECK: %[[ROW:.*]] = memref.subview %[[ALLOC]][2, 0] [1, 4] [1, 1] : memref<8x4xf32> to memref<4xf32, strided<[1], offset: 8>>
// CHECK: memref.copy %[[ROW]], %arg0
func.func @constant_subview(%out: memref<4xf32>) {
  %c2 = arith.constant 2 : index
  %c8 = arith.constant 8 : index
  %m = memref.alloc(%c8) : memref<?x4xf32>
  %row = memref.subview %m[%c2, 0] [1, 4] [1, 1] : memref<?x4xf32> to memref<4xf32, strided<[1], offset: ?>>
  memref.copy %row, %out : memref<4xf32, strided<[1], offset: ?>> to memref<4xf32>
  return
}

// CHECK-LABEL: @unread_allocation
// CHECK-NEXT: return %arg1
func.func @unread_allocation(%x: f32, %n: index) -> index {
  %c0 = arith.constant 0 : index
  %m = memref.alloc(%n) : memref<?xf32>
  memref.store %x, %m[%c0] : memref<?xf32>
  %size = memref.dim %m, %c0 : memref<?xf32>
  memref.dealloc %m : memref<?xf32>
  return %size : index
}

// CHECK-LABEL: @buffer_of_other_layout
// CHECK: %[[COPY:.*]] = memref.alloc() : memref<4xf32>
// CHECK: memref.copy %arg0, %[[COPY]]
// CHECK: return %[[COPY]]
func.func @buffer_of_other_layout(%m: memref<4xf32, strided<[?]>>) -> memref<4xf32> {
  %t = bufferization.to_tensor %m : memref<4xf32, strided<[?]>> to tensor<4xf32>
  %b = bufferization.to_buffer %t : tensor<4xf32> to memref<4xf32>
  return %b : memref<4xf32>
}

// CHECK-LABEL: @load_after_store_stays
// CHECK: memref.load
func.func @load_after_store_stays(%t: tensor<4xf32>, %x: f32, %i: index) -> f32 {
  %b = bufferization.to_buffer %t : tensor<4xf32> to memref<4xf32>
  memref.store %x, %b[%i] : memref<4xf32>
  %v = memref.load %b[%i] : memref<4xf32>
  return %v : f32
}

// CHECK-LABEL: @two_transposes
// CHECK-NEXT: memref.transpose %arg0 (d0, d1, d2) -> (d2, d1, d0)
func.func @two_transposes(%m: memref<2x3x4xf32>) -> memref<4x3x2xf32, strided<[1, 4, 12]>> {
  %0 = memref.transpose %m (i, j, k) -> (j, k, i) : memref<2x3x4xf32> to memref<3x4x2xf32, strided<[4, 1, 12]>>
  %1 = memref.transpose %0 (i, j, k) -> (j, i, k)
      : memref<3x4x2xf32, strided<[4, 1, 12]>> to memref<4x3x2xf32, strided<[1, 4, 12]>>
  return %1 : memref<4x3x2xf32, strided<[1, 4, 12]>>
}

// CHECK-LABEL: @clone_of_a_buffer_that_is_freed
// CHECK-NEXT: %[[ALLOC:.*]] = memref.alloc
// CHECK-NEXT: return %[[ALLOC]]
func.func @clone_of_a_buffer_that_is_freed() -> memref<4xf32> {
  %0 = memref.alloc() : memref<4xf32>
  %1 = bufferization.clone %0 : memref<4xf32> to memref<4xf32>
  memref.dealloc %0 : memref<4xf32>
  return %1 : memref<4xf32>
}

// CHECK-LABEL: @clone_stays_only_across_a_write
// CHECK-NEXT: affine.load %arg0
// CHECK-NEXT: %[[COPY:.*]] = bufferization.clone
// CHECK-NEXT: affine.store
// CHECK-NEXT: affine.load %[[COPY]]
func.func @clone_stays_only_across_a_write(%m: memref<4xf32>) -> f32 {
  %0 = bufferization.clone %m : memref<4xf32> to memref<4xf32>
  %x = affine.load %0[0] : memref<4xf32>
  memref.dealloc %0 : memref<4xf32>
  %1 = bufferization.clone %m : memref<4xf32> to memref<4xf32>
  affine.store %x, %m[1] : memref<4xf32>
  %y = affine.load %1[1] : memref<4xf32>
  memref.dealloc %1 : memref<4xf32>
  return %y : f32
}
