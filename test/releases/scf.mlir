// RUN: pyopt %s --emit-release=22 --mlir-print-local-scope | filecheck %s --check-prefix=NEW
// RUN: pyopt %s --emit-release=16 --mlir-print-local-scope | filecheck %s --check-prefix=OLD

// NEW-LABEL: @threads
// NEW: scf.forall (%arg2) in (%arg0) shared_outs
// NEW-NEXT: scf.forall.in_parallel {
// OLD-LABEL: @threads
// OLD: scf.foreach_thread (%arg2) in (%arg0) shared_outs
// OLD-NEXT: scf.foreach_thread.perform_concurrently {
func.func @threads(%n: index, %t: tensor<4xf32>) -> tensor<4xf32> {
  %0 = scf.foreach_thread (%i) in (%n) shared_outs(%o = %t) -> tensor<4xf32> {
    scf.foreach_thread.perform_concurrently {
      tensor.parallel_insert_slice %t into %o[0] [4] [1] : tensor<4xf32> into tensor<4xf32>
    }
  }
  return %0 : tensor<4xf32>
}

// Release 16 supports only lower bound 0 and step 1.
// OLD-LABEL: @strided
// OLD: %[[FOUR:.*]] = arith.constant 4 : index
// OLD: scf.foreach_thread (%[[I:.*]]) in (%[[FOUR]]) {
// OLD: %[[AT:.*]] = affine.apply affine_map<(d0) -> (d0 * 3 + 2)>(%[[I]])
// OLD: memref.store %[[AT]]
func.func @strided(%m: memref<index>) {
  scf.forall (%i) = (2) to (12) step (3) { memref.store %i, %m[] : memref<index> }
  return
}

// NEW-LABEL: @reductions
// NEW: scf.reduce(%arg1, %arg2 : f32, index) {
// OLD-LABEL: @reductions
// OLD: scf.reduce(%arg1) : f32 {
// OLD: scf.reduce(%arg2) : index {
// OLD: scf.yield
func.func @reductions(%n: index, %x: f32) {
  %0:2 = scf.parallel (%i) = (%n) to (%n) step (%n) init (%x, %n) -> (f32, index) {
    scf.reduce(%x) : f32 {
    ^bb0(%a: f32, %b: f32):
      scf.reduce.return %a : f32
    }
    scf.reduce(%i) : index {
    ^bb0(%a: index, %b: index):
      scf.reduce.return %b : index
    }
    scf.yield
  }
  return
}

// OLD-LABEL: @digits
// OLD: affine.delinearize_index %arg0 into (%c3, %c5) : index, index
func.func @digits(%n: index) {
  %0:2 = affine.delinearize_index %n into (3, 5) : index, index
  return
}
