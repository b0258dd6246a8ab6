// RUN: pyopt %s --test-transform-dialect-interpreter | pyopt --mlir-print-op-generic | pyopt | filecheck %s

// CHECK: arith.addi %arg0, %arg0 : i32
// CHECK: arith.addi %arg0, %c1_i32 {test.increment} : i32
// CHECK: arith.addi %arg0, %c2_i32 : i32
// CHECK: arith.addi %arg0, %c1_i32 : i32
func.func @f(%a: i32) -> (i32, i32, i32, i32) {
  %c1 = arith.constant 1 : i32
  %c2 = arith.constant 2 : i32
  %0 = arith.addi %a, %a : i32
  %1 = arith.addi %a, %c1 : i32
  %2 = arith.addi %a, %c2 : i32
  %3 = arith.addi %a, %c1 : i32
  %4 = arith.muli %1, %1 : i32
  %5 = arith.muli %2, %2 : i32
  %6 = arith.muli %3, %a : i32
  return %0, %4, %5, %6 : i32, i32, i32, i32
}

transform.with_pdl_patterns {
^bb0(%root: !pdl.operation):
  // An addition of 1 whose result is squared.
  pdl.pattern @increment : benefit(1) {
    %type = type
    %one = attribute = 1 : i32
    %constant = operation "arith.constant" {"value" = %one} -> (%type : !pdl.type)
    %rhs = result 0 of %constant
    %rest = operands
    %add = operation "arith.addi"(%rest, %rhs : !pdl.range<value>, !pdl.value) -> (%type : !pdl.type)
    %sum = result 0 of %add
    %square = operation "arith.muli"(%sum, %sum : !pdl.value, !pdl.value) -> (%type : !pdl.type)
    rewrite %add with "transform.dialect"(%square : !pdl.operation)
  }
  sequence %root : !pdl.operation failures(propagate) {
  ^bb0(%scope: !pdl.operation):
    %0 = pdl_match @increment in %scope : (!pdl.operation) -> !pdl.operation
    annotate %0 "test.increment" : !pdl.operation
  }
}
