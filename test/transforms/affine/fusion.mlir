// RUN: pyopt %s --affine-loop-fusion | filecheck %s
// RUN: pyopt %s --affine-loop-fusion --affine-scalrep | filecheck %s --check-prefix=SCALAR

// CHECK-LABEL: @negate_and_reverse
// CHECK: %[[PRIVATE:.*]] = memref.alloc() : memref<1xf32>
// CHECK: affine.for
// CHECK-NOT: affine.for
// CHECK: affine.store %{{.*}}, %[[PRIVATE]][0]
// CHECK-NOT: affine.for
// CHECK: affine.load %[[PRIVATE]][0]
// SCALAR-LABEL: @negate_and_reverse
// SCALAR-NOT: memref<1xf32>
// SCALAR: %[[NEGATED:.*]] = arith.negf
// SCALAR: affine.store %[[NEGATED]], %{{.*}} : memref<6xf32>
func.func @negate_and_reverse(%input: memref<6xf32>) -> memref<6xf32> {
  %negated = memref.alloc() : memref<6xf32>
  %output = memref.alloc() : memref<6xf32>
  affine.for %i = 0 to 6 {
    %x = affine.load %input[%i] : memref<6xf32>
    %y = arith.negf %x : f32
    affine.store %y, %negated[%i] : memref<6xf32>
  }
  affine.for %i = 0 to 6 {
    %y = affine.load %negated[5 - %i] : memref<6xf32>
    affine.store %y, %output[%i] : memref<6xf32>
  }
  return %output : memref<6xf32>
}

// The second loop may overwrite elements of %input that the first one has yet to read.
// CHECK-LABEL: @overlapping_arguments
// CHECK-COUNT-2: affine.for
func.func @overlapping_arguments(%input: memref<6xf32>, %output: memref<6xf32>) {
  %copy = memref.alloc() : memref<6xf32>
  affine.for %i = 0 to 6 {
    %x = affine.load %input[%i] : memref<6xf32>
    affine.store %x, %copy[%i] : memref<6xf32>
  }
  affine.for %i = 0 to 6 {
    %x = affine.load %copy[%i] : memref<6xf32>
    affine.store %x, %output[%i] : memref<6xf32>
  }
  return
}
