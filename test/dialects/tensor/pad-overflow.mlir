// A padded size of 2^63 or more stays dynamic.

// RUN: pyopt %s --canonicalize | pyopt | filecheck %s
// CHECK: tensor<9223372036854775807xf32> to tensor<?xf32>

func.func @pad(%t: tensor<9223372036854775807xf32>, %value: f32) -> tensor<?xf32> {
  %one = arith.constant 1 : index
  %0 = tensor.pad %t low[%one] high[2] {
  ^bb0(%i: index):
    tensor.yield %value : f32
  } : tensor<9223372036854775807xf32> to tensor<?xf32>
  return %0 : tensor<?xf32>
}
