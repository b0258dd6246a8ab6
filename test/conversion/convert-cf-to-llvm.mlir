// RUN: pyopt %s --convert-cf-to-llvm --mlir-print-local-scope | filecheck %s

// Branches keep their successors and operands.
// CHECK-LABEL: func.func @branches(%arg0: i1, %arg1: i32, %arg2: i32) -> i32 {
// CHECK-NEXT:    llvm.cond_br %arg0, ^bb1, ^bb2(%arg1 : i32)
// CHECK-NEXT:  ^bb1:
// CHECK-NEXT:    llvm.br ^bb2(%arg2 : i32)
// CHECK-NEXT:  ^bb2(%0: i32):
// CHECK-NEXT:    return %0 : i32
// CHECK-NEXT:  }
func.func @branches(%condition: i1, %a: i32, %b: i32) -> i32 {
  cf.cond_br %condition, ^then, ^exit(%a : i32)
^then:
  cf.br ^exit(%b : i32)
^exit(%result: i32):
  return %result : i32
}

// Both kinds of branch keep their attributes.
// CHECK-LABEL: func.func @attributes
// CHECK:         llvm.cond_br %arg0, ^bb1, ^bb2 {first}
// CHECK:         llvm.br ^bb2 {second}
func.func @attributes(%condition: i1) {
  cf.cond_br %condition, ^then, ^exit {first}
^then:
  cf.br ^exit {second}
^exit:
  return
}
