// RUN: pyopt %s --convert-linalg-to-loops | filecheck %s
// RUN: pyopt %s --convert-linalg-to-parallel-loops | filecheck %s --check-prefix=PARALLEL

// CHECK-LABEL: func @matvec
// CHECK:         %[[ROWS:.*]] = memref.dim %arg0, %c0
// CHECK:         scf.for %[[I:.*]] = %c0 to %[[ROWS]] step %c1
// CHECK:           scf.for %[[K:.*]] = %c0 to %c4 step %c1
// CHECK:             %[[A:.*]] = memref.load %arg0[%[[I]], %[[K]]]
// CHECK:             %[[X:.*]] = memref.load %arg1[%[[K]]]
// CHECK:             %[[Y:.*]] = memref.load %arg2[%[[I]]]
// CHECK:             %[[PRODUCT:.*]] = arith.mulf %[[A]], %[[X]]
// CHECK:             %[[SUM:.*]] = arith.addf %[[Y]], %[[PRODUCT]]
// CHECK:             memref.store %[[SUM]], %arg2[%[[I]]]
// PARALLEL-LABEL: func @matvec
// PARALLEL:         scf.parallel (%[[I:[^,]*]]) =
// PARALLEL:           scf.for %[[K:.*]] = %c0 to %c4
// PARALLEL:             memref.load %arg0[%[[I]], %[[K]]]
func.func @matvec(%a: memref<?x4xf32>, %x: memref<4xf32>, %y: memref<?xf32>) {
  linalg.matvec ins(%a, %x : memref<?x4xf32>, memref<4xf32>) outs(%y : memref<?xf32>)
  return
}

// CHECK-LABEL: func @iota
// CHECK:         scf.for %[[I:.*]] = %c0 to %c5
// CHECK-NEXT:      memref.store %[[I]], %arg0[%[[I]]]
func.func @iota(%m: memref<5xindex>) {
  linalg.generic {indexing_maps = [affine_map<(i) -> (i)>], iterator_types = ["parallel"]} outs(%m : memref<5xindex>) {
  ^bb0(%old: index):
    %i = linalg.index 0 : index
    linalg.yield %i : index
  }
  return
}

// CHECK-LABEL: func @tensors_stay
// CHECK:         linalg.copy
func.func @tensors_stay(%a: tensor<4xf32>, %b: tensor<4xf32>) -> tensor<4xf32> {
  %r = linalg.copy ins(%a : tensor<4xf32>) outs(%b : tensor<4xf32>) -> tensor<4xf32>
  return %r : tensor<4xf32>
}
