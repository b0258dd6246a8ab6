// RUN: pyopt %s --gpu-launch-sink-index-computations --gpu-kernel-outlining --canonicalize --verify-semantics | filecheck %s

// The constant is sunk into the kernel, and the mutable global becomes its argument.
// CHECK: module attributes {gpu.container_module}
// CHECK: %[[STATE:.*]] = memref.get_global @state
// CHECK: gpu.launch_func @fill::@store {{.*}} args(%[[STATE]] : memref<2xi32>)
// CHECK: gpu.module @fill
// CHECK-NEXT: gpu.func @store(%{{.*}}: memref<2xi32>) kernel attributes {known_block_size = array<i32: 2, 1, 1>
// CHECK: arith.constant 7
// CHECK-NOT: memref.global
memref.global "private" @state : memref<2xi32> = dense<0>

func.func @main() -> i32 {
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %seven = arith.constant 7 : i32
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %c1, %gy = %c1, %gz = %c1)
      threads(%tx, %ty, %tz) in (%sx = %c2, %sy = %c1, %sz = %c1) module(@fill) function(@store) {
    %buffer = memref.get_global @state : memref<2xi32>
    memref.store %seven, %buffer[%tx] : memref<2xi32>
    gpu.terminator
  }
  %state = memref.get_global @state : memref<2xi32>
  %value = memref.load %state[%c1] : memref<2xi32>
  return %value : i32
}
