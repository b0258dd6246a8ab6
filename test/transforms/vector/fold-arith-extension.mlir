// RUN: pyopt %s --transform-interpreter --mlir-print-local-scope | filecheck %s

// The contraction takes the f16 operands of the extensions.
// CHECK-LABEL: func.func @extf(%arg0: vector<2x3xf16>, %arg1: vector<3xf16>, %arg2: vector<2xf32>) -> vector<2xf32> {
// CHECK-NEXT:    %[[CONTRACT:.+]] = vector.contract {indexing_maps = [affine_map<(d0, d1) -> (d0, d1)>, affine_map<(d0, d1) -> (d1)>, affine_map<(d0, d1) -> (d0)>], iterator_types = ["parallel", "reduction"], kind = #vector.kind<add>} %arg0, %arg1, %arg2 : vector<2x3xf16>, vector<3xf16> into vector<2xf32>
// CHECK-NEXT:    return %[[CONTRACT]] : vector<2xf32>
// CHECK-NEXT:  }
func.func @extf(%lhs: vector<2x3xf16>, %rhs: vector<3xf16>, %accumulator: vector<2xf32>) -> vector<2xf32> {
  %wide_lhs = arith.extf %lhs : vector<2x3xf16> to vector<2x3xf32>
  %wide_rhs = arith.extf %rhs : vector<3xf16> to vector<3xf32>
  %result = vector.contract {
      indexing_maps = [affine_map<(i, k) -> (i, k)>, affine_map<(i, k) -> (k)>, affine_map<(i, k) -> (i)>],
      iterator_types = ["parallel", "reduction"], kind = #vector.kind<add>}
      %wide_lhs, %wide_rhs, %accumulator : vector<2x3xf32>, vector<3xf32> into vector<2xf32>
  return %result : vector<2xf32>
}

module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op) {
    %function = transform.structured.match ops{["func.func"]} in %root
      : (!transform.any_op) -> !transform.any_op
    transform.apply_patterns to %function {
      transform.apply_patterns.vector.fold_arith_extension
    } : !transform.any_op
    transform.yield
  }
}
