// RUN: pyopt %s --convert-linalg-to-affine-loops --verify-semantics | filecheck %s

// CHECK-LABEL: func @convolution
// CHECK: affine.for %[[I:.*]] = 0 to 4 {
// CHECK:   affine.for %[[J:.*]] = 0 to 3 {
// CHECK:     %[[SUM:.*]] = affine.apply #{{.*}}(%[[I]], %[[J]])
// CHECK:     affine.load %arg0[%[[SUM]]]
// CHECK:     affine.store %{{.*}}, %arg2[%[[I]]]
func.func @convolution(%input: memref<6xi32>, %filter: memref<3xi32>, %output: memref<4xi32>) {
  linalg.conv_1d ins(%input, %filter : memref<6xi32>, memref<3xi32>) outs(%output : memref<4xi32>)
  return
}

// CHECK-LABEL: func @dynamic_size
// CHECK: %[[SIZE:.*]] = memref.dim %arg1
// CHECK: affine.for %{{.*}} = 0 to %[[SIZE]] {
func.func @dynamic_size(%value: f32, %output: memref<?xf32>) {
  linalg.fill ins(%value : f32) outs(%output : memref<?xf32>)
  return
}

// The induction variable of an scf.for cannot bound an affine.for.
// CHECK-LABEL: func @non_affine_size
// CHECK: scf.for %[[I:.*]] =
// CHECK:   scf.for %{{.*}} to %[[I]] step
// CHECK:     memref.store
func.func @non_affine_size(%value: f32, %output: memref<4xf32>) {
  %c1 = arith.constant 1 : index
  %c4 = arith.constant 4 : index
  scf.for %i = %c1 to %c4 step %c1 {
    %prefix = memref.subview %output[0] [%i] [1] : memref<4xf32> to memref<?xf32, strided<[1]>>
    linalg.fill ins(%value : f32) outs(%prefix : memref<?xf32, strided<[1]>>)
  }
  return
}
