// RUN: pyopt %s --split-input-file --verify-diagnostics

// expected-error @+1 {{but found 'f32'}}
func.func private @range_of_a_type(!pdl.range<f32>)

// -----

// expected-error @+1 {{does not dominate}}
"transform.sequence"(%own) <{failure_propagation_mode = 1 : i32, operandSegmentSizes = array<i32: 1, 0>}> ({
^bb0(%own: !transform.any_op):
  "transform.yield"() : () -> ()
}) : (!transform.any_op) -> ()

// -----

func.func @pad_to_other_elements(%t: tensor<4xi8>, %zero: f32) {
  // expected-error @+1 {{to have type i8, but got f32}}
  %0 = tensor.pad %t low[1] high[1] {
  ^bb0(%i: index):
    tensor.yield %zero : f32
  } : tensor<4xi8> to tensor<6xf32>
  return
}

// -----

func.func @short_body_of_mixed_types(%a: tensor<5xf32>, %c: tensor<i8>) {
  // expected-error @+1 {{'arith.maximumf' op expected 'lhs' to be a float}}
  %0 = linalg.reduce { arith.maximumf } ins(%a : tensor<5xf32>) outs(%c : tensor<i8>) dimensions = [0]
  return
}

// -----

func.func @parallel_backwards() {
  // expected-error @+1 {{expected positive 'steps', but got [-1]}}
  affine.parallel (%i) = (0) to (8) step (-1) {}
  return
}

// -----

// expected-error @+1 {{expected an affine constant that fits in 64 bits, but got -0x8000000000000002}}
#merged_constants = affine_set<(i) : (i - 3 >= 9223372036854775807)>

// -----

func.func @named_op_on_vectors(%m: memref<4xvector<2xf32>>) {
  // expected-error @+1 {{cannot compute 'negf'}}
  "linalg.negf"(%m, %m) <{operandSegmentSizes = array<i32: 1, 1>}> ({
  ^bb0(%x: vector<2xf32>, %old: vector<2xf32>):
    %y = arith.negf %x : vector<2xf32>
    linalg.yield %y : vector<2xf32>
  }) : (memref<4xvector<2xf32>>, memref<4xvector<2xf32>>) -> ()
  return
}
