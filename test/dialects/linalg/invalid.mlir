// RUN: pyopt %s --split-input-file --verify-diagnostics

func.func @sizes(%a: memref<2x3xf32>, %b: memref<4x2xf32>, %c: memref<2x2xf32>) {
  // expected-error @below {{expected dimension 0 of operand #1 to have size 3, but got 4}}
  linalg.matmul ins(%a, %b : memref<2x3xf32>, memref<4x2xf32>) outs(%c : memref<2x2xf32>)
  return
}

// -----

func.func @window(%a: memref<5xf32>, %w: memref<3xf32>, %c: memref<4xf32>) {
  // expected-error @below {{expected dimension 0 of operand #0 to have size at least 6, but got 5}}
  linalg.conv_1d ins(%a, %w : memref<5xf32>, memref<3xf32>) outs(%c : memref<4xf32>)
  return
}

// -----

func.func @element(%a: memref<2xi32>) {
  // expected-error @below {{cannot compute 'exp' on elements of type i32}}
  linalg.exp ins(%a : memref<2xi32>) outs(%a : memref<2xi32>)
  return
}

// -----

func.func @loop_without_size(%a: memref<2xf32>) {
  // expected-error @below {{expected loop d1 to be a result of an indexing map, which defines its size}}
  linalg.generic {indexing_maps = [affine_map<(i, j) -> (i)>], iterator_types = ["parallel", "reduction"]} outs(%a : memref<2xf32>) {
  ^bb0(%x: f32):
    linalg.yield %x : f32
  }
  return
}

// -----

func.func @partial_tile(%a: tensor<7xf32>, %b: tensor<2x4xf32>) {
  // expected-error @below {{expected a 'padding_value', because 'inner_tiles' do not divide the dimensions of tensor<7xf32>}}
  %0 = linalg.pack %a inner_dims_pos = [0] inner_tiles = [4] into %b : tensor<7xf32> -> tensor<2x4xf32>
  return
}
