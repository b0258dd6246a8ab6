// RUN: pyopt %s --resolve-shaped-type-result-dims --mlir-print-local-scope | filecheck %s

// CHECK-LABEL: @through_pad_and_collapse
// CHECK: %[[ROWS:.*]] = tensor.dim %arg0
// CHECK: %[[PADDED:.*]] = affine.apply affine_map<()[s0] -> (s0 + 3)>()[%[[ROWS]]]
// CHECK: %[[SIZE:.*]] = affine.apply affine_map<()[s0] -> (s0 * 4)>()[%[[PADDED]]]
// CHECK: return %[[SIZE]]
func.func @through_pad_and_collapse(%t: tensor<?x4xf32>, %x: f32) -> index {
  %c0 = arith.constant 0 : index
  %p = tensor.pad %t low[1, 0] high[2, 0] {
  ^bb0(%i: index, %j: index):
    tensor.yield %x : f32
  } : tensor<?x4xf32> to tensor<?x4xf32>
  %flat = tensor.collapse_shape %p [[0, 1]] : tensor<?x4xf32> into tensor<?xf32>
  %size = tensor.dim %flat, %c0 : tensor<?xf32>
  return %size : index
}

// The loops need not reach the end of a dimension that an expression indexes.
// CHECK-LABEL: @result_indexed_by_a_sum
// CHECK: %[[SIZE:.*]] = tensor.dim %arg1
// CHECK: return %[[SIZE]]
func.func @result_indexed_by_a_sum(%a: tensor<?x?xf32>, %b: tensor<?xf32>) -> index {
  %c0 = arith.constant 0 : index
  %0 = linalg.generic {indexing_maps = [affine_map<(i, j) -> (i, j)>, affine_map<(i, j) -> (i + j)>],
                       iterator_types = ["reduction", "reduction"]}
      ins(%a : tensor<?x?xf32>) outs(%b : tensor<?xf32>) {
  ^bb0(%x: f32, %y: f32):
    %sum = arith.addf %x, %y : f32
    linalg.yield %sum : f32
  } -> tensor<?xf32>
  %size = tensor.dim %0, %c0 : tensor<?xf32>
  return %size : index
}
