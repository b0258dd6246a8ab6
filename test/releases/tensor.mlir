// RUN: pyopt %s --emit-release=22 | filecheck %s --check-prefix=NEW
// RUN: pyopt %s --emit-release=16 | filecheck %s --check-prefix=OLD

// NEW: %[[SIZE:.*]] = tensor.dim %arg0
// NEW: %[[FOUR:.*]] = arith.constant 4
// NEW: %[[ROWS:.*]] = arith.divui %[[SIZE]], %[[FOUR]]
// NEW: output_shape [%[[ROWS]], 4, 2, 3]

// OLD: func.func @expand
// OLD-NEXT: tensor.expand_shape %arg0 {{\[}}[0, 1], [2, 3]] : tensor<?x6xf32> into tensor<?x4x2x3xf32>
func.func @expand(%t: tensor<?x6xf32>) -> tensor<?x4x2x3xf32> {
  %0 = tensor.expand_shape %t [[0, 1], [2, 3]] : tensor<?x6xf32> into tensor<?x4x2x3xf32>
  return %0 : tensor<?x4x2x3xf32>
}
