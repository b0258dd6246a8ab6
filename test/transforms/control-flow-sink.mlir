// RUN: pyopt %s --control-flow-sink | filecheck %s

// CHECK:      arith.subi
// CHECK-NEXT: scf.if
// CHECK-NEXT:   arith.addi
// CHECK-NEXT:   arith.muli
// CHECK-NEXT:   scf.yield
func.func @sink(%c: i1, %a: i32, %b: i32) -> (i32, i32) {
  %sum = arith.addi %a, %b : i32
  %product = arith.muli %sum, %sum : i32
  %shared = arith.subi %a, %b : i32
  %r = scf.if %c -> i32 {
    scf.yield %product : i32
  } else {
    scf.yield %shared : i32
  }
  return %r, %shared : i32, i32
}
