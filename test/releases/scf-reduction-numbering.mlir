// RUN: pyopt %s --split-input-file --emit-release=22 | filecheck %s
// RUN: not pyopt %s --split-input-file --emit-release=16 2>&1 | filecheck %s --check-prefix=OLD

// A form that was read as release 19's is not kept for release 16.
// OLD-COUNT-2: error: 'affine.parallel' cannot be written for the chosen release: it has no reduction 'minnumf'

// The `to_tensor` without a result type implies release 19, where kind 9 is a product.
// CHECK-LABEL: @of_release_19
// CHECK: reduce ("mulf")
// CHECK: reduce ("minnumf")
func.func @of_release_19(%x: f32, %m: memref<4xf32>) {
  %0 = "affine.parallel"() <{lowerBoundsGroups = dense<1> : tensor<1xi32>, lowerBoundsMap = affine_map<() -> (0)>,
      upperBoundsGroups = dense<1> : tensor<1xi32>, upperBoundsMap = affine_map<() -> (4)>,
      reductions = [9], steps = [1]}> ({
  ^bb0(%i: index):
    affine.yield %x : f32
  }) : () -> f32
  %1 = affine.parallel (%i) = (0) to (4) reduce ("minnumf") -> f32 {
    affine.yield %x : f32
  }
  %t = bufferization.to_tensor %m : memref<4xf32>
  return
}

// -----

// CHECK-LABEL: @of_release_22
// CHECK: reduce ("minnumf")
func.func @of_release_22(%x: f32) {
  %0 = "affine.parallel"() <{lowerBoundsGroups = dense<1> : tensor<1xi32>, lowerBoundsMap = affine_map<() -> (0)>,
      upperBoundsGroups = dense<1> : tensor<1xi32>, upperBoundsMap = affine_map<() -> (4)>,
      reductions = [9], steps = [1]}> ({
  ^bb0(%i: index):
    affine.yield %x : f32
  }) : () -> f32
  return
}
