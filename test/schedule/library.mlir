// RUN: pyopt %s --transform-preload-library=transform-library-paths=%S/Inputs --transform-interpreter \
// RUN:   --test-transform-dialect-erase-schedule | filecheck %s
// RUN: pyopt %s --transform-preload-library=transform-library-paths=%S/Inputs/library.mlir \
// RUN:   --transform-interpreter="entry-point=mark debug-payload-root-tag=here" \
// RUN:   --test-transform-dialect-erase-schedule | filecheck %s
// RUN: pyopt %s --transform-interpreter --verify-diagnostics

// CHECK: func @f() attributes {test.marked
// CHECK-NOT: named_sequence @
func.func @f() attributes {transform.target_tag = "here"} {
  return
}

module attributes {transform.with_named_sequence} {
  transform.named_sequence private @mark(!transform.any_op {transform.readonly})
  transform.named_sequence @is_function(%op: !transform.any_op {transform.readonly}) -> !transform.any_op {
    transform.match.operation_name %op ["func.func"] : !transform.any_op
    transform.yield %op : !transform.any_op
  }
  transform.named_sequence @__transform_main(%root: !transform.any_op) {
    // expected-error@+1 {{@mark is declared, but neither the module nor a library defines it}}
    transform.foreach_match in %root @is_function -> @mark : (!transform.any_op) -> !transform.any_op
    transform.yield
  }
}
