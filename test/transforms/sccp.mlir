// RUN: pyopt %s --sccp | filecheck %s
// RUN: pyopt %s --sccp --verify-semantics=best-effort | filecheck %s

// The increment is never executable, so the loop-carried value stays 3.
// CHECK-LABEL: @optimistic_loop
// CHECK:         return %c3_i32
func.func @optimistic_loop(%start: i2) -> i32 {
  %three = arith.constant 3 : i32
  cf.br ^header(%three, %start : i32, i2)
^header(%x: i32, %count: i2):
  %same = arith.cmpi eq, %x, %three : i32
  cf.cond_br %same, ^latch(%x : i32), ^increment
^increment:
  %next = arith.addi %x, %three : i32
  cf.br ^latch(%next : i32)
^latch(%y: i32):
  %one = arith.constant 1 : i2
  %next_count = arith.addi %count, %one : i2
  %again = arith.cmpi ne, %count, %one : i2
  cf.cond_br %again, ^header(%y, %next_count : i32, i2), ^exit
^exit:
  return %y : i32
}

// CHECK-LABEL: @square
// CHECK:         return %c25_i32
func.func private @square(%x: i32) -> i32 {
  %0 = arith.muli %x, %x : i32
  return %0 : i32
}

// A function whose address is taken has unknown callers.
// CHECK-LABEL: @escapes
// CHECK-NEXT:    return %arg0
func.func private @escapes(%x: i32) -> i32 {
  return %x : i32
}

func.func @caller() -> i32 {
  %five = arith.constant 5 : i32
  %0 = call @square(%five) : (i32) -> i32
  %1 = call @escapes(%0) : (i32) -> i32
  %f = func.constant @escapes : (i32) -> i32
  %2 = func.call_indirect %f(%five) : (i32) -> i32
  %3 = arith.addi %1, %2 : i32
  return %3 : i32
}
