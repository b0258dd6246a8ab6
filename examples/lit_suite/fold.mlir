// RUN: pyopt %s --canonicalize | filecheck %s

// CHECK-LABEL: func.func @six
// CHECK-NEXT: %[[SIX:.*]] = arith.constant 6 : i32
// CHECK-NEXT: return %[[SIX]]
func.func @six() -> i32 {
  %two = arith.constant 2 : i32
  %three = arith.constant 3 : i32
  %six = arith.muli %two, %three : i32
  return %six : i32
}
