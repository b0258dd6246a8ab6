// RUN: pyopt %s --mlir-print-local-scope | filecheck %s
// RUN: pyopt %s --mlir-print-op-generic | pyopt --mlir-print-local-scope | filecheck %s

// CHECK-LABEL: @sequential
func.func @sequential(%n: index, %k: i32, %x: f32, %go: i1) {
  // CHECK: scf.for unsigned %arg4 = %arg1 to %arg1 step %arg1 iter_args(%arg5 = %arg2) -> (f32) : i32 {
  // CHECK: } {tag}
  %0 = scf.for unsigned %i = %k to %k step %k iter_args(%a = %x) -> f32 : i32 { scf.yield %a : f32 } {tag}
  // CHECK: scf.while (%arg4 = %arg2) : (f32) -> f32 {
  // CHECK-NEXT: scf.condition(%arg3) %arg4 : f32
  // CHECK-NEXT: } do {
  // CHECK-NEXT: ^bb0(%arg4: f32):
  %1 = scf.while (%a = %x) : (f32) -> f32 {
    scf.condition(%go) %a : f32
  } do {
  ^bb0(%b: f32):
    scf.yield %b : f32
  }
  // CHECK: scf.index_switch %arg0 -> f32
  // CHECK-NEXT: case -2 {
  // CHECK: default {
  %2 = scf.index_switch %n -> f32 case -2 { scf.yield %x : f32 } default { scf.yield %0 : f32 }
  // CHECK: scf.execute_region -> f32 no_inline {
  %3 = scf.execute_region -> f32 no_inline { scf.yield %x : f32 }
  // CHECK: scf.if %arg3 {
  // CHECK-NEXT: }
  // CHECK-NEXT: return
  scf.if %go {}
  return
}

// CHECK-LABEL: @concurrent
func.func @concurrent(%n: index, %x: f32, %t: tensor<?xf32>) {
  // CHECK: scf.forall (%arg3, %arg4) = (0, 1) to (4, %arg0) step (1, 2) shared_outs(%arg5 = %arg2) -> (tensor<?xf32>) {
  %0 = scf.forall (%i, %j) = (0, 1) to (4, %n) step (1, 2) shared_outs(%o = %t) -> tensor<?xf32> {
    scf.forall.in_parallel {}
  }
  // CHECK: scf.forall (%arg3) in (4) {
  // CHECK-NEXT: } {mapping = [#gpu.thread<x>]}
  scf.forall (%i) = (0) to (4) step (1) {} {mapping = [#gpu.thread<x>]}
  // CHECK: scf.parallel (%arg3) = (%arg0) to (%arg0) step (%arg0) init (%arg1) -> f32 {
  // CHECK-NEXT: scf.reduce(%arg1 : f32) {
  %1 = scf.parallel (%i) = (%n) to (%n) step (%n) init (%x) -> f32 {
    scf.reduce(%x : f32) {
    ^bb0(%a: f32, %b: f32):
      scf.reduce.return %a : f32
    }
  }
  return
}

// CHECK-LABEL: @affine
func.func @affine(%n: index, %m: memref<?x?xf32>) {
  // CHECK: affine.for %arg2 = max affine_map<()[s0] -> (1, s0 - 4)>()[%arg0] to %arg0 step 2 {
  affine.for %i = max affine_map<()[s] -> (1, s - 4)>()[%n] to %n step 2 {
    // CHECK: affine.load %arg1[%arg2 + symbol(%arg0), %arg2 floordiv 2]
    %v = affine.load %m[symbol(%n) + %i, %i floordiv 2] : memref<?x?xf32>
    // CHECK: affine.if affine_set<(d0) : (d0 - 3 >= 0)>(%arg2) {
    affine.if affine_set<(i) : (i >= 3)>(%i) {
      // CHECK: affine.store %{{.}}, %arg1[0, %arg2]
      affine.store %v, %m[0, %i] : memref<?x?xf32>
    }
  }
  // CHECK: affine.parallel (%arg2, %arg3) = (0, 0) to (min(symbol(%arg0), 8), 6) step (2, 1) reduce ("mulf") -> (f32) {
  %0 = affine.parallel (%i, %j) = (0, 0) to (min(symbol(%n), 8), 6) step (2, 1) reduce ("mulf") -> f32 {
    %v = affine.load %m[%i, %j] : memref<?x?xf32>
    affine.yield %v : f32
  }
  // CHECK: %[[D:.*]]:3 = affine.delinearize_index %arg0 into (%arg0, 4) : index, index, index
  %1:3 = affine.delinearize_index %n into (%n, 4) : index, index, index
  // CHECK: affine.linearize_index disjoint [%[[D]]#1, %[[D]]#2] by (4) : index
  %2 = affine.linearize_index disjoint [%1#1, %1#2] by (4) : index
  return
}
