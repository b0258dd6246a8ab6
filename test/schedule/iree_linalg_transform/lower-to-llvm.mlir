// RUN: pyopt %s --linalg-interp-transforms --linalg-drop-schedule --mlir-print-local-scope | filecheck %s

// The function and its body are converted to the LLVM dialect.
// CHECK-LABEL: llvm.func @scalar(%arg0: i32, %arg1: i32) -> i32 {
// CHECK-NEXT:    %[[ADD:.+]] = llvm.add %arg0, %arg1 : i32
// CHECK-NEXT:    %[[MUL:.+]] = llvm.mul %[[ADD]], %arg1 : i32
// CHECK-NEXT:    %[[SUB:.+]] = llvm.sub %[[MUL]], %[[ADD]] : i32
// CHECK-NEXT:    llvm.return %[[SUB]] : i32
// CHECK-NEXT:  }
func.func @scalar(%a: i32, %b: i32) -> i32 {
  %sum = arith.addi %a, %b : i32
  %product = arith.muli %sum, %b : i32
  %result = arith.subi %product, %sum : i32
  return %result : i32
}

iree_linalg_transform.sequence {
  iree_linalg_transform.lower_to_llvm
}
