// RUN: pyopt %s --eliminate-empty-tensors | filecheck %s
// RUN: pyopt %s --transform-interpreter | filecheck %s --check-prefixes=CHECK,SCHEDULE

// CHECK-LABEL: func @insert
// CHECK: %[[OFFSET:.*]] = arith.addi
// CHECK: %[[SLICE:.*]] = tensor.extract_slice %arg0[%[[OFFSET]]] [4] [1]
// CHECK: linalg.fill {{.*}} outs(%[[SLICE]] :
func.func @insert(%dest: tensor<16xf32>, %i: index, %x: f32) -> tensor<16xf32> {
  %empty = tensor.empty() : tensor<4xf32>
  %filled = linalg.fill ins(%x : f32) outs(%empty : tensor<4xf32>) -> tensor<4xf32>
  %offset = arith.addi %i, %i : index
  %result = tensor.insert_slice %filled into %dest[%offset] [4] [1] : tensor<4xf32> into tensor<16xf32>
  return %result : tensor<16xf32>
}

// The load must see the old contents of the destination.
// CHECK-LABEL: func @destination_is_read
// CHECK-NOT: bufferization.to_tensor
// SCHEDULE: bufferization.alloc_tensor
// CHECK: return
func.func @destination_is_read(%dest: memref<f32>, %x: f32) -> f32 {
  %empty = tensor.empty() : tensor<f32>
  %filled = linalg.fill ins(%x : f32) outs(%empty : tensor<f32>) -> tensor<f32>
  %old = memref.load %dest[] : memref<f32>
  bufferization.materialize_in_destination %filled in restrict writable %dest : (tensor<f32>, memref<f32>) -> ()
  return %old : f32
}

// SCHEDULE-LABEL: func @unread_init
// SCHEDULE: %[[FILLED:.*]] = linalg.fill {{.*}} outs(%arg0 :
// SCHEDULE: linalg.generic {{[^(]*}} outs(%[[FILLED]] :
#identity = affine_map<(i) -> (i)>
func.func @unread_init(%dest: tensor<4xf32>, %x: f32) -> tensor<4xf32> {
  %empty = tensor.empty() : tensor<4xf32>
  %filled = linalg.fill ins(%x : f32) outs(%empty : tensor<4xf32>) -> tensor<4xf32>
  %result = linalg.generic {indexing_maps = [#identity, #identity], iterator_types = ["parallel"]}
      ins(%filled : tensor<4xf32>) outs(%dest : tensor<4xf32>) {
  ^bb0(%in: f32, %out: f32):
    %negated = arith.negf %in : f32
    linalg.yield %negated : f32
  } -> tensor<4xf32>
  return %result : tensor<4xf32>
}

// SCHEDULE-LABEL: func @loop
// SCHEDULE-NEXT: memref.alloca
func.func @loop(%output: memref<4xf32>) {
  affine.for %i = 0 to 8 {
    %temporary = memref.alloca() : memref<4xf32>
    memref.copy %output, %temporary : memref<4xf32> to memref<4xf32>
  }
  return
}

module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op {transform.readonly}) {
    %functions = transform.structured.match ops{["func.func"]} in %root : (!transform.any_op) -> !transform.any_op
    transform.bufferization.eliminate_empty_tensors %functions : !transform.any_op
    transform.structured.eliminate_empty_tensors %functions : !transform.any_op
    transform.bufferization.buffer_loop_hoisting %functions : !transform.any_op
    %empty = transform.structured.match ops{["tensor.empty"]} in %root
        : (!transform.any_op) -> !transform.op<"tensor.empty">
    transform.bufferization.empty_tensor_to_alloc_tensor %empty
        : (!transform.op<"tensor.empty">) -> !transform.op<"bufferization.alloc_tensor">
    transform.yield
  }
}
