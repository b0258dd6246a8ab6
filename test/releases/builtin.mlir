// RUN: pyopt %s --split-input-file --emit-release=22 | filecheck %s
// RUN: not pyopt %s --split-input-file --emit-release=16 2>%t | filecheck %s --check-prefix=OLD
// RUN: filecheck %s --check-prefix=ERROR < %t

// CHECK-LABEL: func.func @spring_2022(%arg0: memref<4x?xf32, strided<[?, 1], offset: 2>>)
// CHECK: dense_resource<__elided__> : tensor<8xf32>
// CHECK: call @other() : () -> ()
// CHECK: func.func private @other()
func @spring_2022(%m: memref<4x?xf32, offset: 2, strides: [?, 1]>) {
  %0 = arith.constant opaque<"elided_large_const", "0xDEADBEEF"> : tensor<8xf32>
  %1 = "memref.alloc"() {operand_segment_sizes = dense<0> : vector<2xi32>} : () -> memref<f32>
  call @other() : () -> ()
  return
}
builtin.func private @other()

// -----

// CHECK-LABEL: @buffers
// CHECK: bufferization.to_buffer %arg0 : tensor<4xf32> to memref<4xf32>
// CHECK: bufferization.to_tensor %arg1 restrict : memref<4xf32> to tensor<4xf32>
// CHECK: bufferization.materialize_in_destination %1 in writable %assume_align
// OLD-LABEL: @buffers
// OLD-NEXT: bufferization.to_memref %arg0 : memref<4xf32>
// OLD-NEXT: bufferization.to_tensor %arg1 : memref<4xf32>
// OLD-NEXT: {{^ *}}memref.assume_alignment %0, 16
// OLD-NEXT: memref.tensor_store %1, %0 : memref<4xf32>
func.func @buffers(%t: tensor<4xf32>, %m: memref<4xf32>) {
  %0 = bufferization.to_memref %t : memref<4xf32>
  %1 = bufferization.to_tensor %m restrict : memref<4xf32>
  %2 = memref.assume_alignment %0, 16 : memref<4xf32>
  memref.tensor_store %1, %2 : memref<4xf32>
  return
}

// -----

// ERROR: error: 'func.func' cannot be written for the chosen release: release 16 does not have 'f4E2M1FN'
func.func private @small_float(tensor<2xf4E2M1FN>)

// -----

// An alias inside an unknown attribute is expanded, since alias names are not preserved.
#step = affine_map<(i) -> (i + 1)>
// CHECK: x.y = #x.layout<affine_map<(d0) -> (d0 + 1)>, "#step">
module attributes {x.y = #x.layout<#step, "#step">} {}

// -----

// Release 16 infers a dynamic offset for this subview.
// CHECK-LABEL: @corner
// CHECK-NEXT: %subview = memref.subview {{.*}} to memref<2x2xf32, strided<[?, 1]>>
// CHECK-NEXT: memref.cast %subview : {{.*}} to memref<2x2xf32, strided<[?, 1], offset: ?>>
// OLD-LABEL: @corner
// OLD-NEXT: %subview = memref.subview {{.*}} to memref<2x2xf32, strided<[?, 1], offset: ?>>
// OLD-NEXT: return %subview
func.func @corner(%m: memref<?x?xf32>) -> memref<2x2xf32, strided<[?, 1], offset: ?>> {
  %0 = memref.subview %m[0, 0] [2, 2] [1, 1] : memref<?x?xf32> to memref<2x2xf32, strided<[?, 1], offset: ?>>
  return %0 : memref<2x2xf32, strided<[?, 1], offset: ?>>
}

// -----

func.func @stricter(%v: vector<f32>) {
  // ERROR: error: 'math.exp' cannot be written {{.*}} it takes no vector of rank 0
  %0 = math.exp %v : vector<f32>
  return
}

// -----

// In release 17 this name denoted a different op, whose syntax shares a prefix with release 22's.
// CHECK: transform.structured.vectorize_children_and_apply_patterns %arg0
transform.sequence failures(propagate) {
^bb0(%root: !transform.any_op):
  %0 = transform.structured.vectorize %root : (!transform.any_op) -> !transform.any_op
}
