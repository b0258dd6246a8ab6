// RUN: pyopt %s --transform-interpreter --verify-diagnostics -o %t | filecheck %s

// transform.print writes the payload ops of its handle, and no others, to standard output.
// CHECK:      IR printer: product
// CHECK-NEXT: arith.muli %{{.+}}, %arg1 : i32
// CHECK-NOT:  arith.
func.func @remarks(%a: i32, %b: i32) -> i32 {
  // expected-remark @below {{op count 2 : i64}}
  %sum = arith.addi %a, %b : i32
  // expected-remark @below {{matched multiplication}}
  %product = arith.muli %sum, %b : i32
  return %product : i32
}

module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op) {
    %ops = transform.structured.match ops{["arith.addi", "arith.muli"]} in %root
      : (!transform.any_op) -> !transform.any_op
    %add, %multiply = transform.split_handle %ops
      : (!transform.any_op) -> (!transform.any_op, !transform.any_op)
    %count = transform.num_associations %ops : (!transform.any_op) -> !transform.param<i64>
    transform.debug.emit_param_as_remark %count, "op count" at %add : !transform.param<i64>, !transform.any_op
    transform.debug.emit_remark_at %multiply, "matched multiplication" : !transform.any_op
    transform.print %multiply {name = "product"} : !transform.any_op
    transform.yield
  }
}
