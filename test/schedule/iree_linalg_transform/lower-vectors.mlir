// RUN: pyopt %s --linalg-interp-transforms --linalg-drop-schedule --mlir-print-local-scope | filecheck %s

// The contraction becomes one vector.outerproduct per reduction index.
// CHECK-LABEL: func.func @matvec(%arg0: vector<2x3xf32>, %arg1: vector<3xf32>, %arg2: vector<2xf32>) -> vector<2xf32> {
// CHECK-NEXT:    %[[TRANSPOSE:.+]] = vector.transpose %arg0, [1, 0] : vector<2x3xf32> to vector<3x2xf32>
// CHECK-NEXT:    %[[EXTRACT:.+]] = vector.extract %[[TRANSPOSE]][0] : vector<2xf32> from vector<3x2xf32>
// CHECK-NEXT:    %[[EXTRACT_2:.+]] = vector.extract %arg1[0] : f32 from vector<3xf32>
// CHECK-NEXT:    %[[OUTERPRODUCT:.+]] = vector.outerproduct %[[EXTRACT]], %[[EXTRACT_2]], %arg2 {kind = #vector.kind<add>} : vector<2xf32>, f32
// CHECK-NEXT:    %[[EXTRACT_3:.+]] = vector.extract %[[TRANSPOSE]][1] : vector<2xf32> from vector<3x2xf32>
// CHECK-NEXT:    %[[EXTRACT_4:.+]] = vector.extract %arg1[1] : f32 from vector<3xf32>
// CHECK-NEXT:    %[[OUTERPRODUCT_2:.+]] = vector.outerproduct %[[EXTRACT_3]], %[[EXTRACT_4]], %[[OUTERPRODUCT]] {kind = #vector.kind<add>} : vector<2xf32>, f32
// CHECK-NEXT:    %[[EXTRACT_5:.+]] = vector.extract %[[TRANSPOSE]][2] : vector<2xf32> from vector<3x2xf32>
// CHECK-NEXT:    %[[EXTRACT_6:.+]] = vector.extract %arg1[2] : f32 from vector<3xf32>
// CHECK-NEXT:    %[[OUTERPRODUCT_3:.+]] = vector.outerproduct %[[EXTRACT_5]], %[[EXTRACT_6]], %[[OUTERPRODUCT_2]] {kind = #vector.kind<add>} : vector<2xf32>, f32
// CHECK-NEXT:    return %[[OUTERPRODUCT_3]] : vector<2xf32>
// CHECK-NEXT:  }
func.func @matvec(%lhs: vector<2x3xf32>, %rhs: vector<3xf32>, %accumulator: vector<2xf32>) -> vector<2xf32> {
  %result = vector.contract {
      indexing_maps = [affine_map<(i, k) -> (i, k)>, affine_map<(i, k) -> (k)>, affine_map<(i, k) -> (i)>],
      iterator_types = ["parallel", "reduction"], kind = #vector.kind<add>}
      %lhs, %rhs, %accumulator : vector<2x3xf32>, vector<3xf32> into vector<2xf32>
  return %result : vector<2xf32>
}

iree_linalg_transform.sequence {
  iree_linalg_transform.lower_vectors
}
