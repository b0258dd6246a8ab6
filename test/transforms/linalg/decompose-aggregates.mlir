// RUN: pyopt %s --transform-interpreter --verify-semantics | filecheck %s
// RUN: pyopt %s --one-shot-bufferize=bufferize-function-boundaries --convert-linalg-to-loops --verify-semantics \
// RUN: | filecheck %s --check-prefix=LOOPS

// CHECK-LABEL: func @softmax
// CHECK: arith.maxnumf
// CHECK: math.exp
// CHECK: arith.addf
// CHECK: arith.divf
// LOOPS-LABEL: func @softmax
// LOOPS-NOT: memref.alloc
// LOOPS: %[[MAXIMUM:.*]] = scf.for {{.*}} iter_args
// LOOPS: arith.subf %{{.*}}, %[[MAXIMUM]]
// LOOPS: arith.divf
func.func @softmax(%input: tensor<3x4xf32>, %output: tensor<3x4xf32>) -> tensor<3x4xf32> {
  %result = linalg.softmax dimension(0) ins(%input : tensor<3x4xf32>) outs(%output : tensor<3x4xf32>) -> tensor<3x4xf32>
  return %result : tensor<3x4xf32>
}

// CHECK-LABEL: func @pack
// CHECK: tensor.pad %arg0 low[0, 0] high[3, 1]
// CHECK: %[[TILE:.*]] = linalg.transpose {{.*}} permutation = [1, 0]
// CHECK: tensor.insert_slice %[[TILE]] into %arg1[0, 0, 0, 0] [1, 1, 4, 8]
// LOOPS-LABEL: func @pack
// LOOPS-NOT: memref.alloc
// LOOPS: %[[ELEMENT:.*]] = memref.load %arg0
// LOOPS: arith.select %{{.*}}, %[[ELEMENT]], %arg2
func.func @pack(%source: tensor<5x3xf32>, %dest: tensor<1x1x4x8xf32>, %padding: f32) -> tensor<1x1x4x8xf32> {
  %result = linalg.pack %source padding_value(%padding : f32) inner_dims_pos = [1, 0] inner_tiles = [4, 8]
      into %dest : tensor<5x3xf32> -> tensor<1x1x4x8xf32>
  return %result : tensor<1x1x4x8xf32>
}

// CHECK-LABEL: func @unpack
// CHECK: %[[TILE:.*]] = linalg.transpose {{.*}} permutation = [1, 0]
// CHECK: tensor.extract_slice %[[TILE]][0, 0] [5, 3]
// LOOPS-LABEL: func @unpack
// LOOPS-NOT: memref.alloc
// LOOPS: arith.remui
// LOOPS: memref.load %arg0
func.func @unpack(%source: tensor<1x1x4x8xf32>, %dest: tensor<5x3xf32>) -> tensor<5x3xf32> {
  %result = linalg.unpack %source inner_dims_pos = [1, 0] inner_tiles = [4, 8]
      into %dest : tensor<1x1x4x8xf32> -> tensor<5x3xf32>
  return %result : tensor<5x3xf32>
}

module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op {transform.readonly}) {
    %softmax = transform.structured.match ops{["linalg.softmax"]} in %root : (!transform.any_op) -> !transform.any_op
    %division = transform.structured.decompose_interface %softmax : (!transform.any_op) -> !transform.any_op
    %functions = transform.structured.match ops{["func.func"]} in %root : (!transform.any_op) -> !transform.any_op
    transform.apply_patterns to %functions {
      transform.apply_patterns.linalg.decompose_pack_unpack
    } : !transform.any_op
    transform.yield
  }
}
