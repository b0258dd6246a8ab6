// RUN: pyopt %s --transform-interpreter | filecheck %s

// CHECK: memref.global "private" @alloca : memref<4xf32> = uninitialized
// CHECK-LABEL: @buffers
// CHECK-NOT: memref<9xf32>
// CHECK: %[[GLOBAL:.*]] = memref.get_global @alloca
// CHECK: memref.reinterpret_cast %{{.*}} to offset: [2], sizes: [1], strides: [1]
// CHECK-NOT: memref.dealloc
func.func @buffers(%x: f32) -> f32 {
  %c1 = arith.constant 1 : index
  %unread = memref.alloc() : memref<9xf32>
  memref.store %x, %unread[%c1] : memref<9xf32>
  memref.dealloc %unread : memref<9xf32>
  %small = memref.alloc() : memref<4xf32>
  %tail = memref.subview %small[1] [3] [1] : memref<4xf32> to memref<3xf32, strided<[1], offset: 1>>
  memref.store %x, %tail[%c1] : memref<3xf32, strided<[1], offset: 1>>
  %y = memref.load %tail[%c1] : memref<3xf32, strided<[1], offset: 1>>
  memref.dealloc %small : memref<4xf32>
  return %y : f32
}

module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op) {
    %function = transform.structured.match ops{["func.func"]} in %root : (!transform.any_op) -> !transform.any_op
    transform.memref.erase_dead_alloc_and_stores %function : (!transform.any_op) -> ()
    transform.apply_patterns to %function {
      transform.apply_patterns.memref.alloc_to_alloca size_limit(32)
      transform.apply_patterns.memref.fold_memref_alias_ops
      transform.apply_patterns.memref.expand_ops
      transform.apply_patterns.memref.resolve_ranked_shaped_type_result_dims
    } : !transform.any_op
    transform.apply_patterns to %function {
      transform.apply_patterns.memref.extract_address_computations
    } : !transform.any_op
    transform.apply_patterns to %function {
      transform.apply_patterns.memref.expand_strided_metadata
    } : !transform.any_op
    %alloca = transform.structured.match ops{["memref.alloca"]} in %root : (!transform.any_op) -> !transform.op<"memref.alloca">
    %uses, %globals = transform.memref.alloca_to_global %alloca : (!transform.op<"memref.alloca">) -> (!transform.any_op, !transform.any_op)
    transform.yield
  }
}
