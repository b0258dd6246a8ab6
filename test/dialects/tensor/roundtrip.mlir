// RUN: pyopt %s | filecheck %s
// RUN: pyopt %s --mlir-print-op-generic | pyopt | filecheck %s

// CHECK-LABEL: @slices
func.func @slices(%t: tensor<8x?x4xf32>, %i: index) -> tensor<8x?x4xf32> {
  // CHECK: %extracted_slice = tensor.extract_slice %arg0[1, %arg1, 0] [1, %arg1, 2] [1, 1, 2] : tensor<8x?x4xf32> to tensor<?x2xf32>
  %a = tensor.extract_slice %t[1, %i, 0] [1, %i, 2] [1, 1, 2] : tensor<8x?x4xf32> to tensor<?x2xf32>
  // CHECK: tensor.insert_slice %extracted_slice into %arg0[0, 0, 0] [1, %arg1, 2] [1, 1, 1] : tensor<?x2xf32> into tensor<8x?x4xf32>
  %b = tensor.insert_slice %a into %t[0, 0, 0] [1, %i, 2] [1, 1, 1] : tensor<?x2xf32> into tensor<8x?x4xf32>
  return %b : tensor<8x?x4xf32>
}

// CHECK-LABEL: @creation
func.func @creation(%x: f32, %n: index) {
  // CHECK: tensor.empty(%arg1) : tensor<?x3xf32>
  %e = tensor.empty(%n) : tensor<?x3xf32>
  // CHECK: %splat = tensor.splat %arg0[%arg1] : tensor<?xf32>
  %s = tensor.splat %x[%n] : tensor<?xf32>
  // CHECK: %from_elements = tensor.from_elements %arg0, %arg0 : tensor<2xf32>
  %f = tensor.from_elements %x, %x : tensor<2xf32>
  // CHECK: %padded = tensor.pad %from_elements nofold low[1] high[%arg1] {
  // CHECK: } : tensor<2xf32> to tensor<?xf32>
  %p = tensor.pad %f nofold low[1] high[%n] {
  ^bb0(%i: index):
    tensor.yield %x : f32
  } : tensor<2xf32> to tensor<?xf32>
  // CHECK: %concat = tensor.concat dim(0) %splat, %padded : (tensor<?xf32>, tensor<?xf32>) -> tensor<?xf32>
  %c = tensor.concat dim(0) %s, %p : (tensor<?xf32>, tensor<?xf32>) -> tensor<?xf32>
  return
}

// CHECK-LABEL: @gather
func.func @gather(%t: tensor<4x5xf32>, %at: tensor<3x1xindex>) {
  // CHECK: tensor.gather %arg0[%arg1] gather_dims([0]) : (tensor<4x5xf32>, tensor<3x1xindex>) -> tensor<3x5xf32>
  %g = tensor.gather %t[%at] gather_dims([0]) : (tensor<4x5xf32>, tensor<3x1xindex>) -> tensor<3x5xf32>
  // CHECK: tensor.scatter %gather into %arg0[%arg1] scatter_dims([0]) unique :
  %s = tensor.scatter %g into %t[%at] scatter_dims([0]) unique
      : (tensor<3x5xf32>, tensor<4x5xf32>, tensor<3x1xindex>) -> tensor<4x5xf32>
  return
}
