// RUN: pyopt %s --transform-interpreter --mlir-print-local-scope | filecheck %s

// The dot strategy computes one vector.reduction per result element.
// CHECK-LABEL: func.func @dot(%arg0: vector<2x3xf32>, %arg1: vector<3xf32>, %arg2: vector<2xf32>) -> vector<2xf32> {
// CHECK-NEXT:    %[[CONSTANT:.+]] = arith.constant dense<0.000000e+00> : vector<2xf32>
// CHECK-NEXT:    %[[EXTRACT:.+]] = vector.extract %arg0[0] : vector<3xf32> from vector<2x3xf32>
// CHECK-NEXT:    %[[MULF:.+]] = arith.mulf %[[EXTRACT]], %arg1 : vector<3xf32>
// CHECK-NEXT:    %[[REDUCTION:.+]] = vector.reduction <add>, %[[MULF]] : vector<3xf32> into f32
// CHECK-NEXT:    %[[INSERT:.+]] = vector.insert %[[REDUCTION]], %[[CONSTANT]] [0] : f32 into vector<2xf32>
// CHECK-NEXT:    %[[EXTRACT_2:.+]] = vector.extract %arg0[1] : vector<3xf32> from vector<2x3xf32>
// CHECK-NEXT:    %[[MULF_2:.+]] = arith.mulf %[[EXTRACT_2]], %arg1 : vector<3xf32>
// CHECK-NEXT:    %[[REDUCTION_2:.+]] = vector.reduction <add>, %[[MULF_2]] : vector<3xf32> into f32
// CHECK-NEXT:    %[[INSERT_2:.+]] = vector.insert %[[REDUCTION_2]], %[[INSERT]] [1] : f32 into vector<2xf32>
// CHECK-NEXT:    %[[ADDF:.+]] = arith.addf %[[INSERT_2]], %arg2 : vector<2xf32>
// CHECK-NEXT:    return %[[ADDF]] : vector<2xf32>
// CHECK-NEXT:  }
func.func @dot(%lhs: vector<2x3xf32>, %rhs: vector<3xf32>, %accumulator: vector<2xf32>) -> vector<2xf32> {
  %result = vector.contract {
      indexing_maps = [affine_map<(i, k) -> (i, k)>, affine_map<(i, k) -> (k)>, affine_map<(i, k) -> (i)>],
      iterator_types = ["parallel", "reduction"], kind = #vector.kind<add>}
      %lhs, %rhs, %accumulator : vector<2x3xf32>, vector<3xf32> into vector<2xf32>
  return %result : vector<2xf32>
}

module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op) {
    %function = transform.structured.match ops{["func.func"]} in %root
      : (!transform.any_op) -> !transform.any_op
    transform.apply_patterns to %function {
      transform.apply_patterns.vector.lower_contraction lowering_strategy = dot
    } : !transform.any_op
    transform.yield
  }
}
