// RUN: pyopt %s --transform-interpreter --verify-semantics --mlir-print-local-scope | filecheck %s

// Once %i is a function argument, %sum is a valid dimension, so it can no longer be bound to a symbol.
// CHECK-LABEL: func.func @outlined(
// CHECK:         %[[SUM:.+]] = affine.apply affine_map<(d0, d1) -> (d0 + d1)>
// CHECK-NEXT:    affine.apply affine_map<(d0) -> (d0 * 2)>(%[[SUM]])
func.func @caller(%buffer: memref<16xindex>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c4 = arith.constant 4 : index
  scf.for %i = %c0 to %c4 step %c1 {
    affine.for %j = 0 to 4 {
      %sum = affine.apply affine_map<(d0, d1) -> (d0 + d1)>(%i, %j)
      %index = affine.apply affine_map<()[s0] -> (s0 * 2)>()[%sum]
      memref.store %i, %buffer[%index] : memref<16xindex>
    }
  }
  return
}

module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op) {
    %loop = transform.structured.match ops{["affine.for"]} in %root : (!transform.any_op) -> !transform.any_op
    %function, %call = transform.loop.outline %loop {func_name = "outlined"}
      : (!transform.any_op) -> (!transform.any_op, !transform.any_op)
    transform.yield
  }
}
