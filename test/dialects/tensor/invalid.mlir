// RUN: pyopt %s --split-input-file --verify-diagnostics

func.func @overrun(%t: tensor<8xf32>) {
  // expected-error@+1 {{slice is out of bounds of tensor<8xf32> in dimension 0}}
  %0 = tensor.extract_slice %t[2] [3] [3] : tensor<8xf32> to tensor<3xf32>
  return
}

// -----

func.func @dropped_size(%t: tensor<8x8xf32>) {
  // expected-error@+1 {{expected the slice type tensor<2x3xf32> or a rank-reduced version, but got tensor<3xf32>}}
  %0 = tensor.extract_slice %t[0, 0] [2, 3] [1, 1] : tensor<8x8xf32> to tensor<3xf32>
  return
}

// -----

func.func @groups_out_of_order(%t: tensor<2x3x4xf32>) {
  // expected-error@+1 {{expected 'reassociation' to list each dimension of tensor<2x3x4xf32> once, in order, but got [[0, 2], [1]]}}
  %0 = tensor.collapse_shape %t [[0, 2], [1]] : tensor<2x3x4xf32> into tensor<8x3xf32>
  return
}

// -----

func.func @group_past_the_rank(%t: tensor<6xf32>) {
  // expected-error@+1 {{expected 'reassociation' to list each dimension of tensor<2x3xf32> once, in order, but got [[0, 7]]}}
  %0 = tensor.expand_shape %t [[0, 7]] : tensor<6xf32> into tensor<2x3xf32>
  return
}

// -----

func.func @two_unknown_sizes(%t: tensor<?xf32>) {
  // expected-error@+1 {{needs an output_shape}}
  %0 = tensor.expand_shape %t [[0, 1]] : tensor<?xf32> into tensor<?x?xf32>
  return
}

// -----

func.func @wrong_output_shape(%t: tensor<6xf32>) {
  // expected-error@+1 {{expected 'output_shape' to be compatible with tensor<2x3xf32>, but got [3, 2]}}
  %0 = tensor.expand_shape %t [[0, 1]] output_shape [3, 2] : tensor<6xf32> into tensor<2x3xf32>
  return
}

// -----

func.func @wrong_padded_size(%t: tensor<4xf32>, %x: f32) {
  // expected-error@+1 {{expected the result type tensor<7xf32>, but got tensor<8xf32>}}
  %0 = tensor.pad %t low[1] high[2] {
  ^bb0(%i: index):
    tensor.yield %x : f32
  } : tensor<4xf32> to tensor<8xf32>
  return
}

// -----

func.func @ragged(%a: tensor<2x3xf32>, %b: tensor<2x4xf32>) {
  // expected-error@+1 {{expected equal input sizes in dimension 1, but got tensor<2x3xf32>, tensor<2x4xf32>}}
  %0 = tensor.concat dim(0) %a, %b : (tensor<2x3xf32>, tensor<2x4xf32>) -> tensor<4x?xf32>
  return
}
