// RUN: pyopt %s --transform-interpreter --mlir-print-local-scope | filecheck %s

// CHECK-LABEL: func.func @contraction
// CHECK:         %[[PRODUCT:.+]] = vector.contract
// CHECK-SAME:      : vector<2x3xf32>, vector<3x4xf32> into vector<2x4xf32>
// CHECK-NEXT:    %[[SQUARE:.+]] = arith.mulf %[[PRODUCT]], %[[PRODUCT]] : vector<2x4xf32>
// CHECK-NEXT:    vector.broadcast %[[SQUARE]] : vector<2x4xf32> to vector<1x2x4xf32>
func.func @contraction(%a: vector<1x2x3xf32>, %b: vector<3x1x4xf32>, %c: vector<1x2x4xf32>) -> vector<1x2x4xf32> {
  %product = vector.contract {
    indexing_maps = [affine_map<(b, m, n, k) -> (b, m, k)>, affine_map<(b, m, n, k) -> (k, b, n)>,
                     affine_map<(b, m, n, k) -> (b, m, n)>],
    iterator_types = ["parallel", "parallel", "parallel", "reduction"]
  } %a, %b, %c : vector<1x2x3xf32>, vector<3x1x4xf32> into vector<1x2x4xf32>
  %square = arith.mulf %product, %product : vector<1x2x4xf32>
  return %square : vector<1x2x4xf32>
}

// A unit dimension that may be out of bounds selects the padding, so it stays.
// CHECK-LABEL: func.func @transfer
// CHECK:         vector.transfer_read {{.*}} {in_bounds = [false, true]} : memref<?x?x4xf32>, vector<1x4xf32>
func.func @transfer(%base: memref<?x?x4xf32>, %i: index, %padding: f32) -> vector<1x1x4xf32> {
  %row = vector.transfer_read %base[%i, %i, %i], %padding {in_bounds = [true, false, true]}
    : memref<?x?x4xf32>, vector<1x1x4xf32>
  return %row : vector<1x1x4xf32>
}

module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op) {
    %function = transform.structured.match ops{["func.func"]} in %root
      : (!transform.any_op) -> !transform.any_op
    transform.apply_patterns to %function {
      transform.apply_patterns.vector.cast_away_vector_leading_one_dim
    } : !transform.any_op
    transform.yield
  }
}
