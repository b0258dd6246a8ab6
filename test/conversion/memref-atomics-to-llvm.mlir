// RUN: pyopt %s | pyopt --convert-to-llvm | filecheck %s

// CHECK-LABEL: @update
// CHECK: "llvm.intr.prefetch"(%{{.*}}) <{cache = 1 : i32, hint = 3 : i32, rw = 0 : i32}>
// CHECK: llvm.atomicrmw fmaximum %{{.*}} acq_rel
// CHECK: ^bb1(%[[BITS:.*]]: i32):
// CHECK: llvm.fmul
// CHECK: llvm.cmpxchg %{{.*}}, %[[BITS]], %{{.*}} acq_rel monotonic : !llvm.ptr, i32
// CHECK: llvm.fsub
// CHECK: llvm.cmpxchg
func.func @update(%buffer: memref<4xf32>, %i: index, %x: f32) -> f32 {
  memref.prefetch %buffer[%i], read, locality<3>, data : memref<4xf32>
  %0 = memref.atomic_rmw maximumf %x, %buffer[%i] : (f32, memref<4xf32>) -> f32
  %1 = memref.atomic_rmw mulf %0, %buffer[%i] : (f32, memref<4xf32>) -> f32
  %2 = memref.generic_atomic_rmw %buffer[%i] : memref<4xf32> {
  ^bb0(%current: f32):
    %difference = arith.subf %current, %1 : f32
    memref.atomic_yield %difference : f32
  }
  return %2 : f32
}

// LLVM holds this float type as an integer, so it can only exchange it.
// CHECK-LABEL: func @emulated_float
// CHECK:         llvm.atomicrmw xchg
// CHECK:         memref.atomic_rmw addf
func.func @emulated_float(%value: f8E4M3FN, %buffer: memref<f8E4M3FN>) -> f8E4M3FN {
  %old = memref.atomic_rmw assign %value, %buffer[] : (f8E4M3FN, memref<f8E4M3FN>) -> f8E4M3FN
  %result = memref.atomic_rmw addf %old, %buffer[] : (f8E4M3FN, memref<f8E4M3FN>) -> f8E4M3FN
  return %result : f8E4M3FN
}
