// RUN: pyopt %s --transform-interpreter --split-input-file --mlir-print-local-scope | filecheck %s

// innerparallel transposes the source, and adds its columns elementwise.
// CHECK-LABEL: func.func @inner_parallel(%arg0: vector<2x3xf32>, %arg1: vector<2xf32>) -> vector<2xf32> {
// CHECK-NEXT:    %[[TRANSPOSE:.+]] = vector.transpose %arg0, [1, 0] : vector<2x3xf32> to vector<3x2xf32>
// CHECK-NEXT:    %[[EXTRACT:.+]] = vector.extract %[[TRANSPOSE]][0] : vector<2xf32> from vector<3x2xf32>
// CHECK-NEXT:    %[[ADDF:.+]] = arith.addf %[[EXTRACT]], %arg1 : vector<2xf32>
// CHECK-NEXT:    %[[EXTRACT_2:.+]] = vector.extract %[[TRANSPOSE]][1] : vector<2xf32> from vector<3x2xf32>
// CHECK-NEXT:    %[[ADDF_2:.+]] = arith.addf %[[EXTRACT_2]], %[[ADDF]] : vector<2xf32>
// CHECK-NEXT:    %[[EXTRACT_3:.+]] = vector.extract %[[TRANSPOSE]][2] : vector<2xf32> from vector<3x2xf32>
// CHECK-NEXT:    %[[ADDF_3:.+]] = arith.addf %[[EXTRACT_3]], %[[ADDF_2]] : vector<2xf32>
// CHECK-NEXT:    return %[[ADDF_3]] : vector<2xf32>
// CHECK-NEXT:  }
func.func @inner_parallel(%source: vector<2x3xf32>, %accumulator: vector<2xf32>) -> vector<2xf32> {
  %result = vector.multi_reduction <add>, %source, %accumulator [1] : vector<2x3xf32> to vector<2xf32>
  return %result : vector<2xf32>
}

module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op) {
    %function = transform.structured.match ops{["func.func"]} in %root
      : (!transform.any_op) -> !transform.any_op
    transform.apply_patterns to %function {
      transform.apply_patterns.vector.lower_multi_reduction lowering_strategy = innerparallel
    } : !transform.any_op
    transform.yield
  }
}

// -----

// innerreduction computes one vector.reduction per row.
// CHECK-LABEL: func.func @inner_reduction(%arg0: vector<2x3xf32>, %arg1: vector<2xf32>) -> vector<2xf32> {
// CHECK-NEXT:    %[[CONSTANT:.+]] = arith.constant dense<0.000000e+00> : vector<2xf32>
// CHECK-NEXT:    %[[EXTRACT:.+]] = vector.extract %arg0[0] : vector<3xf32> from vector<2x3xf32>
// CHECK-NEXT:    %[[EXTRACT_2:.+]] = vector.extract %arg1[0] : f32 from vector<2xf32>
// CHECK-NEXT:    %[[REDUCTION:.+]] = vector.reduction <add>, %[[EXTRACT]], %[[EXTRACT_2]] : vector<3xf32> into f32
// CHECK-NEXT:    %[[INSERT:.+]] = vector.insert %[[REDUCTION]], %[[CONSTANT]] [0] : f32 into vector<2xf32>
// CHECK-NEXT:    %[[EXTRACT_3:.+]] = vector.extract %arg0[1] : vector<3xf32> from vector<2x3xf32>
// CHECK-NEXT:    %[[EXTRACT_4:.+]] = vector.extract %arg1[1] : f32 from vector<2xf32>
// CHECK-NEXT:    %[[REDUCTION_2:.+]] = vector.reduction <add>, %[[EXTRACT_3]], %[[EXTRACT_4]] : vector<3xf32> into f32
// CHECK-NEXT:    %[[INSERT_2:.+]] = vector.insert %[[REDUCTION_2]], %[[INSERT]] [1] : f32 into vector<2xf32>
// CHECK-NEXT:    return %[[INSERT_2]] : vector<2xf32>
// CHECK-NEXT:  }
func.func @inner_reduction(%source: vector<2x3xf32>, %accumulator: vector<2xf32>) -> vector<2xf32> {
  %result = vector.multi_reduction <add>, %source, %accumulator [1] : vector<2x3xf32> to vector<2xf32>
  return %result : vector<2xf32>
}

module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op) {
    %function = transform.structured.match ops{["func.func"]} in %root
      : (!transform.any_op) -> !transform.any_op
    transform.apply_patterns to %function {
      transform.apply_patterns.vector.lower_multi_reduction lowering_strategy = innerreduction
    } : !transform.any_op
    transform.yield
  }
}
