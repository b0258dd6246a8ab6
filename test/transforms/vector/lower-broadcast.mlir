// RUN: pyopt %s --transform-interpreter --mlir-print-local-scope | filecheck %s

// The source is inserted once per row.
// CHECK-LABEL: func.func @leading_dimension(%arg0: vector<3xf32>) -> vector<2x3xf32> {
// CHECK-NEXT:    %[[POISON:.+]] = ub.poison : vector<2x3xf32>
// CHECK-NEXT:    %[[INSERT:.+]] = vector.insert %arg0, %[[POISON]] [0] : vector<3xf32> into vector<2x3xf32>
// CHECK-NEXT:    %[[INSERT_2:.+]] = vector.insert %arg0, %[[INSERT]] [1] : vector<3xf32> into vector<2x3xf32>
// CHECK-NEXT:    return %[[INSERT_2]] : vector<2x3xf32>
// CHECK-NEXT:  }
func.func @leading_dimension(%source: vector<3xf32>) -> vector<2x3xf32> {
  %result = vector.broadcast %source : vector<3xf32> to vector<2x3xf32>
  return %result : vector<2x3xf32>
}

module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op) {
    %function = transform.structured.match ops{["func.func"]} in %root
      : (!transform.any_op) -> !transform.any_op
    transform.apply_patterns to %function {
      transform.apply_patterns.vector.lower_broadcast
    } : !transform.any_op
    transform.yield
  }
}
