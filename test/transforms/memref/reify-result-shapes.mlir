// RUN: pyopt %s --reify-result-shapes | filecheck %s

// CHECK-LABEL: @pad
// CHECK: } : tensor<6xf32> to tensor<8xf32>
// CHECK: tensor.cast %{{.*}} : tensor<8xf32> to tensor<?xf32>
func.func @pad(%source: tensor<6xf32>, %x: f32) -> tensor<?xf32> {
  %c2 = arith.constant 2 : index
  %padded = tensor.pad %source low[0] high[%c2] {
  ^bb0(%i: index):
    tensor.yield %x : f32
  } : tensor<6xf32> to tensor<?xf32>
  return %padded : tensor<?xf32>
}
