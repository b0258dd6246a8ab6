// RUN: pyopt %s --transform-interpreter | filecheck %s

// CHECK-LABEL: @unbounded
// CHECK: %[[SIZE:.*]] = tensor.dim
// CHECK: %[[LIMIT:.*]] = arith.constant 64 : index
// CHECK: %[[FITS:.*]] = arith.cmpi sle, %[[SIZE]], %[[LIMIT]]
// CHECK: %[[RESULT:.*]] = scf.if %[[FITS]]
// CHECK: vector.create_mask %[[SIZE]] : vector<64xi1>
// CHECK: } else {
// CHECK-NEXT: linalg.abs
// CHECK: return %[[RESULT]]
func.func @unbounded(%a: tensor<?xf32>) -> tensor<?xf32> {
  %r = linalg.abs ins(%a : tensor<?xf32>) outs(%a : tensor<?xf32>) -> tensor<?xf32>
  return %r : tensor<?xf32>
}

// CHECK-LABEL: @bounded
// CHECK-NOT: scf.if
// CHECK: vector.transfer_write
// CHECK-NEXT: return
func.func @bounded(%a: tensor<?xf32>, %n: index) -> tensor<?xf32> {
  %size = affine.min affine_map<(n) -> (n, 64)>(%n)
  %init = tensor.empty(%size) : tensor<?xf32>
  %r = linalg.abs ins(%a : tensor<?xf32>) outs(%init : tensor<?xf32>) -> tensor<?xf32>
  return %r : tensor<?xf32>
}

module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op) {
    %op = transform.structured.match ops{["linalg.abs"]} in %root : (!transform.any_op) -> !transform.any_op
    transform.structured.vectorize %op vector_sizes [64] : !transform.any_op
    transform.yield
  }
}
