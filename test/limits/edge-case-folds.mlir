// RUN: pyopt %s --canonicalize | pyopt | filecheck %s

// CHECK-LABEL: @offset_past_64_bits
// CHECK: memref.subview {{.*}} to memref<4xf32, strided<[1], offset: ?>>
func.func @offset_past_64_bits(%m: memref<?x4xf32>, %out: memref<4xf32>) {
  %far = arith.constant 9223372036854775807 : index
  %row = memref.subview %m[%far, 0] [1, 4] [1, 1] : memref<?x4xf32> to memref<4xf32, strided<[1], offset: ?>>
  memref.copy %row, %out : memref<4xf32, strided<[1], offset: ?>> to memref<4xf32>
  return
}

// CHECK-LABEL: @unsigned_element
// CHECK: tensor.extract
func.func @unsigned_element() -> ui8 {
  %one = arith.constant 1 : index
  %t = arith.constant dense<[5, 7]> : tensor<2xui8>
  %0 = tensor.extract %t[%one] : tensor<2xui8>
  return %0 : ui8
}

// CHECK-LABEL: @tied_to_a_repeated_operand
// CHECK: (%arg0, %arg0) : (tensor<8xf32>, tensor<8xf32>) -> %arg0 =
!read = !iree_tensor_ext.dispatch.tensor<readonly:tensor<8xf32>>
!write = !iree_tensor_ext.dispatch.tensor<writeonly:tensor<8xf32>>
func.func @tied_to_a_repeated_operand(%t: tensor<8xf32>, %n: index) -> tensor<8xf32> {
  %0 = flow.dispatch.workgroups[%n](%t, %t) : (tensor<8xf32>, tensor<8xf32>) -> %t = (%in: !read, %out: !write) {
    %1 = iree_tensor_ext.dispatch.tensor.load %in, offsets = [4], sizes = [4], strides = [1] : !read -> tensor<4xf32>
    iree_tensor_ext.dispatch.tensor.store %1, %out, offsets = [0], sizes = [4], strides = [1] : tensor<4xf32> -> !write
    flow.return
  }
  return %0 : tensor<8xf32>
}
