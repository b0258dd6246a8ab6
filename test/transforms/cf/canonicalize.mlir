// RUN: pyopt %s --canonicalize="test-convergence region-simplify=aggressive" | filecheck %s
// RUN: not pyopt %s --canonicalize="test-convergence max-iterations=1" 2>&1 | filecheck %s --check-prefix=LIMIT
// RUN: pyopt %s --canonicalize=disable-patterns=simplify_switch | filecheck %s --check-prefix=KEPT

// LIMIT: did not converge

// CHECK-LABEL: @known_switch
// CHECK-NEXT:    return %arg1
// KEPT:          cf.switch
func.func @known_switch(%a: i32, %b: i32) -> i32 {
  %flag = arith.constant -2 : i8
  cf.switch %flag : i8, [default: ^exit(%a : i32), 254: ^hop]
^hop:
  cf.br ^exit(%b : i32)
^exit(%r: i32):
  return %r : i32
}

// CHECK-LABEL: @dead_counter
// CHECK-NOT:     arith.addi
// CHECK:         cf.cond_br %arg0, ^bb1, ^bb2
func.func @dead_counter(%c: i1, %n: i32) {
  cf.br ^loop(%n : i32)
^loop(%i: i32):
  %next = arith.addi %i, %n : i32
  cf.cond_br %c, ^loop(%next : i32), ^exit
^exit:
  return
}

// CHECK-LABEL: @twin_blocks
// CHECK-NEXT:    %[[CHOICE:.*]] = arith.select %arg0, %arg1, %arg2
// CHECK-NEXT:    return %[[CHOICE]]
func.func @twin_blocks(%c: i1, %a: i32, %b: i32) -> i32 {
  cf.cond_br %c, ^left, ^right
^left:
  return %a : i32
^right:
  return %b : i32
}

// CHECK-LABEL: @endless
// CHECK:         ^bb1:
// CHECK-NEXT:    cf.br ^bb1
func.func @endless() {
  cf.br ^ping
^ping:
  cf.br ^pong
^pong:
  cf.br ^ping
}

// CHECK-LABEL: @unreachable_op_that_uses_itself
// CHECK-NEXT:    return
// CHECK-NEXT:  }
func.func @unreachable_op_that_uses_itself() {
  return
^never:
  %one = arith.constant 1 : i32
  %sum = arith.addi %sum, %one : i32
  cf.br ^never
}
