// RUN: pyopt %s --transform-interpreter --verify-semantics --mlir-print-local-scope | filecheck %s

// The minimum becomes a valid dimension, which can no longer be bound to a symbol.
// CHECK: %[[HALF:.+]] = affine.apply affine_map<(d0) -> (d0 floordiv 2)>
// CHECK: affine.apply affine_map<(d0) -> (d0 * 3)>(%[[HALF]])
func.func @store(%buffer: memref<4xindex>) {
  affine.for %i = 0 to 4 {
    %half = affine.min affine_map<(d0) -> (d0 floordiv 2, d0 + 1)>(%i)
    %index = affine.apply affine_map<()[s0] -> (s0 * 3)>()[%half]
    memref.store %i, %buffer[%index] : memref<4xindex>
  }
  return
}

module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op) {
    %min = transform.structured.match ops{["affine.min"]} in %root : (!transform.any_op) -> !transform.any_op
    transform.affine.simplify_min_max_affine_ops %min : !transform.any_op
    transform.yield
  }
}
