// RUN: pyopt %s --linalg-interp-transforms -o %t 2>%t.stderr | filecheck %s --check-prefix=TITLE
// RUN: filecheck %s < %t.stderr

// The title goes to standard output, and the target op alone to standard error.
// TITLE:     IR printer: product
// CHECK-NOT: arith.addi
// CHECK:     arith.muli %{{.+}}, %arg1 : i32
// CHECK-NOT: return
func.func @print_target(%a: i32, %b: i32) -> i32 {
  %sum = arith.addi %a, %b : i32
  %product = arith.muli %sum, %b : i32
  return %product : i32
}

pdl.pattern @target : benefit(1) {
  %operands = operands
  %types = types
  %op = operation "arith.muli"(%operands : !pdl.range<value>) -> (%types : !pdl.range<type>)
  rewrite %op with "iree_linalg_transform.apply"
}

iree_linalg_transform.sequence {
  %target = iree_linalg_transform.match @target
  iree_linalg_transform.print %target {name = "product"}
}
