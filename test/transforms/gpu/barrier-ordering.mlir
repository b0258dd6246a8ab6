// Other threads access workgroup memory between barriers, so no access may move or be forwarded across one.
// RUN: pyopt %s --cse | filecheck %s
// RUN: pyopt %s --canonicalize | filecheck %s
// RUN: pyopt %s --loop-invariant-code-motion | filecheck %s
// RUN: pyopt %s --affine-scalrep | filecheck %s
// RUN: pyopt %s --mem2reg | filecheck %s
// RUN: pyopt %s --transform-interpreter | filecheck %s

!shared = memref<1xi32, #gpu.address_space<workgroup>>

// CHECK-LABEL: func.func @memref_attribution
// CHECK: memref.store
// CHECK-NEXT: gpu.barrier
// CHECK-NEXT: %[[FIRST:.*]] = memref.load
// CHECK-NEXT: gpu.barrier
// CHECK-NEXT: %[[SECOND:.*]] = memref.load
// CHECK-NEXT: arith.subi %[[FIRST]], %[[SECOND]]
// CHECK: memref.store
// CHECK-NEXT: gpu.barrier
// CHECK-NEXT: memref.store
// CHECK-NEXT: affine.for
// CHECK-NEXT: gpu.barrier
// CHECK-NEXT: memref.load
func.func @memref_attribution(%output: memref<2x4xi32>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %c1, %gy = %c1, %gz = %c1)
      threads(%tx, %ty, %tz) in (%sx = %c2, %sy = %c1, %sz = %c1) workgroup(%shared : !shared) {
    %id = arith.index_cast %tx : index to i32
    memref.store %id, %shared[%c0] : !shared
    gpu.barrier
    %first = memref.load %shared[%c0] : !shared
    gpu.barrier
    %second = memref.load %shared[%c0] : !shared
    %difference = arith.subi %first, %second : i32
    memref.store %difference, %shared[%c0] : !shared
    gpu.barrier
    memref.store %id, %shared[%c0] : !shared
    affine.for %i = 0 to 4 {
      gpu.barrier
      %element = memref.load %shared[%c0] : !shared
      memref.store %element, %output[%tx, %i] : memref<2x4xi32>
    }
    gpu.terminator
  }
  return
}

// CHECK-LABEL: func.func @affine_attribution
// CHECK: affine.store
// CHECK-NEXT: gpu.barrier
// CHECK-NEXT: %[[FIRST:.*]] = affine.load
// CHECK-NEXT: gpu.barrier
// CHECK-NEXT: %[[SECOND:.*]] = affine.load
// CHECK-NEXT: arith.subi %[[FIRST]], %[[SECOND]]
// CHECK: affine.store
// CHECK-NEXT: gpu.barrier
// CHECK-NEXT: affine.store
// CHECK-NEXT: affine.for
// CHECK-NEXT: gpu.barrier
// CHECK-NEXT: affine.load
func.func @affine_attribution(%output: memref<2x4xi32>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %c1, %gy = %c1, %gz = %c1)
      threads(%tx, %ty, %tz) in (%sx = %c2, %sy = %c1, %sz = %c1) workgroup(%shared : !shared) {
    %id = arith.index_cast %tx : index to i32
    affine.store %id, %shared[%c0] : !shared
    gpu.barrier
    %first = affine.load %shared[%c0] : !shared
    gpu.barrier
    %second = affine.load %shared[%c0] : !shared
    %difference = arith.subi %first, %second : i32
    affine.store %difference, %shared[%c0] : !shared
    gpu.barrier
    affine.store %id, %shared[%c0] : !shared
    affine.for %i = 0 to 4 {
      gpu.barrier
      %element = affine.load %shared[%c0] : !shared
      memref.store %element, %output[%tx, %i] : memref<2x4xi32>
    }
    gpu.terminator
  }
  return
}

// CHECK-LABEL: func.func @memref_alloc
// CHECK: memref.store
// CHECK-NEXT: gpu.barrier
// CHECK-NEXT: %[[FIRST:.*]] = memref.load
// CHECK-NEXT: gpu.barrier
// CHECK-NEXT: %[[SECOND:.*]] = memref.load
// CHECK-NEXT: arith.subi %[[FIRST]], %[[SECOND]]
// CHECK: memref.store
// CHECK-NEXT: gpu.barrier
// CHECK-NEXT: memref.store
// CHECK-NEXT: affine.for
// CHECK-NEXT: gpu.barrier
// CHECK-NEXT: memref.load
func.func @memref_alloc(%output: memref<2x4xi32>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %c1, %gy = %c1, %gz = %c1)
      threads(%tx, %ty, %tz) in (%sx = %c2, %sy = %c1, %sz = %c1) {
    %shared = memref.alloc() : !shared
    %id = arith.index_cast %tx : index to i32
    memref.store %id, %shared[%c0] : !shared
    gpu.barrier
    %first = memref.load %shared[%c0] : !shared
    gpu.barrier
    %second = memref.load %shared[%c0] : !shared
    %difference = arith.subi %first, %second : i32
    memref.store %difference, %shared[%c0] : !shared
    gpu.barrier
    memref.store %id, %shared[%c0] : !shared
    affine.for %i = 0 to 4 {
      gpu.barrier
      %element = memref.load %shared[%c0] : !shared
      memref.store %element, %output[%tx, %i] : memref<2x4xi32>
    }
    gpu.terminator
  }
  return
}

// CHECK-LABEL: func.func @memref_alloca
// CHECK: memref.store
// CHECK-NEXT: gpu.barrier
// CHECK-NEXT: %[[FIRST:.*]] = memref.load
// CHECK-NEXT: gpu.barrier
// CHECK-NEXT: %[[SECOND:.*]] = memref.load
// CHECK-NEXT: arith.subi %[[FIRST]], %[[SECOND]]
// CHECK: memref.store
// CHECK-NEXT: gpu.barrier
// CHECK-NEXT: memref.store
// CHECK-NEXT: affine.for
// CHECK-NEXT: gpu.barrier
// CHECK-NEXT: memref.load
func.func @memref_alloca(%output: memref<2x4xi32>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %c1, %gy = %c1, %gz = %c1)
      threads(%tx, %ty, %tz) in (%sx = %c2, %sy = %c1, %sz = %c1) {
    %shared = memref.alloca() : !shared
    %id = arith.index_cast %tx : index to i32
    memref.store %id, %shared[%c0] : !shared
    gpu.barrier
    %first = memref.load %shared[%c0] : !shared
    gpu.barrier
    %second = memref.load %shared[%c0] : !shared
    %difference = arith.subi %first, %second : i32
    memref.store %difference, %shared[%c0] : !shared
    gpu.barrier
    memref.store %id, %shared[%c0] : !shared
    affine.for %i = 0 to 4 {
      gpu.barrier
      %element = memref.load %shared[%c0] : !shared
      memref.store %element, %output[%tx, %i] : memref<2x4xi32>
    }
    gpu.terminator
  }
  return
}

// CHECK-LABEL: func.func @affine_alloca
// CHECK: affine.store
// CHECK-NEXT: gpu.barrier
// CHECK-NEXT: %[[FIRST:.*]] = affine.load
// CHECK-NEXT: gpu.barrier
// CHECK-NEXT: %[[SECOND:.*]] = affine.load
// CHECK-NEXT: arith.subi %[[FIRST]], %[[SECOND]]
// CHECK: affine.store
// CHECK-NEXT: gpu.barrier
// CHECK-NEXT: affine.store
// CHECK-NEXT: affine.for
// CHECK-NEXT: gpu.barrier
// CHECK-NEXT: affine.load
func.func @affine_alloca(%output: memref<2x4xi32>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %c1, %gy = %c1, %gz = %c1)
      threads(%tx, %ty, %tz) in (%sx = %c2, %sy = %c1, %sz = %c1) {
    %shared = memref.alloca() : !shared
    %id = arith.index_cast %tx : index to i32
    affine.store %id, %shared[%c0] : !shared
    gpu.barrier
    %first = affine.load %shared[%c0] : !shared
    gpu.barrier
    %second = affine.load %shared[%c0] : !shared
    %difference = arith.subi %first, %second : i32
    affine.store %difference, %shared[%c0] : !shared
    gpu.barrier
    affine.store %id, %shared[%c0] : !shared
    affine.for %i = 0 to 4 {
      gpu.barrier
      %element = affine.load %shared[%c0] : !shared
      memref.store %element, %output[%tx, %i] : memref<2x4xi32>
    }
    gpu.terminator
  }
  return
}

// CHECK-LABEL: func.func @single_block_slot
// CHECK: memref.store
// CHECK-NEXT: gpu.barrier
// CHECK-NEXT: %[[LOADED:.*]] = memref.load
// CHECK-NEXT: return %[[LOADED]]
func.func @single_block_slot(%value: i32) -> i32 {
  %c0 = arith.constant 0 : index
  %shared = memref.alloca() : !shared
  memref.store %value, %shared[%c0] : !shared
  gpu.barrier
  %loaded = memref.load %shared[%c0] : !shared
  return %loaded : i32
}

// CHECK-LABEL: func.func @vector_transfers
// CHECK: vector.transfer_write
// CHECK-NEXT: gpu.barrier
// CHECK-NEXT: %[[LOADED:.*]] = vector.transfer_read
// CHECK-NEXT: return %[[LOADED]]
func.func @vector_transfers(%value: vector<1xi32>, %padding: i32) -> vector<1xi32> {
  %c0 = arith.constant 0 : index
  %shared = memref.alloc() : !shared
  vector.transfer_write %value, %shared[%c0] {in_bounds = [true]} : vector<1xi32>, !shared
  gpu.barrier
  %loaded = vector.transfer_read %shared[%c0], %padding {in_bounds = [true]} : !shared, vector<1xi32>
  return %loaded : vector<1xi32>
}

module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op) {
    %functions = transform.structured.match ops{["func.func"]} in %root : (!transform.any_op) -> !transform.any_op
    transform.memref.erase_dead_alloc_and_stores %functions : (!transform.any_op) -> ()
    transform.yield
  }
}
