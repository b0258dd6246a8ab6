// RUN: pyopt %s --transform-interpreter --split-input-file --mlir-print-local-scope | filecheck %s

// eltwise moves each element separately.
// CHECK-LABEL: func.func @elementwise(%arg0: vector<2x3xf32>) -> vector<3x2xf32> {
// CHECK-NEXT:    %[[POISON:.+]] = ub.poison : vector<3x2xf32>
// CHECK-NEXT:    %[[EXTRACT:.+]] = vector.extract %arg0[0, 0] : f32 from vector<2x3xf32>
// CHECK-NEXT:    %[[INSERT:.+]] = vector.insert %[[EXTRACT]], %[[POISON]] [0, 0] : f32 into vector<3x2xf32>
// CHECK-NEXT:    %[[EXTRACT_2:.+]] = vector.extract %arg0[0, 1] : f32 from vector<2x3xf32>
// CHECK-NEXT:    %[[INSERT_2:.+]] = vector.insert %[[EXTRACT_2]], %[[INSERT]] [1, 0] : f32 into vector<3x2xf32>
// CHECK-NEXT:    %[[EXTRACT_3:.+]] = vector.extract %arg0[0, 2] : f32 from vector<2x3xf32>
// CHECK-NEXT:    %[[INSERT_3:.+]] = vector.insert %[[EXTRACT_3]], %[[INSERT_2]] [2, 0] : f32 into vector<3x2xf32>
// CHECK-NEXT:    %[[EXTRACT_4:.+]] = vector.extract %arg0[1, 0] : f32 from vector<2x3xf32>
// CHECK-NEXT:    %[[INSERT_4:.+]] = vector.insert %[[EXTRACT_4]], %[[INSERT_3]] [0, 1] : f32 into vector<3x2xf32>
// CHECK-NEXT:    %[[EXTRACT_5:.+]] = vector.extract %arg0[1, 1] : f32 from vector<2x3xf32>
// CHECK-NEXT:    %[[INSERT_5:.+]] = vector.insert %[[EXTRACT_5]], %[[INSERT_4]] [1, 1] : f32 into vector<3x2xf32>
// CHECK-NEXT:    %[[EXTRACT_6:.+]] = vector.extract %arg0[1, 2] : f32 from vector<2x3xf32>
// CHECK-NEXT:    %[[INSERT_6:.+]] = vector.insert %[[EXTRACT_6]], %[[INSERT_5]] [2, 1] : f32 into vector<3x2xf32>
// CHECK-NEXT:    return %[[INSERT_6]] : vector<3x2xf32>
// CHECK-NEXT:  }
func.func @elementwise(%source: vector<2x3xf32>) -> vector<3x2xf32> {
  %result = vector.transpose %source, [1, 0] : vector<2x3xf32> to vector<3x2xf32>
  return %result : vector<3x2xf32>
}

module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op) {
    %function = transform.structured.match ops{["func.func"]} in %root
      : (!transform.any_op) -> !transform.any_op
    transform.apply_patterns to %function {
      transform.apply_patterns.vector.lower_transpose lowering_strategy = eltwise
    } : !transform.any_op
    transform.yield
  }
}

// -----

// shuffle_1d permutes the flattened vector.
// CHECK-LABEL: func.func @shuffle(%arg0: vector<2x3xf32>) -> vector<3x2xf32> {
// CHECK-NEXT:    %[[SHAPE_CAST:.+]] = vector.shape_cast %arg0 : vector<2x3xf32> to vector<6xf32>
// CHECK-NEXT:    %[[SHUFFLE:.+]] = vector.shuffle %[[SHAPE_CAST]], %[[SHAPE_CAST]] [0, 3, 1, 4, 2, 5] : vector<6xf32>, vector<6xf32>
// CHECK-NEXT:    %[[SHAPE_CAST_2:.+]] = vector.shape_cast %[[SHUFFLE]] : vector<6xf32> to vector<3x2xf32>
// CHECK-NEXT:    return %[[SHAPE_CAST_2]] : vector<3x2xf32>
// CHECK-NEXT:  }
func.func @shuffle(%source: vector<2x3xf32>) -> vector<3x2xf32> {
  %result = vector.transpose %source, [1, 0] : vector<2x3xf32> to vector<3x2xf32>
  return %result : vector<3x2xf32>
}

module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op) {
    %function = transform.structured.match ops{["func.func"]} in %root
      : (!transform.any_op) -> !transform.any_op
    transform.apply_patterns to %function {
      transform.apply_patterns.vector.lower_transpose lowering_strategy = shuffle_1d
    } : !transform.any_op
    transform.yield
  }
}
