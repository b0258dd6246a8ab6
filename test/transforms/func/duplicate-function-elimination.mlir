// RUN: pyopt %s --duplicate-function-elimination | filecheck %s

// CHECK: func.func private @first
func.func private @first(%a: i32, %b: i32) -> i32 {
  return %a : i32
}
func.func private @copy(%x: i32, %y: i32) -> i32 {
  return %x : i32
}
// CHECK-NOT: @copy
// CHECK: func.func private @second
func.func private @second(%a: i32, %b: i32) -> i32 {
  return %b : i32
}
// CHECK: call @first
// CHECK: constant @first
func.func @main(%a: i32) -> (i32, (i32, i32) -> i32) {
  %0 = call @copy(%a, %a) : (i32, i32) -> i32
  %f = func.constant @copy : (i32, i32) -> i32
  return %0, %f : i32, (i32, i32) -> i32
}
