// RUN: pyopt %s --transform-interpreter --mlir-print-local-scope | filecheck %s

// Each row is inserted at its offset in the flat vector.
// CHECK-LABEL: func.func @flatten(%arg0: vector<2x3xf32>) -> vector<6xf32> {
// CHECK-NEXT:    %[[POISON:.+]] = ub.poison : vector<6xf32>
// CHECK-NEXT:    %[[EXTRACT:.+]] = vector.extract %arg0[0] : vector<3xf32> from vector<2x3xf32>
// CHECK-NEXT:    %[[INSERT_STRIDED_SLICE:.+]] = vector.insert_strided_slice %[[EXTRACT]], %[[POISON]] {offsets = [0], strides = [1]} : vector<3xf32> into vector<6xf32>
// CHECK-NEXT:    %[[EXTRACT_2:.+]] = vector.extract %arg0[1] : vector<3xf32> from vector<2x3xf32>
// CHECK-NEXT:    %[[INSERT_STRIDED_SLICE_2:.+]] = vector.insert_strided_slice %[[EXTRACT_2]], %[[INSERT_STRIDED_SLICE]] {offsets = [3], strides = [1]} : vector<3xf32> into vector<6xf32>
// CHECK-NEXT:    return %[[INSERT_STRIDED_SLICE_2]] : vector<6xf32>
// CHECK-NEXT:  }
func.func @flatten(%source: vector<2x3xf32>) -> vector<6xf32> {
  %result = vector.shape_cast %source : vector<2x3xf32> to vector<6xf32>
  return %result : vector<6xf32>
}

module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op) {
    %function = transform.structured.match ops{["func.func"]} in %root
      : (!transform.any_op) -> !transform.any_op
    transform.apply_patterns to %function {
      transform.apply_patterns.vector.lower_shape_cast
    } : !transform.any_op
    transform.yield
  }
}
