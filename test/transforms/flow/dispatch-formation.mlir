// RUN: pyopt %s --split-input-file --verify-diagnostics --verify-semantics \
// RUN:   --iree-flow-dispatch-linalg-on-tensors-pass=explain --cse --canonicalize | filecheck %s

#id = affine_map<(i) -> (i)>

// CHECK-LABEL: @narrowing_after_convolution
// CHECK: flow.dispatch.workgroups[%c6, %c1, %c1](%arg0, %arg1, %arg2) {{.*}} -> %arg2 =
// CHECK: linalg.conv_1d
// CHECK-NOT: linalg.generic
// CHECK: flow.dispatch.workgroups
// CHECK: arith.trunci
func.func @narrowing_after_convolution(%a: tensor<8xi32>, %b: tensor<3xi32>, %c: tensor<6xi32>) -> tensor<6xi8> {
  // expected-note @+1 {{the producer}}
  %p = linalg.conv_1d ins(%a, %b : tensor<8xi32>, tensor<3xi32>) outs(%c : tensor<6xi32>) -> tensor<6xi32>
  %e = tensor.empty() : tensor<6xi8>
  // expected-remark @+1 {{no output of the consumer with that indexing map has the element type i32}}
  %r = linalg.generic {indexing_maps = [#id, #id], iterator_types = ["parallel"]}
      ins(%p : tensor<6xi32>) outs(%e : tensor<6xi8>) {
  ^bb0(%x: i32, %o: i8):
    %t = arith.trunci %x : i32 to i8
    linalg.yield %t : i8
  } -> tensor<6xi8>
  return %r : tensor<6xi8>
}

// CHECK-LABEL: @narrowing_after_contraction
// CHECK: linalg.matvec
// CHECK-NOT: flow.dispatch.workgroups
// CHECK: arith.trunci
func.func @narrowing_after_contraction(%a: tensor<6x3xi32>, %b: tensor<3xi32>, %c: tensor<6xi32>) -> tensor<6xi8> {
  %p = linalg.matvec ins(%a, %b : tensor<6x3xi32>, tensor<3xi32>) outs(%c : tensor<6xi32>) -> tensor<6xi32>
  %e = tensor.empty() : tensor<6xi8>
  %r = linalg.generic {indexing_maps = [#id, #id], iterator_types = ["parallel"]}
      ins(%p : tensor<6xi32>) outs(%e : tensor<6xi8>) {
  ^bb0(%x: i32, %o: i8):
    %t = arith.trunci %x : i32 to i8
    linalg.yield %t : i8
  } -> tensor<6xi8>
  return %r : tensor<6xi8>
}

// CHECK-LABEL: @accumulating_consumer
// CHECK-COUNT-2: flow.dispatch.workgroups
func.func @accumulating_consumer(%a: tensor<8xi32>, %b: tensor<3xi32>, %c: tensor<6xi32>, %d: tensor<6xi32>)
    -> tensor<6xi32> {
  // expected-note @+1 {{the producer}}
  %p = linalg.conv_1d ins(%a, %b : tensor<8xi32>, tensor<3xi32>) outs(%c : tensor<6xi32>) -> tensor<6xi32>
  // expected-remark @+1 {{the consumer reads the output that the producer would have to overwrite}}
  %r = linalg.generic {indexing_maps = [#id, #id], iterator_types = ["parallel"]}
      ins(%p : tensor<6xi32>) outs(%d : tensor<6xi32>) {
  ^bb0(%x: i32, %o: i32):
    %t = arith.addi %x, %o : i32
    linalg.yield %t : i32
  } -> tensor<6xi32>
  return %r : tensor<6xi32>
}

// -----

#id = affine_map<(i, j) -> (i, j)>
#swap = affine_map<(i, j) -> (j, i)>

// CHECK-LABEL: @output_in_another_order
// CHECK-COUNT-2: flow.dispatch.workgroups
func.func @output_in_another_order(%a: tensor<4x4xf32>) -> tensor<4x4xf32> {
  // expected-note @+1 {{the producer}}
  %p = linalg.matmul ins(%a, %a : tensor<4x4xf32>, tensor<4x4xf32>) outs(%a : tensor<4x4xf32>) -> tensor<4x4xf32>
  // expected-remark @+1 {{no output of the consumer has the indexing map of that operand}}
  %r = linalg.generic {indexing_maps = [#id, #swap], iterator_types = ["parallel", "parallel"]}
      ins(%p : tensor<4x4xf32>) outs(%a : tensor<4x4xf32>) {
  ^bb0(%x: f32, %o: f32):
    linalg.yield %x : f32
  } -> tensor<4x4xf32>
  return %r : tensor<4x4xf32>
}

// -----

// Input in the 2022 syntax produces dispatch ops in the 2022 syntax.
// CHECK-LABEL: @of_2022
// CHECK: %[[N:.*]] = tensor.dim %arg0, %c0
// CHECK: flow.dispatch.workgroups[%c4, %[[N]], %c1](%arg0, %[[N]]) : (tensor<?x4xf32>{%[[N]]}, index) -> tensor<?x4xf32>{%[[N]]} =
// CHECK-NEXT: (%arg1: !flow.dispatch.tensor<readonly:?x4xf32>, %arg2: index, %arg3: !flow.dispatch.tensor<writeonly:?x4xf32>)
// CHECK-NEXT: flow.dispatch.tensor.load %arg1, offsets = [0, 0], sizes = [%arg2, 4], strides = [1, 1]
// CHECK-NEXT: linalg.init_tensor [%arg2, 4]
func @of_2022(%a: tensor<?x4xf32>) -> tensor<?x4xf32> {
  %c0 = arith.constant 0 : index
  %n = tensor.dim %a, %c0 : tensor<?x4xf32>
  %e = linalg.init_tensor [%n, 4] : tensor<?x4xf32>
  %r = linalg.exp ins(%a : tensor<?x4xf32>) outs(%e : tensor<?x4xf32>) -> tensor<?x4xf32>
  return %r : tensor<?x4xf32>
}
