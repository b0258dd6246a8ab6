// RUN: pyopt %s --convert-vector-to-llvm --mlir-print-local-scope | filecheck %s

// Each vector op becomes an LLVM instruction or intrinsic.
// CHECK-LABEL: func.func @shuffle_and_reduce(%arg0: vector<4xi32>, %arg1: vector<4xi32>) -> i32 {
// CHECK-NEXT:    %[[SHUFFLEVECTOR:.+]] = llvm.shufflevector %arg0, %arg1 [0, 5, 2, 7] : vector<4xi32>
// CHECK-NEXT:    %[[ADD:.+]] = "llvm.intr.vector.reduce.add"(%[[SHUFFLEVECTOR]]) : (vector<4xi32>) -> i32
// CHECK-NEXT:    return %[[ADD]] : i32
// CHECK-NEXT:  }
func.func @shuffle_and_reduce(%a: vector<4xi32>, %b: vector<4xi32>) -> i32 {
  %shuffled = vector.shuffle %a, %b [0, 5, 2, 7] : vector<4xi32>, vector<4xi32>
  %result = vector.reduction <add>, %shuffled : vector<4xi32> into i32
  return %result : i32
}

// LLVM holds these floats as integers, whose sum has other bits.
// CHECK-LABEL: func.func @emulated_floats
// CHECK-NEXT:    vector.fma
// CHECK-NEXT:    vector.reduction <add>
// CHECK-NEXT:    vector.print
func.func @emulated_floats(%a: vector<4xf8E4M3FN>, %b: tf32) -> f8E4M3FN {
  %fma = vector.fma %a, %a, %a : vector<4xf8E4M3FN>
  %sum = vector.reduction <add>, %fma : vector<4xf8E4M3FN> into f8E4M3FN
  vector.print %b : tf32
  return %sum : f8E4M3FN
}
