// RUN: pyopt %s --split-input-file --linalg-fuse-elementwise-ops --mlir-print-local-scope | filecheck %s

#id = affine_map<(i) -> (i)>
// The producer's index is that of the element which the consumer reads.
// CHECK-LABEL: func @reversed
// CHECK: %[[I:.*]] = linalg.index 0
// CHECK-NEXT: %[[J:.*]] = affine.apply affine_map<{{.*}} + 7)>{{.*}}%[[I]]
// CHECK-NEXT: linalg.yield %[[J]]
// CHECK-NOT: linalg.generic
func.func @reversed(%t: tensor<8xindex>) -> tensor<8xindex> {
  %0 = linalg.generic {indexing_maps = [#id], iterator_types = ["parallel"]} outs(%t : tensor<8xindex>) {
  ^bb0(%o: index):
    %i = linalg.index 0 : index
    linalg.yield %i : index
  } -> tensor<8xindex>
  %1 = linalg.generic {indexing_maps = [affine_map<(i) -> (7 - i)>, #id], iterator_types = ["parallel"]}
      ins(%0 : tensor<8xindex>) outs(%t : tensor<8xindex>) {
  ^bb0(%x: index, %o: index):
    linalg.yield %x : index
  } -> tensor<8xindex>
  return %1 : tensor<8xindex>
}

// -----

// Only the diagonal is written, so the init is still needed.
// CHECK-LABEL: func @diagonal
// CHECK-NOT: tensor.empty
// CHECK: outs(%arg1 :
func.func @diagonal(%v: tensor<4xf32>, %m: tensor<4x4xf32>) -> tensor<4x4xf32> {
  %0 = linalg.generic {indexing_maps = [affine_map<(i) -> (i)>, affine_map<(i) -> (i, i)>],
                       iterator_types = ["parallel"]} ins(%v : tensor<4xf32>) outs(%m : tensor<4x4xf32>) {
  ^bb0(%x: f32, %o: f32):
    linalg.yield %x : f32
  } -> tensor<4x4xf32>
  return %0 : tensor<4x4xf32>
}

// -----

// CHECK-LABEL: func @constant
// CHECK-NEXT: arith.constant dense<{{.}}[1, 4], [2, 5], [3, 6]]> : tensor<3x2xi8>
// CHECK-NEXT: return
func.func @constant(%t: tensor<3x2xi8>) -> tensor<3x2xi8> {
  %c = arith.constant dense<[[1, 2, 3], [4, 5, 6]]> : tensor<2x3xi8>
  %0 = linalg.transpose ins(%c : tensor<2x3xi8>) outs(%t : tensor<3x2xi8>) permutation = [1, 0]
  return %0 : tensor<3x2xi8>
}

// -----

// CHECK-LABEL: func @across_a_reshape
// CHECK: linalg.generic {{.*}} ins(%arg0 : tensor<2x3xf32>)
// CHECK: math.exp
// CHECK-NEXT: arith.negf
// CHECK: tensor.collapse_shape
func.func @across_a_reshape(%a: tensor<2x3xf32>, %b: tensor<6xf32>) -> tensor<6xf32> {
  %0 = linalg.generic {indexing_maps = [affine_map<(i, j) -> (i, j)>, affine_map<(i, j) -> (i, j)>],
      iterator_types = ["parallel", "parallel"]} ins(%a : tensor<2x3xf32>) outs(%a : tensor<2x3xf32>) {
  ^bb0(%x: f32, %o: f32):
    %e = math.exp %x : f32
    linalg.yield %e : f32
  } -> tensor<2x3xf32>
  %1 = tensor.collapse_shape %0 [[0, 1]] : tensor<2x3xf32> into tensor<6xf32>
  %2 = linalg.negf ins(%1 : tensor<6xf32>) outs(%b : tensor<6xf32>) -> tensor<6xf32>
  return %2 : tensor<6xf32>
}

// -----

// CHECK-LABEL: func @collapse_sinks_below_pad
// CHECK: tensor.pad %arg0 low[1, 0, 0] high[2, 0, 0]
// CHECK: tensor.collapse_shape {{.*}} tensor<5x3x4xi32> into tensor<5x12xi32>
func.func @collapse_sinks_below_pad(%t: tensor<2x3x4xi32>, %v: i32) -> tensor<5x12xi32> {
  %0 = tensor.collapse_shape %t [[0], [1, 2]] : tensor<2x3x4xi32> into tensor<2x12xi32>
  %1 = tensor.pad %0 low[1, 0] high[2, 0] {
  ^bb0(%i: index, %j: index):
    tensor.yield %v : i32
  } : tensor<2x12xi32> to tensor<5x12xi32>
  return %1 : tensor<5x12xi32>
}

// CHECK-LABEL: func @expansion_rises_only_above_other_dimensions
// CHECK: tensor.expand_shape %arg0 {{.*}} into tensor<2x3x4xi32>
// CHECK: tensor.pad {{.*}} low[1, 0, 0] high[1, 0, 0]
// CHECK: %[[PADDED:.*]] = tensor.pad %arg0 low[0, 1] high[0, 2]
// CHECK: tensor.expand_shape %[[PADDED]]
func.func @expansion_rises_only_above_other_dimensions(%t: tensor<2x12xi32>, %v: i32)
    -> (tensor<4x3x4xi32>, tensor<2x3x5xi32>) {
  %0 = tensor.pad %t low[1, 0] high[1, 0] {
  ^bb0(%i: index, %j: index):
    tensor.yield %v : i32
  } : tensor<2x12xi32> to tensor<4x12xi32>
  %1 = tensor.expand_shape %0 [[0], [1, 2]] output_shape [4, 3, 4] : tensor<4x12xi32> into tensor<4x3x4xi32>
  %2 = tensor.pad %t low[0, 1] high[0, 2] {
  ^bb0(%i: index, %j: index):
    tensor.yield %v : i32
  } : tensor<2x12xi32> to tensor<2x15xi32>
  %3 = tensor.expand_shape %2 [[0], [1, 2]] output_shape [2, 3, 5] : tensor<2x15xi32> into tensor<2x3x5xi32>
  return %1, %3 : tensor<4x3x4xi32>, tensor<2x3x5xi32>
}

// CHECK-LABEL: func @reshapes_change_places
// CHECK-NEXT: tensor.expand_shape %arg0 {{.*}} into tensor<2x3x3x4x2x3xi32>
// CHECK-NEXT: tensor.collapse_shape {{.*}} into tensor<6x3x4x2x3xi32>
func.func @reshapes_change_places(%t: tensor<2x3x3x4x6xi32>) -> tensor<6x3x4x2x3xi32> {
  %0 = tensor.collapse_shape %t [[0, 1], [2, 3], [4]] : tensor<2x3x3x4x6xi32> into tensor<6x12x6xi32>
  %1 = tensor.expand_shape %0 [[0], [1, 2], [3, 4]] output_shape [6, 3, 4, 2, 3]
    : tensor<6x12x6xi32> into tensor<6x3x4x2x3xi32>
  return %1 : tensor<6x3x4x2x3xi32>
}

// -----

#id = affine_map<(i) -> (i)>
// CHECK-LABEL: func @init_that_the_producer_reads
// CHECK: linalg.generic {{.*}} outs(%arg0, %arg1 :
// CHECK: linalg.generic {{.*}} ins(%arg1 : tensor<4xf32>) outs(%arg2 :
// CHECK-NOT: linalg.generic
func.func @init_that_the_producer_reads(%a: tensor<4xf32>, %b: tensor<4xf32>, %c: tensor<4x2xf32>)
    -> (tensor<4xf32>, tensor<4x2xf32>) {
  %0 = linalg.generic {indexing_maps = [#id], iterator_types = ["parallel"]} outs(%a : tensor<4xf32>) {
  ^bb0(%o: f32):
    %x = arith.negf %o : f32
    linalg.yield %x : f32
  } -> tensor<4xf32>
  %1 = linalg.generic {indexing_maps = [#id, #id], iterator_types = ["parallel"]}
      ins(%0 : tensor<4xf32>) outs(%b : tensor<4xf32>) {
  ^bb0(%i: f32, %o: f32):
    %x = arith.addf %i, %o : f32
    linalg.yield %x : f32
  } -> tensor<4xf32>
  %2 = linalg.generic {indexing_maps = [#id], iterator_types = ["parallel"]} outs(%b : tensor<4xf32>) {
  ^bb0(%o: f32):
    %x = arith.negf %o : f32
    linalg.yield %x : f32
  } -> tensor<4xf32>
  %3 = linalg.generic {indexing_maps = [affine_map<(i, j) -> (i)>, affine_map<(i, j) -> (i, j)>],
                       iterator_types = ["parallel", "parallel"]}
      ins(%2 : tensor<4xf32>) outs(%c : tensor<4x2xf32>) {
  ^bb0(%i: f32, %o: f32):
    %x = arith.addf %i, %o : f32
    linalg.yield %x : f32
  } -> tensor<4x2xf32>
  return %1, %3 : tensor<4xf32>, tensor<4x2xf32>
}
