// RUN: pyopt %s --fold-tensor-subset-ops | filecheck %s

// CHECK-LABEL: func.func @through_slices(
// CHECK:       %[[AT:.*]] = affine.apply #{{.*}}()[%arg1]
// CHECK-NEXT:  %[[V:.*]] = vector.transfer_read %arg0[%c2, %[[AT]]]
// CHECK-NEXT:  %[[R:.*]] = vector.transfer_write %[[V]], %arg0[%arg1, %c3] {in_bounds = [true], permutation_map =
// CHECK-NEXT:  return %[[R]]
func.func @through_slices(%t: tensor<8x8xf32>, %i: index, %pad: f32) -> tensor<8x8xf32> {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %row = tensor.extract_slice %t[2, %i] [1, 5] [1, 1] : tensor<8x8xf32> to tensor<5xf32>
  %v = vector.transfer_read %row[%c1], %pad : tensor<5xf32>, vector<4xf32>
  %empty = tensor.empty() : tensor<4xf32>
  %column = vector.transfer_write %v, %empty[%c0] : vector<4xf32>, tensor<4xf32>
  %r = tensor.insert_slice %column into %t[%i, 3] [4, 1] [1, 1] : tensor<4xf32> into tensor<8x8xf32>
  return %r : tensor<8x8xf32>
}

// Past the end of the slice, the read returns the padding value, not the tensor's next element.
// CHECK-LABEL: func.func @past_the_slice(
// CHECK:       tensor.extract_slice
func.func @past_the_slice(%t: tensor<8xf32>, %i: index, %pad: f32) -> vector<4xf32> {
  %part = tensor.extract_slice %t[1] [5] [1] : tensor<8xf32> to tensor<5xf32>
  %v = vector.transfer_read %part[%i], %pad : tensor<5xf32>, vector<4xf32>
  return %v : vector<4xf32>
}
