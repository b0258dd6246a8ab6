// RUN: pyopt %s --split-input-file --verify-diagnostics --one-shot-bufferize=bufferize-function-boundaries \
// RUN:   --convert-to-llvm

func.func @huge(%x: f32) -> vector<1073741824xf32> {
  // expected-error @below {{cannot lower a vector<1073741824xf32>, as the limit is 65536 elements}}
  %y = arith.constant dense<1.0> : vector<1073741824xf32>
  return %y : vector<1073741824xf32>
}

// -----

func.func @cropping(%t: tensor<4xf32>, %x: f32) -> tensor<4xf32> {
  // expected-error @below {{cannot bufferize a negative padding}}
  %r = tensor.pad %t low[1] high[-1] {
  ^bb0(%i: index):
    tensor.yield %x : f32
  } : tensor<4xf32> to tensor<4xf32>
  return %r : tensor<4xf32>
}

// -----

// expected-error @below {{an unreachable block}}
func.func @unreached() {
  return
^bb1(%t: tensor<4xf32>):
  return
}
