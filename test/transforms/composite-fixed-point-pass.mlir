// RUN: pyopt %s '--composite-fixed-point-pass=pipeline=any(canonicalize,cse)' | filecheck %s
// RUN: pyopt %s '--composite-fixed-point-pass=pipeline=cse max-iterations=1 name=Once' 2>&1 | filecheck %s --check-prefix=LIMIT

// The subtraction folds only after CSE has merged its operands.
// CHECK: return %c0_i32
// LIMIT: warning: the composite pass 'Once' did not converge
func.func @f(%x: i32) -> i32 {
  %0 = arith.muli %x, %x : i32
  %1 = arith.muli %x, %x : i32
  %2 = arith.subi %0, %1 : i32
  return %2 : i32
}
