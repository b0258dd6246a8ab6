// RUN: pyopt %s --linalg-specialize-generic-ops --verify-semantics --mlir-print-local-scope | filecheck %s
// RUN: pyopt %s --linalg-morph-ops=generic-to-named --verify-semantics --mlir-print-local-scope | filecheck %s
// RUN: pyopt %s --transform-interpreter --verify-semantics --mlir-print-local-scope | filecheck %s

#identity = affine_map<(i, j) -> (i, j)>

// CHECK-LABEL: func @swapped_operands
// CHECK: linalg.sub ins(%arg1, %arg0 :
func.func @swapped_operands(%a: tensor<2x3xf32>, %b: tensor<2x3xf32>) -> tensor<2x3xf32> {
  %result = linalg.generic {indexing_maps = [#identity, #identity, #identity], iterator_types = ["parallel", "parallel"]}
      ins(%a, %b : tensor<2x3xf32>, tensor<2x3xf32>) outs(%a : tensor<2x3xf32>) {
  ^bb0(%x: f32, %y: f32, %out: f32):
    %difference = arith.subf %y, %x : f32
    linalg.yield %difference : f32
  } -> tensor<2x3xf32>
  return %result : tensor<2x3xf32>
}

// CHECK-LABEL: func @unsigned_transposed_matmul
// CHECK: linalg.matmul indexing_maps = [affine_map<(d0, d1, d2) -> (d2, d0)>, {{.*}} {cast = #linalg.type_fn<cast_unsigned>}
func.func @unsigned_transposed_matmul(%a: tensor<3x3xi8>, %b: tensor<3x3xi8>, %c: tensor<3x3xi32>) -> tensor<3x3xi32> {
  %result = linalg.generic {
      indexing_maps = [affine_map<(k, m, n) -> (k, m)>, affine_map<(k, m, n) -> (k, n)>, affine_map<(k, m, n) -> (m, n)>],
      iterator_types = ["reduction", "parallel", "parallel"]}
      ins(%a, %b : tensor<3x3xi8>, tensor<3x3xi8>) outs(%c : tensor<3x3xi32>) {
  ^bb0(%x: i8, %y: i8, %out: i32):
    %lhs = arith.extui %x : i8 to i32
    %rhs = arith.extui %y : i8 to i32
    %product = arith.muli %rhs, %lhs : i32
    %sum = arith.addi %product, %out : i32
    linalg.yield %sum : i32
  } -> tensor<3x3xi32>
  return %result : tensor<3x3xi32>
}

// CHECK-LABEL: func @transpose
// CHECK: linalg.transpose {{.*}} permutation = [2, 0, 1]
func.func @transpose(%a: tensor<2x3x4xf32>, %b: tensor<4x2x3xf32>) -> tensor<4x2x3xf32> {
  %result = linalg.generic {
      indexing_maps = [affine_map<(i, j, k) -> (i, j, k)>, affine_map<(i, j, k) -> (k, i, j)>],
      iterator_types = ["parallel", "parallel", "parallel"]} ins(%a : tensor<2x3x4xf32>) outs(%b : tensor<4x2x3xf32>) {
  ^bb0(%x: f32, %out: f32):
    linalg.yield %x : f32
  } -> tensor<4x2x3xf32>
  return %result : tensor<4x2x3xf32>
}

module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op {transform.readonly}) {
    %ops = transform.structured.match ops{["linalg.generic"]} in %root : (!transform.any_op) -> !transform.any_op
    %named = transform.structured.specialize %ops : (!transform.any_op) -> !transform.any_op
    transform.yield
  }
}
