// RUN: pyopt %s --split-input-file --verify-diagnostics

func.func @out_of_range(%a: vector<2xf32>) {
  // expected-error @below {{expected distinct 'reduction_dims' in the range [0, 1), but got [1]}}
  %0 = vector.multi_reduction <add>, %a, %a [1] : vector<2xf32> to vector<2xf32>
  return
}

// -----

func.func @repeated(%a: vector<2xf32>, %acc: f32) {
  // expected-error @below {{expected distinct 'reduction_dims' in the range [0, 1), but got [0, 0]}}
  %0 = vector.multi_reduction <add>, %a, %acc [0, 0] : vector<2xf32> to f32
  return
}

// -----

func.func @tensor_passthru(%a: tensor<8xf32>, %mask: vector<8xi1>) {
  // expected-error @below {{expected a vector as 'passthru', but got tensor<8xf32>}}
  %0 = vector.mask %mask, %a { vector.yield %a : tensor<8xf32> } : vector<8xi1> -> tensor<8xf32>
  return
}
