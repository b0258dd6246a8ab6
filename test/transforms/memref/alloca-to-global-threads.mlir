// RUN: not pyopt %s --transform-interpreter 2>&1 | filecheck %s

// CHECK: failed: concurrent executions of 'gpu.launch' would share one global
func.func @copy(%buffer: memref<4xindex>) {
  %c1 = arith.constant 1 : index
  %c4 = arith.constant 4 : index
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %c1, %gy = %c1, %gz = %c1)
             threads(%tx, %ty, %tz) in (%sx = %c4, %sy = %c1, %sz = %c1) {
    %slot = memref.alloca() : memref<index>
    memref.store %tx, %slot[] : memref<index>
    %value = memref.load %slot[] : memref<index>
    memref.store %value, %buffer[%tx] : memref<4xindex>
    gpu.terminator
  }
  return
}

module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op) {
    %alloca = transform.structured.match ops{["memref.alloca"]} in %root
      : (!transform.any_op) -> !transform.op<"memref.alloca">
    %get, %global = transform.memref.alloca_to_global %alloca
      : (!transform.op<"memref.alloca">) -> (!transform.any_op, !transform.any_op)
    transform.yield
  }
}
