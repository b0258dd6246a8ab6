// RUN: pyopt %s --scf-for-to-while | filecheck %s --check-prefix=WHILE
// RUN: pyopt %s --scf-for-loop-range-folding | filecheck %s --check-prefix=RANGE
// RUN: pyopt %s --scf-for-loop-specialization --scf-parallel-loop-specialization | filecheck %s --check-prefix=VERSION
// RUN: pyopt %s --scf-parallel-for-to-nested-fors | filecheck %s --check-prefix=FOR
// RUN: pyopt %s --scf-parallel-loop-fusion | filecheck %s --check-prefix=FUSE
// RUN: pyopt %s --scf-parallel-loop-tiling=parallel-loop-tile-sizes=4 | filecheck %s --check-prefix=TILE

// WHILE:      scf.while (%[[I:.*]] = %c0)
// WHILE-NEXT:   arith.cmpi slt, %[[I]]
// RANGE:      %[[LOWER:.*]] = arith.addi %c0, %arg1
// RANGE:      scf.for %[[I:.*]] = %[[LOWER]]
// RANGE-NEXT:   memref.store %arg1, %arg0[%[[I]]]
// VERSION:      scf.if
// VERSION-NEXT:   scf.for %{{.*}} = %c0 to %c8
// VERSION:      else
// VERSION-NEXT:   scf.for %{{.*}} = %c0 to %0
func.func @sequential(%buffer: memref<?xindex>, %n: index) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %end = affine.min affine_map<(n) -> (8, n)>(%n)
  scf.for %i = %c0 to %end step %c1 {
    %shifted = arith.addi %i, %n : index
    memref.store %n, %buffer[%shifted] : memref<?xindex>
  }
  return
}

// VERSION-LABEL: @parallel
// VERSION:       scf.if
// VERSION-NEXT:    scf.parallel (%{{.*}}) = (%c0) to (%c8)
// FOR-LABEL: @parallel
// FOR-COUNT-2: scf.for
// FUSE:      scf.parallel (%[[I:.*]]) = (%c0)
// FUSE-NEXT:   memref.store %[[I]], %arg0[%[[I]]]
// FUSE-NEXT:   memref.load %arg0[%[[I]]]
// TILE:      scf.parallel (%[[TILE:.*]]) = (%c0) to (%0)
// TILE-NEXT:   %[[SIZE:.*]] = affine.min
// TILE-NEXT:   scf.parallel (%[[I:.*]]) = (%{{.*}}) to (%[[SIZE]])
// TILE-NEXT:     arith.addi %[[I]], %[[TILE]]
func.func @parallel(%buffer: memref<?xindex>, %n: index) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %end = affine.min affine_map<(n) -> (8, n)>(%n)
  scf.parallel (%i) = (%c0) to (%end) step (%c1) {
    memref.store %i, %buffer[%i] : memref<?xindex>
  }
  scf.parallel (%i) = (%c0) to (%end) step (%c1) {
    %element = memref.load %buffer[%i] : memref<?xindex>
    %sum = arith.addi %element, %n : index
    memref.store %sum, %buffer[%i] : memref<?xindex>
  }
  return
}
