// RUN: pyopt %s --transform-interpreter | filecheck %s

// CHECK-LABEL: @stage
// CHECK: %[[BUFFERS:.*]] = memref.alloc() : memref<3x4xf32>
// CHECK: scf.for
// CHECK: memref.subview %[[BUFFERS]][%{{.*}}, 0] [1, 4] [1, 1]
// CHECK: memref.alloca() : memref<8xf32>
// CHECK: memref.dealloc %[[BUFFERS]]
func.func @stage(%source: memref<4xf32>, %target: memref<9xf32>) {
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %c9 = arith.constant 9 : index
  %tile = memref.alloc() : memref<4xf32>
  scf.for %i = %c2 to %c9 step %c2 {
    memref.copy %source, %tile : memref<4xf32> to memref<4xf32>
    %x = memref.load %tile[%c1] : memref<4xf32>
    %scratch = memref.alloca(%i) : memref<?xf32>
    memref.store %x, %scratch[%c1] : memref<?xf32>
    %y = memref.load %scratch[%c1] : memref<?xf32>
    memref.store %y, %target[%i] : memref<9xf32>
  }
  memref.dealloc %tile : memref<4xf32>
  return
}

module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op) {
    %alloc = transform.structured.match ops{["memref.alloc"]} in %root : (!transform.any_op) -> !transform.op<"memref.alloc">
    %buffers = transform.memref.multibuffer %alloc {factor = 3} : (!transform.op<"memref.alloc">) -> !transform.any_op
    %alloca = transform.structured.match ops{["memref.alloca"]} in %root : (!transform.any_op) -> !transform.any_op
    %view = transform.memref.make_loop_independent %alloca {num_loops = 1} : (!transform.any_op) -> !transform.any_op
    transform.yield
  }
}
