// RUN: pyopt %s --transform-interpreter --mlir-print-local-scope | filecheck %s

// The iteration space is split into [0, 5) and [5, 12).
// CHECK-LABEL: func.func @static_split_point(%arg0: tensor<12xf32>, %arg1: tensor<12xf32>) -> tensor<12xf32> {
// CHECK-NEXT:    %[[EXTRACT_SLICE:.+]] = tensor.extract_slice %arg0[0] [5] [1] : tensor<12xf32> to tensor<5xf32>
// CHECK-NEXT:    %[[EXTRACT_SLICE_2:.+]] = tensor.extract_slice %arg1[0] [5] [1] : tensor<12xf32> to tensor<5xf32>
// CHECK-NEXT:    %[[EXP:.+]] = linalg.exp ins(%[[EXTRACT_SLICE]] : tensor<5xf32>) outs(%[[EXTRACT_SLICE_2]] : tensor<5xf32>) -> tensor<5xf32>
// CHECK-NEXT:    %[[INSERT_SLICE:.+]] = tensor.insert_slice %[[EXP]] into %arg1[0] [5] [1] : tensor<5xf32> into tensor<12xf32>
// CHECK-NEXT:    %[[EXTRACT_SLICE_3:.+]] = tensor.extract_slice %arg0[5] [7] [1] : tensor<12xf32> to tensor<7xf32>
// CHECK-NEXT:    %[[EXTRACT_SLICE_4:.+]] = tensor.extract_slice %[[INSERT_SLICE]][5] [7] [1] : tensor<12xf32> to tensor<7xf32>
// CHECK-NEXT:    %[[EXP_2:.+]] = linalg.exp ins(%[[EXTRACT_SLICE_3]] : tensor<7xf32>) outs(%[[EXTRACT_SLICE_4]] : tensor<7xf32>) -> tensor<7xf32>
// CHECK-NEXT:    %[[INSERT_SLICE_2:.+]] = tensor.insert_slice %[[EXP_2]] into %[[INSERT_SLICE]][5] [7] [1] : tensor<7xf32> into tensor<12xf32>
// CHECK-NEXT:    return %[[INSERT_SLICE_2]] : tensor<12xf32>
// CHECK-NEXT:  }
func.func @static_split_point(%input: tensor<12xf32>, %init: tensor<12xf32>) -> tensor<12xf32> {
  %result = linalg.exp ins(%input : tensor<12xf32>) outs(%init : tensor<12xf32>) -> tensor<12xf32>
  return %result : tensor<12xf32>
}

module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op) {
    %op = transform.structured.match ops{["linalg.exp"]} in %root : (!transform.any_op) -> !transform.any_op
    %parts = transform.structured.split %op after 5 {dimension = 0} : !transform.any_op
    transform.yield
  }
}
