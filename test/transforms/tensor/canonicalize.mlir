// RUN: pyopt %s --canonicalize=test-convergence | filecheck %s

// CHECK-LABEL: @constant_slice_keeps_its_dropped_dimension
// CHECK: tensor.extract_slice %arg0[0, 0, 2] [1, 4, 1] [1, 1, 1] : tensor<?x?x?xf32> to tensor<1x4xf32>
func.func @constant_slice_keeps_its_dropped_dimension(%t: tensor<?x?x?xf32>) -> tensor<?x4xf32> {
  %c1 = arith.constant 1 : index
  %0 = tensor.extract_slice %t[0, 0, 2] [%c1, 4, 1] [1, 1, 1] : tensor<?x?x?xf32> to tensor<?x4xf32>
  return %0 : tensor<?x4xf32>
}

// CHECK-LABEL: @shifting_pad_stays
// CHECK: tensor.pad
func.func @shifting_pad_stays(%t: tensor<4xf32>, %x: f32) -> tensor<4xf32> {
  %0 = tensor.pad %t low[1] high[-1] {
  ^bb0(%i: index):
    tensor.yield %x : f32
  } : tensor<4xf32> to tensor<4xf32>
  return %0 : tensor<4xf32>
}

// CHECK-LABEL: @generate_that_reads_stays
// CHECK: tensor.generate
// CHECK: memref.store
// CHECK-NEXT: tensor.extract
func.func @generate_that_reads_stays(%m: memref<4xf32>, %x: f32, %at: index) -> f32 {
  %0 = tensor.generate {
  ^bb0(%i: index):
    %v = memref.load %m[%i] : memref<4xf32>
    tensor.yield %v : f32
  } : tensor<4xf32>
  memref.store %x, %m[%at] : memref<4xf32>
  %1 = tensor.extract %0[%at] : tensor<4xf32>
  return %1 : f32
}

// CHECK-LABEL: @strided_insert_of_pad
// CHECK: tensor.insert_slice %arg0 into %{{.*}}[7] [2] [3]
func.func @strided_insert_of_pad(%t: tensor<2xf32>, %x: f32, %init: tensor<16xf32>) -> tensor<16xf32> {
  %pad = tensor.pad %t low[2] high[0] {
  ^bb0(%i: index):
    tensor.yield %x : f32
  } : tensor<2xf32> to tensor<4xf32>
  %fill = linalg.fill ins(%x : f32) outs(%init : tensor<16xf32>) -> tensor<16xf32>
  %0 = tensor.insert_slice %pad into %fill[1] [4] [3] : tensor<4xf32> into tensor<16xf32>
  return %0 : tensor<16xf32>
}

// CHECK-LABEL: @copy_of_a_diagonal_stays
// CHECK: linalg.generic
#diagonal = affine_map<(i) -> (i, i)>
func.func @copy_of_a_diagonal_stays(%a: tensor<4x4xf32>, %b: tensor<4x4xf32>) -> tensor<4x4xf32> {
  %0 = linalg.generic {indexing_maps = [#diagonal, #diagonal], iterator_types = ["parallel"]}
      ins(%a : tensor<4x4xf32>) outs(%b : tensor<4x4xf32>) {
  ^bb0(%x: f32, %y: f32):
    linalg.yield %x : f32
  } -> tensor<4x4xf32>
  return %0 : tensor<4x4xf32>
}

// CHECK-LABEL: @converting_copy_of_fill_stays
// CHECK: linalg.copy {cast = #linalg.type_fn<cast_unsigned>}
func.func @converting_copy_of_fill_stays(%x: i8, %a: tensor<4xi8>, %b: tensor<4xi32>) -> tensor<4xi32> {
  %fill = linalg.fill ins(%x : i8) outs(%a : tensor<4xi8>) -> tensor<4xi8>
  %0 = linalg.copy {cast = #linalg.type_fn<cast_unsigned>} ins(%fill : tensor<4xi8>) outs(%b : tensor<4xi32>)
      -> tensor<4xi32>
  return %0 : tensor<4xi32>
}

// The destination may be shorter than what was packed.
// CHECK-LABEL: @unpack_to_unknown_size_stays
// CHECK: linalg.unpack
func.func @unpack_to_unknown_size_stays(%t: tensor<?xf32>, %tiles: tensor<?x4xf32>, %dest: tensor<?xf32>)
    -> tensor<?xf32> {
  %0 = linalg.pack %t inner_dims_pos = [0] inner_tiles = [4] into %tiles : tensor<?xf32> -> tensor<?x4xf32>
  %1 = linalg.unpack %0 inner_dims_pos = [0] inner_tiles = [4] into %dest : tensor<?x4xf32> -> tensor<?xf32>
  return %1 : tensor<?xf32>
}

// CHECK-LABEL: @slice_within_the_last_tile
// CHECK: %[[DEST:.*]] = tensor.extract_slice %arg1[0] [6] [1]
// CHECK: linalg.unpack {{.*}} into %[[DEST]] : tensor<2x4xf32> -> tensor<6xf32>
func.func @slice_within_the_last_tile(%t: tensor<2x4xf32>, %dest: tensor<8xf32>) -> tensor<6xf32> {
  %0 = linalg.unpack %t inner_dims_pos = [0] inner_tiles = [4] into %dest : tensor<2x4xf32> -> tensor<8xf32>
  %1 = tensor.extract_slice %0[0] [6] [1] : tensor<8xf32> to tensor<6xf32>
  return %1 : tensor<6xf32>
}

// CHECK-LABEL: @clashing_sizes_stay_hidden
// CHECK: linalg.copy ins(%{{.*}} : tensor<?xf32>)
func.func @clashing_sizes_stay_hidden(%a: tensor<3xf32>, %b: tensor<4xf32>) -> tensor<?xf32> {
  %x = tensor.cast %a : tensor<3xf32> to tensor<?xf32>
  %y = tensor.cast %b : tensor<4xf32> to tensor<?xf32>
  %0 = linalg.copy ins(%x : tensor<?xf32>) outs(%y : tensor<?xf32>) -> tensor<?xf32>
  return %0 : tensor<?xf32>
}

// CHECK-LABEL: @one_cast_refines_both_sides
// CHECK: linalg.transpose ins(%arg0 : tensor<2x3xf32>) outs(%{{.*}} : tensor<3x2xf32>)
func.func @one_cast_refines_both_sides(%a: tensor<2x3xf32>, %b: tensor<?x?xf32>) -> tensor<?x?xf32> {
  %x = tensor.cast %a : tensor<2x3xf32> to tensor<?x?xf32>
  %0 = linalg.transpose ins(%x : tensor<?x?xf32>) outs(%b : tensor<?x?xf32>) permutation = [1, 0]
  return %0 : tensor<?x?xf32>
}

// CHECK-LABEL: @elements_of_a_sparse_constant
// CHECK: return %c7_i32, %c0_i32
func.func @elements_of_a_sparse_constant() -> (i32, i32) {
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %t = arith.constant sparse<[[0, 0], [1, 2]], [5, 7]> : tensor<1000000x1000000xi32>
  %0 = tensor.extract %t[%c1, %c2] : tensor<1000000x1000000xi32>
  %1 = tensor.extract %t[%c2, %c1] : tensor<1000000x1000000xi32>
  return %0, %1 : i32, i32
}
