// RUN: pyopt %s --convert-tensor-to-linalg --verify-semantics \
// RUN:   --one-shot-bufferize="bufferize-function-boundaries allow-return-allocs-from-loops" | filecheck %s
// RUN: pyopt %s --cpu-codegen-pipeline | filecheck %s --check-prefix=CODEGEN

// A negative padding is undefined only if it is executed.
// CHECK:      scf.for
// CHECK:        %[[FALSE:.*]] = arith.constant false
// CHECK-NEXT:   cf.assert %[[FALSE]], "expected non-negative padding in 'tensor.pad'"
// CODEGEN: llvm.func @empty_loop
func.func @empty_loop(%t: tensor<4xf32>, %x: f32, %bound: index) -> tensor<4xf32> {
  %c1 = arith.constant 1 : index
  %upper = arith.minsi %bound, %c1 : index
  %r = scf.for %i = %c1 to %upper step %c1 iter_args(%current = %t) -> tensor<4xf32> {
    %padded = tensor.pad %current low[-1] high[1] {
    ^bb0(%j: index):
      tensor.yield %x : f32
    } : tensor<4xf32> to tensor<4xf32>
    scf.yield %padded : tensor<4xf32>
  }
  return %r : tensor<4xf32>
}
