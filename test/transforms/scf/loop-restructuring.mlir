// RUN: pyopt %s --transform-interpreter --canonicalize | filecheck %s

// CHECK-LABEL: @coalesce
// CHECK:      scf.for %[[K:.*]] = %c0 to %c16 step %c1
// CHECK-NEXT:   %[[I:.*]]:2 = affine.delinearize_index %[[K]] into (4, 4)
// CHECK-NEXT:   memref.store %arg1, %arg0[%[[I]]#0, %[[I]]#1]
// CHECK:      affine.for
// CHECK-NOT:    affine.for
// CHECK:      return
func.func @coalesce(%buffer: memref<4x4xf32>, %x: f32) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c4 = arith.constant 4 : index
  scf.for %i = %c0 to %c4 step %c1 {
    scf.for %j = %c0 to %c4 step %c1 {
      memref.store %x, %buffer[%i, %j] : memref<4x4xf32>
    }
  } {coalesce}
  affine.for %i = 0 to 4 {
    affine.for %j = 0 to 4 {
      affine.store %x, %buffer[%i, %j] : memref<4x4xf32>
    }
  } {coalesce}
  return
}

// CHECK-LABEL: @jam
// CHECK:      scf.for %[[I:.*]] = %c0 to %c4 step %c2
// CHECK-NEXT:   scf.for %[[J:.*]] = %c0 to %c4 step %c1
// CHECK-NEXT:     memref.store %arg1, %arg0[%[[I]], %[[J]]]
// CHECK-NEXT:     %[[NEXT:.*]] = arith.addi %[[I]], %c1
// CHECK-NEXT:     memref.store %arg1, %arg0[%[[NEXT]], %[[J]]]
// CHECK:      affine.for %{{.*}} = 0 to 4 step 2
// CHECK-NEXT:   affine.for
// CHECK-COUNT-2:  affine.store
func.func @jam(%buffer: memref<4x4xf32>, %x: f32) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c4 = arith.constant 4 : index
  scf.for %i = %c0 to %c4 step %c1 {
    scf.for %j = %c0 to %c4 step %c1 {
      memref.store %x, %buffer[%i, %j] : memref<4x4xf32>
    }
  } {jam}
  affine.for %i = 0 to 4 {
    affine.for %j = 0 to 4 {
      affine.store %x, %buffer[%i, %j] : memref<4x4xf32>
    }
  } {jam}
  return
}

// CHECK-LABEL: @pipeline
// CHECK:      %[[FIRST:.*]] = memref.load %arg0[%c0, %c0]
// CHECK-NEXT: %[[LAST:.*]] = scf.for %[[I:.*]] = %c0 to %c7 step %c1 iter_args(%[[X:.*]] = %[[FIRST]])
// CHECK-NEXT:   %[[NEXT:.*]] = arith.addi %[[I]], %c1
// CHECK-NEXT:   memref.load %arg0[%[[NEXT]], %c0]
// CHECK-NEXT:   memref.store %[[X]], %arg0[%[[I]], %c1]
// CHECK:      memref.store %[[LAST]], %arg0[%c7, %c1]
func.func @pipeline(%buffer: memref<8x2xf32>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c8 = arith.constant 8 : index
  scf.for %i = %c0 to %c8 step %c1 {
    %x = memref.load %buffer[%i, %c0] : memref<8x2xf32>
    memref.store %x, %buffer[%i, %c1] : memref<8x2xf32>
  } {pipeline}
  return
}

// CHECK-LABEL: @fuse
// CHECK-NEXT: scf.forall (%[[I:.*]]) in (8)
// CHECK-NEXT:   memref.store %arg1, %arg0[%[[I]]]
// CHECK-NEXT:   memref.store %arg2, %arg0[%[[I]]]
func.func @fuse(%buffer: memref<8xf32>, %x: f32, %y: f32) {
  scf.forall (%i) in (8) {
    memref.store %x, %buffer[%i] : memref<8xf32>
  }
  scf.forall (%i) in (8) {
    memref.store %y, %buffer[%i] : memref<8xf32>
  }
  return
}

// CHECK-LABEL: @serialize
// CHECK-NEXT: scf.for %[[I:.*]] = %arg1 to %arg2 step %arg3
// CHECK-NEXT:   memref.store %[[I]], %arg0[%[[I]]]
func.func @serialize(%buffer: memref<?xindex>, %lower: index, %upper: index, %step: index, %is_enabled: i1) {
  scf.parallel (%i) = (%lower) to (%upper) step (%step) {
    scf.if %is_enabled {
      memref.store %i, %buffer[%i] : memref<?xindex>
    }
  }
  return
}

!op = !transform.any_op
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {
    %nests = transform.structured.match attributes {coalesce} in %root : (!op) -> !op
    transform.loop.coalesce %nests : (!op) -> !op
    %outer = transform.structured.match attributes {jam} in %root : (!op) -> !op
    transform.loop.unroll_and_jam %outer {factor = 2} : !op
    %loop = transform.structured.match attributes {pipeline} in %root : (!op) -> !transform.op<"scf.for">
    transform.loop.pipeline %loop : (!transform.op<"scf.for">) -> !op
    %siblings = transform.structured.match ops{["scf.forall"]} in %root : (!op) -> !op
    %first, %second = transform.split_handle %siblings : (!op) -> (!op, !op)
    transform.loop.fuse_sibling %second into %first : (!op, !op) -> !op
    %if = transform.structured.match ops{["scf.if"]} in %root : (!op) -> !op
    transform.scf.take_assumed_branch %if : (!op) -> ()
    %parallel = transform.structured.match ops{["scf.parallel"]} in %root : (!op) -> !op
    transform.loop.parallel_for_to_nested_fors %parallel : (!op) -> !op
    transform.yield
  }
}
