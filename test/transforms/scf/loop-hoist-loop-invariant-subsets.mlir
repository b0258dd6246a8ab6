// RUN: pyopt %s --transform-interpreter --mlir-print-local-scope | filecheck %s

// The loop carries the slice, which is extracted before it and inserted after it.
// CHECK-LABEL: func.func @invariant_slice(%arg0: tensor<8xf32>) -> tensor<8xf32> {
// CHECK-NEXT:    %[[C0:.+]] = arith.constant 0 : index
// CHECK-NEXT:    %[[C1:.+]] = arith.constant 1 : index
// CHECK-NEXT:    %[[C3:.+]] = arith.constant 3 : index
// CHECK-NEXT:    %[[EXTRACT_SLICE:.+]] = tensor.extract_slice %arg0[2] [4] [1] : tensor<8xf32> to tensor<4xf32>
// CHECK-NEXT:    %[[FOR:.+]]:2 = scf.for %arg1 = %[[C0]] to %[[C3]] step %[[C1]] iter_args(%arg2 = %arg0, %arg3 = %[[EXTRACT_SLICE]]) -> (tensor<8xf32>, tensor<4xf32>) {
// CHECK-NEXT:      %[[MULF:.+]] = arith.mulf %arg3, %arg3 : tensor<4xf32>
// CHECK-NEXT:      scf.yield %arg2, %[[MULF]] : tensor<8xf32>, tensor<4xf32>
// CHECK-NEXT:    }
// CHECK-NEXT:    %[[INSERT_SLICE:.+]] = tensor.insert_slice %[[FOR]]#1 into %[[FOR]]#0[2] [4] [1] : tensor<4xf32> into tensor<8xf32>
// CHECK-NEXT:    return %[[INSERT_SLICE]] : tensor<8xf32>
// CHECK-NEXT:  }
func.func @invariant_slice(%init: tensor<8xf32>) -> tensor<8xf32> {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c3 = arith.constant 3 : index
  %result = scf.for %i = %c0 to %c3 step %c1 iter_args(%tensor = %init) -> tensor<8xf32> {
    %slice = tensor.extract_slice %tensor[2] [4] [1] : tensor<8xf32> to tensor<4xf32>
    %squared = arith.mulf %slice, %slice : tensor<4xf32>
    %updated = tensor.insert_slice %squared into %tensor[2] [4] [1] : tensor<4xf32> into tensor<8xf32>
    scf.yield %updated : tensor<8xf32>
  }
  return %result : tensor<8xf32>
}

module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op) {
    %loop = transform.structured.match ops{["scf.for"]} in %root : (!transform.any_op) -> !transform.any_op
    transform.loop.hoist_loop_invariant_subsets %loop : !transform.any_op
    transform.yield
  }
}
