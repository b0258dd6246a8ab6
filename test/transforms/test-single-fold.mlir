// RUN: pyopt %s --test-single-fold --mlir-print-local-scope | filecheck %s
// RUN: pyopt %s --test-constant-fold --mlir-print-local-scope | filecheck %s

// 2 + 3 and x * 1 fold, and the unused constants are erased.
// CHECK-LABEL: func.func @fold(%arg0: i32) -> i32 {
// CHECK-NEXT:    %[[C5:.+]] = arith.constant 5 : i32
// CHECK-NEXT:    %[[SUBI:.+]] = arith.subi %arg0, %[[C5]] : i32
// CHECK-NEXT:    return %[[SUBI]] : i32
// CHECK-NEXT:  }
func.func @fold(%x: i32) -> i32 {
  %c1 = arith.constant 1 : i32
  %c2 = arith.constant 2 : i32
  %c3 = arith.constant 3 : i32
  %sum = arith.addi %c2, %c3 : i32
  %product = arith.muli %x, %c1 : i32
  %result = arith.subi %product, %sum : i32
  return %result : i32
}
