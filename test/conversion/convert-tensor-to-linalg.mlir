// RUN: pyopt %s --convert-tensor-to-linalg --verify-semantics | filecheck %s

// CHECK-LABEL: func @uniform
// CHECK: %[[FILL:.*]] = linalg.fill ins(%arg1 : f32) outs(%{{.*}} : tensor<?xf32>)
// CHECK: tensor.insert_slice %arg0 into %[[FILL]][1] [%{{.*}}] [1]
func.func @uniform(%source: tensor<?xf32>, %value: f32) -> tensor<?xf32> {
  %padded = tensor.pad %source low[1] high[2] {
  ^bb0(%i: index):
    tensor.yield %value : f32
  } : tensor<?xf32> to tensor<?xf32>
  return %padded : tensor<?xf32>
}

// CHECK-LABEL: func @index_dependent
// CHECK: %[[PADDING:.*]] = tensor.generate
// CHECK: tensor.insert_slice %arg0 into %[[PADDING]][2] [3] [1]
func.func @index_dependent(%source: tensor<3xindex>) -> tensor<6xindex> {
  %padded = tensor.pad %source low[2] high[1] {
  ^bb0(%i: index):
    tensor.yield %i : index
  } : tensor<3xindex> to tensor<6xindex>
  return %padded : tensor<6xindex>
}
