// RUN: pyopt %s --convert-ub-to-llvm --mlir-print-local-scope | filecheck %s

// ub.poison becomes the poison value of the LLVM dialect.
// CHECK-LABEL: func.func @poison() -> i32 {
// CHECK-NEXT:    %[[POISON:.+]] = llvm.mlir.poison : i32
// CHECK-NEXT:    return %[[POISON]] : i32
// CHECK-NEXT:  }
func.func @poison() -> i32 {
  %result = ub.poison : i32
  return %result : i32
}
