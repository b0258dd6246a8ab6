// RUN: pyopt %s --loop-invariant-code-motion | filecheck %s

// A signed division by -1 can overflow.
// CHECK:      llvm.udiv
// CHECK-NEXT: scf.for
// CHECK-NEXT:   llvm.sdiv
func.func @divide(%x: i32, %n: index) {
  %divisor = llvm.mlir.constant(-1 : i32) : i32
  scf.for %i = %n to %n step %n {
    %0 = llvm.udiv %x, %divisor : i32
    %1 = llvm.sdiv %x, %divisor : i32
  }
  return
}
