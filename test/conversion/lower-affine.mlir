// RUN: pyopt %s --lower-affine | filecheck %s

// CHECK-LABEL: func @loop
// CHECK:         %[[END:.*]] = arith.minsi
// CHECK:         %[[STEP:.*]] = arith.constant 2 : index
// CHECK:         scf.for %[[I:.*]] = %{{.*}} to %[[END]] step %[[STEP]]
// CHECK:           %[[NEXT:.*]] = arith.addi %[[I]], %c1
// CHECK:           %[[X:.*]] = memref.load %arg0[%[[NEXT]]]
// CHECK:           memref.store %[[X]], %arg0[%[[I]]]
func.func @loop(%m: memref<?xf32>, %n: index) {
  affine.for %i = 0 to min affine_map<()[n] -> (n, 10)>()[%n] step 2 {
    %x = affine.load %m[%i + 1] : memref<?xf32>
    affine.store %x, %m[%i] : memref<?xf32>
  }
  return
}

// The remainder of a negative number is normalized to [0, divisor).
// CHECK-LABEL: func @modulo
// CHECK:         %[[REST:.*]] = arith.remsi %arg0, %c7
// CHECK:         %[[IS_NEGATIVE:.*]] = arith.cmpi slt, %[[REST]], %c0
// CHECK:         %[[MOVED:.*]] = arith.addi %[[REST]], %c7
// CHECK:         arith.select %[[IS_NEGATIVE]], %[[MOVED]], %[[REST]]
func.func @modulo(%i: index) -> index {
  %r = affine.apply affine_map<(i) -> (i mod 7)>(%i)
  return %r : index
}

// CHECK-LABEL: func @branch
// CHECK:         %[[FIRST:.*]] = arith.cmpi sge
// CHECK:         %[[SECOND:.*]] = arith.cmpi eq
// CHECK:         %[[BOTH:.*]] = arith.andi %[[FIRST]], %[[SECOND]]
// CHECK:         scf.if %[[BOTH]] -> (index)
func.func @branch(%i: index, %j: index) -> index {
  %r = affine.if affine_set<(i, j) : (i - 3 >= 0, j == 0)>(%i, %j) -> index {
    affine.yield %i : index
  } else {
    affine.yield %j : index
  }
  return %r : index
}

// CHECK-LABEL: func @product
// CHECK:         %[[ONE:.*]] = arith.constant 1.0
// CHECK:         scf.parallel {{.*}} init (%[[ONE]])
// CHECK:           scf.reduce
// CHECK:             arith.mulf
func.func @product(%m: memref<8xf32>) -> f32 {
  %r = affine.parallel (%i) = (0) to (8) reduce ("mulf") -> f32 {
    %x = affine.load %m[%i] : memref<8xf32>
    affine.yield %x : f32
  }
  return %r : f32
}
