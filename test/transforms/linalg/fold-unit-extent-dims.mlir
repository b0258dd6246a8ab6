// RUN: pyopt %s --linalg-fold-unit-extent-dims --verify-semantics | filecheck %s --check-prefix=RESHAPE
// RUN: pyopt %s --linalg-fold-unit-extent-dims=use-rank-reducing-slices --verify-semantics \
// RUN: | filecheck %s --check-prefix=SLICE
// RUN: pyopt %s --transform-interpreter=entry-point=reshapes --verify-semantics | filecheck %s --check-prefix=RESHAPE
// RUN: pyopt %s --transform-interpreter=entry-point=slices --verify-semantics | filecheck %s --check-prefix=SLICE

// RESHAPE-LABEL: func @sum_rows
// RESHAPE: tensor.collapse_shape %arg0 {{\[}}[0, 1], [2]] : tensor<1x3x?xindex> into tensor<3x?xindex>
// RESHAPE: iterator_types = ["parallel", "reduction"]
// RESHAPE:   linalg.index 1
// RESHAPE: tensor.expand_shape %{{.*}} output_shape [1, 3]
// SLICE-LABEL: func @sum_rows
// SLICE: tensor.extract_slice %arg0{{.*}} to tensor<3x?xindex>
// SLICE: iterator_types = ["parallel", "reduction"]
// SLICE: tensor.insert_slice %{{.*}} into %arg1[0, 0] [1, 3] [1, 1] : tensor<3xindex> into
func.func @sum_rows(%input: tensor<1x3x?xindex>, %init: tensor<1x3xindex>) -> tensor<1x3xindex> {
  %result = linalg.generic {
      indexing_maps = [affine_map<(b, i, j) -> (b, i, j)>, affine_map<(b, i, j) -> (b, i)>],
      iterator_types = ["parallel", "parallel", "reduction"]}
      ins(%input : tensor<1x3x?xindex>) outs(%init : tensor<1x3xindex>) {
  ^bb0(%in: index, %out: index):
    %j = linalg.index 2 : index
    %weighted = arith.muli %in, %j : index
    %sum = arith.addi %out, %weighted : index
    linalg.yield %sum : index
  } -> tensor<1x3xindex>
  return %result : tensor<1x3xindex>
}

// RESHAPE-LABEL: func @pad
// RESHAPE: tensor.pad %{{.*}} low[2] high[1]
// RESHAPE: tensor.expand_shape
// SLICE-LABEL: func @pad
// SLICE: tensor.pad %{{.*}} low[2] high[1]
// SLICE: tensor.insert_slice
func.func @pad(%source: tensor<?x1xf32>) -> tensor<?x1xf32> {
  %padded = tensor.pad %source low[2, 0] high[1, 0] {
  ^bb0(%i: index, %j: index):
    %one = arith.constant 1.0 : f32
    tensor.yield %one : f32
  } : tensor<?x1xf32> to tensor<?x1xf32>
  return %padded : tensor<?x1xf32>
}

module attributes {transform.with_named_sequence} {
  transform.named_sequence @reshapes(%root: !transform.any_op {transform.readonly}) {
    %functions = transform.structured.match ops{["func.func"]} in %root : (!transform.any_op) -> !transform.any_op
    transform.apply_patterns to %functions {
      transform.apply_patterns.linalg.fold_unit_extent_dims_via_reshapes
    } : !transform.any_op
    transform.yield
  }
  transform.named_sequence @slices(%root: !transform.any_op {transform.readonly}) {
    %functions = transform.structured.match ops{["func.func"]} in %root : (!transform.any_op) -> !transform.any_op
    transform.apply_patterns to %functions {
      transform.apply_patterns.linalg.fold_unit_extent_dims_via_slices
    } : !transform.any_op
    transform.yield
  }
}
