// RUN: pyopt %s --split-input-file --one-shot-bufferize=bufferize-function-boundaries | filecheck %s

// CHECK:      module @inner
// CHECK-NEXT:   func @f(%arg0: memref<4xf32, {{.*}}) -> memref<4xf32,
// CHECK-NEXT:     return %arg0
module {
  module @inner {
    func.func @f(%t: tensor<4xf32>) -> tensor<4xf32> {
      return %t : tensor<4xf32>
    }
  }
}

// -----

// Ops outside functions are bufferized, and a call there copies an operand that is read later.
// CHECK:      %[[CONSTANT:.*]] = memref.get_global
// CHECK:      memref.copy %[[CONSTANT]], %[[UPDATED:.*]] :
// CHECK-NEXT: memref.store %{{.*}}, %[[UPDATED]]
// CHECK:      memref.copy %[[UPDATED]], %[[COPY:.*]] :
// CHECK-NEXT: %[[ARGUMENT:.*]] = memref.cast %[[COPY]]
// CHECK-NEXT: call @overwrite(%[[ARGUMENT]])
// CHECK-NEXT: memref.load %[[UPDATED]]
// CHECK-NOT:  tensor
%constant = arith.constant dense<[1.0, 2.0]> : tensor<2xf32>
%first = arith.constant 0 : index
%five = arith.constant 5.0 : f32
%updated = tensor.insert %five into %constant[%first] : tensor<2xf32>
%overwritten = func.call @overwrite(%updated) : (tensor<2xf32>) -> tensor<2xf32>
%element = tensor.extract %updated[%first] : tensor<2xf32>
vector.print %element : f32
func.func @overwrite(%t: tensor<2xf32>) -> tensor<2xf32> {
  %c0 = arith.constant 0 : index
  %seven = arith.constant 7.0 : f32
  %result = tensor.insert %seven into %t[%c0] : tensor<2xf32>
  return %result : tensor<2xf32>
}
