// RUN: pyopt %s --affine-parallelize | filecheck %s --check-prefix=PARALLEL
// RUN: pyopt %s --affine-loop-tile=tile-size=4 | filecheck %s --check-prefix=TILE
// RUN: pyopt %s --affine-loop-unroll=unroll-factor=2 | filecheck %s --check-prefix=UNROLL
// RUN: pyopt %s --affine-loop-unroll-jam=unroll-jam-factor=2 | filecheck %s --check-prefix=JAM
// RUN: pyopt %s --affine-loop-invariant-code-motion | filecheck %s --check-prefix=LICM
// RUN: pyopt %s --affine-loop-normalize | filecheck %s --check-prefix=NORMALIZE
// RUN: pyopt %s --affine-loop-coalescing | filecheck %s --check-prefix=COALESCE

// PARALLEL-LABEL: @broadcast
// PARALLEL: affine.parallel (%{{.*}}) = (0) to (8)
// PARALLEL-NEXT: affine.parallel (%{{.*}}) = (0) to (5)
// TILE-LABEL: @broadcast
// TILE: affine.for %{{.*}} = 0 to 8 step 4
// TILE-NEXT: affine.for %{{.*}} = 0 to 5 step 4
// UNROLL-LABEL: @broadcast
// UNROLL: affine.for %{{.*}} = 0 to 4 step 2
// UNROLL-COUNT-3: affine.store
// JAM-LABEL: @broadcast
// JAM: affine.for %{{.*}} = 0 to 8 step 2
// JAM-NEXT: affine.for %{{.*}} = 0 to 5
// JAM-COUNT-2: affine.store
// LICM-LABEL: @broadcast
// LICM: affine.for %{{.*}} = 0 to 8
// LICM-NEXT: affine.load
// COALESCE-LABEL: @broadcast
// COALESCE: affine.for
// COALESCE-NOT: affine.for
// COALESCE: return
func.func @broadcast(%column: memref<8xf32>) -> memref<8x5xf32> {
  %matrix = memref.alloc() : memref<8x5xf32>
  affine.for %i = 0 to 8 {
    affine.for %j = 0 to 5 {
      %x = affine.load %column[%i] : memref<8xf32>
      affine.store %x, %matrix[%i, %j] : memref<8x5xf32>
    }
  }
  return %matrix : memref<8x5xf32>
}

// The arguments may overlap, so the loop carries a dependence and the load is not invariant.
// PARALLEL-LABEL: @overlapping_arguments
// PARALLEL-NEXT: affine.for
// LICM-LABEL: @overlapping_arguments
// LICM-NEXT: affine.for
// NORMALIZE-LABEL: @overlapping_arguments
// NORMALIZE-NEXT: affine.for %{{.*}} = 0 to 3 {
func.func @overlapping_arguments(%source: memref<8xf32>, %target: memref<8xf32>) {
  affine.for %i = 1 to 8 step 3 {
    %x = affine.load %source[1] : memref<8xf32>
    %y = arith.addf %x, %x : f32
    affine.store %y, %target[%i] : memref<8xf32>
  }
  return
}

// PARALLEL-LABEL: @distinct_arguments
// PARALLEL: affine.parallel
func.func @distinct_arguments(%a: memref<8xf32>, %b: memref<8xf32>) {
  %source, %target = memref.distinct_objects %a, %b : memref<8xf32>, memref<8xf32>
  affine.for %i = 0 to 8 {
    %x = affine.load %source[%i] : memref<8xf32>
    affine.store %x, %target[%i] : memref<8xf32>
  }
  return
}

// The dependence has the distance (1, -1).
// TILE-LABEL: @skewed_dependence
// TILE-NOT: step
func.func @skewed_dependence(%a: memref<9x9xf32>) {
  affine.for %i = 0 to 8 {
    affine.for %j = 0 to 8 {
      %x = affine.load %a[%i, %j + 1] : memref<9x9xf32>
      affine.store %x, %a[%i + 1, %j] : memref<9x9xf32>
    }
  }
  return
}
