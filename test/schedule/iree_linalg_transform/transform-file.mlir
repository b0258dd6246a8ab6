// RUN: pyopt %s --linalg-interp-transforms=linalg-transform-file-name=%S/Inputs/bufferize.mlir | filecheck %s
// RUN: pyopt %s -linalg-interp-transforms -linalg-transform-file-name=%S/Inputs/bufferize.mlir | filecheck %s

#plain = affine_map<(i) -> (i)>

// CHECK-LABEL: func @add(
// CHECK-SAME:      %arg0: memref<4xf32, strided<[?], offset: ?>>, %arg1: memref<4xf32>) {
// CHECK-NEXT:    linalg.add {{.*}} outs(%arg1 : memref<4xf32>)
// CHECK-NEXT:    return{{$}}
func.func @add(%a: tensor<4xf32>, %b: tensor<4xf32> {linalg.buffer_layout = #plain, linalg.inplaceable = true})
    -> tensor<4xf32> {
  %r = linalg.add ins(%a, %b : tensor<4xf32>, tensor<4xf32>) outs(%b : tensor<4xf32>) -> tensor<4xf32>
  return %r : tensor<4xf32>
}

// CHECK-LABEL: func @on_a_copy(
// CHECK:         %[[COPY:.*]] = memref.alloc() {alignment = 128 : i64} : memref<4xf32>
// CHECK:         linalg.copy ins(%arg1 {{.*}} outs(%[[COPY]]
// CHECK:         scf.for %{{[^ ]*}} = %c0 to %arg2 step %c1 {
// CHECK-NEXT:      call @add(%arg0, %[[COPY]]) {{.*}} -> ()
// CHECK:         %[[X:.*]] = memref.load %[[COPY]]
// CHECK-NEXT:    memref.dealloc %[[COPY]]
// CHECK-NEXT:    return %[[X]] : f32
func.func @on_a_copy(%a: tensor<4xf32>, %b: tensor<4xf32> {linalg.inplaceable = false}, %n: index) -> f32 {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %sum = scf.for %i = %c0 to %n step %c1 iter_args(%t = %b) -> tensor<4xf32> {
    %next = func.call @add(%a, %t) : (tensor<4xf32>, tensor<4xf32>) -> tensor<4xf32>
    scf.yield %next : tensor<4xf32>
  }
  %x = tensor.extract %sum[%c1] : tensor<4xf32>
  return %x : f32
}
