// RUN: pyopt %s --split-input-file --verify-diagnostics

func.func @complex_negate(%a: tensor<2xcomplex<f32>>) -> tensor<2xcomplex<f32>> {
  // expected-error @below {{expected integer or float elements, but got complex<f32>}}
  %0 = tosa.negate %a : (tensor<2xcomplex<f32>>) -> tensor<2xcomplex<f32>>
  return %0 : tensor<2xcomplex<f32>>
}

// -----

func.func @quantized_matmul(%a: tensor<1x2x2x!quant.uniform<i8:f32, 0.5>>) -> tensor<1x2x2xi32> {
  // expected-error @below {{expected integer or float elements, but got !quant.uniform}}
  %0 = tosa.matmul %a, %a
    : (tensor<1x2x2x!quant.uniform<i8:f32, 0.5>>, tensor<1x2x2x!quant.uniform<i8:f32, 0.5>>) -> tensor<1x2x2xi32>
  return %0 : tensor<1x2x2xi32>
}
