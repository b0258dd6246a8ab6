// RUN: pyopt %s --transform-interpreter --canonicalize --cse --verify-semantics | filecheck %s

// CHECK: gpu.launch {{.*}} workgroup(%{{.*}} : memref<3xi32, #gpu.address_space<workgroup>>)
// CHECK: gpu.block_id x
// CHECK-NOT: memref.alloc
// CHECK: %[[THREAD:.*]] = gpu.thread_id x
// CHECK: %[[IN_RANGE:.*]] = arith.cmpi ult, %[[THREAD]], %c3
// CHECK: scf.if %[[IN_RANGE]]
// CHECK: gpu.barrier
// CHECK: %[[IS_FIRST:.*]] = arith.cmpi ult, %[[THREAD]], %c1
// CHECK: scf.if %[[IS_FIRST]]
// CHECK: memref.copy
func.func @reverse_rows(%matrix: memref<2x3xi32>) {
  scf.forall (%row) in (2) {
    %reversed = memref.alloc() : memref<3xi32>
    scf.forall (%column) in (3) {
      %source = affine.apply affine_map<(i) -> (2 - i)>(%column)
      %value = memref.load %matrix[%row, %source] : memref<2x3xi32>
      memref.store %value, %reversed[%column] : memref<3xi32>
    } {mapping = [#gpu.thread<x>]}
    %target = memref.subview %matrix[%row, 0] [1, 3] [1, 1] : memref<2x3xi32> to memref<3xi32, strided<[1], offset: ?>>
    memref.copy %reversed, %target : memref<3xi32> to memref<3xi32, strided<[1], offset: ?>>
  } {mapping = [#gpu.block<x>]}
  return
}

module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op {transform.readonly}) {
    %function = transform.structured.match ops{["func.func"]} in %root : (!transform.any_op) -> !transform.any_op
    %launch = transform.gpu.map_forall_to_blocks %function generate_gpu_launch : (!transform.any_op) -> !transform.any_op
    transform.gpu.map_nested_forall_to_threads %launch block_dims = [4, 1, 1] : (!transform.any_op) -> !transform.any_op
    transform.yield
  }
}
