// RUN: pyopt %s --transform-interpreter --verify-semantics | filecheck %s

// Each function has the name of the pattern set that is applied to it.

// CHECK-LABEL: func.func @lower_bitcast(
// CHECK-COUNT-2: vector.bitcast {{.*}} : vector<1xi64> to vector<2xi32>
func.func @lower_bitcast(%a: vector<2x1xi64>) -> vector<2x2xi32> {
  %r = vector.bitcast %a : vector<2x1xi64> to vector<2x2xi32>
  return %r : vector<2x2xi32>
}

// CHECK-LABEL: func.func @lower_create_mask(
// CHECK: vector.create_mask %arg0 : vector<3xi1>
// CHECK-COUNT-2: arith.select
func.func @lower_create_mask(%i: index) -> vector<2x3xi1> {
  %r = vector.create_mask %i, %i : vector<2x3xi1>
  return %r : vector<2x3xi1>
}

// CHECK-LABEL: func.func @lower_masks(
// CHECK: dense<{{..}}true, true, false], [false, false, false]]>
func.func @lower_masks() -> vector<2x3xi1> {
  %r = vector.constant_mask [1, 2] : vector<2x3xi1>
  return %r : vector<2x3xi1>
}

// CHECK-LABEL: func.func @materialize_masks(
// CHECK: arith.constant dense<[0, 1, 2]> : vector<3xi64>
// CHECK: arith.cmpi sgt
func.func @materialize_masks(%i: index) -> vector<3xi1> {
  %r = vector.create_mask %i : vector<3xi1>
  return %r : vector<3xi1>
}

// CHECK-LABEL: func.func @lower_gather(
// CHECK-COUNT-2: vector.gather {{.*}} into vector<3xf32>
func.func @lower_gather(%t: tensor<8xf32>, %i: index, %k: vector<2x3xi32>, %m: vector<2x3xi1>, %a: vector<2x3xf32>) -> vector<2x3xf32> {
  %r = vector.gather %t[%i][%k], %m, %a
    : tensor<8xf32>, vector<2x3xi32>, vector<2x3xi1>, vector<2x3xf32> into vector<2x3xf32>
  return %r : vector<2x3xf32>
}

// CHECK-LABEL: func.func @unroll_from_elements(
// CHECK: vector.from_elements %arg0, %arg1 : vector<2xf32>
// CHECK: vector.from_elements %arg1, %arg0 : vector<2xf32>
func.func @unroll_from_elements(%a: f32, %b: f32) -> vector<2x2xf32> {
  %r = vector.from_elements %a, %b, %b, %a : vector<2x2xf32>
  return %r : vector<2x2xf32>
}

// CHECK-LABEL: func.func @unroll_to_elements(
// CHECK: %[[ROW:.+]] = vector.extract %arg0[1]
// CHECK: %[[LANES:.+]]:2 = vector.to_elements %[[ROW]] : vector<2xf32>
// CHECK: return %[[LANES]]#0
func.func @unroll_to_elements(%a: vector<2x2xf32>) -> f32 {
  %x, %y, %r, %z = vector.to_elements %a : vector<2x2xf32>
  return %r : f32
}

// CHECK-LABEL: func.func @lower_scan(
// CHECK-COUNT-2: arith.addi {{.*}} : vector<1xi32>
func.func @lower_scan(%a: vector<3xi32>, %b: vector<i32>) -> vector<3xi32> {
  %r, %last = vector.scan <add>, %a, %b {inclusive = true, reduction_dim = 0} : vector<3xi32>, vector<i32>
  return %r : vector<3xi32>
}

// CHECK-LABEL: func.func @lower_interleave(
// CHECK-COUNT-2: vector.interleave {{.*}} : vector<2xf32> -> vector<4xf32>
func.func @lower_interleave(%a: vector<2x2xf32>) -> vector<2x4xf32> {
  %r = vector.interleave %a, %a : vector<2x2xf32> -> vector<2x4xf32>
  return %r : vector<2x4xf32>
}

// CHECK-LABEL: func.func @interleave_to_shuffle(
// CHECK: vector.shuffle %arg0, %arg1 [0, 2, 1, 3]
func.func @interleave_to_shuffle(%a: vector<2xf32>, %b: vector<2xf32>) -> vector<4xf32> {
  %r = vector.interleave %a, %b : vector<2xf32> -> vector<4xf32>
  return %r : vector<4xf32>
}

// CHECK-LABEL: func.func @elementwise_to_vector(
// CHECK: vector.outerproduct %arg0, %arg1
func.func @elementwise_to_vector(%a: vector<2xi32>, %b: vector<3xi32>) -> vector<2x3xi32> {
  %rows = vector.broadcast %a : vector<2xi32> to vector<3x2xi32>
  %lhs = vector.transpose %rows, [1, 0] : vector<3x2xi32> to vector<2x3xi32>
  %rhs = vector.broadcast %b : vector<3xi32> to vector<2x3xi32>
  %r = arith.muli %rhs, %lhs : vector<2x3xi32>
  return %r : vector<2x3xi32>
}

// CHECK-LABEL: func.func @sink_ops(
// CHECK: %[[SQUARE:.+]] = arith.muli %arg0, %arg0 : i32
// CHECK: vector.broadcast %[[SQUARE]]
func.func @sink_ops(%a: i32) -> vector<4xi32> {
  %x = vector.broadcast %a : i32 to vector<4xi32>
  %r = arith.muli %x, %x : vector<4xi32>
  return %r : vector<4xi32>
}

// CHECK-LABEL: func.func @sink_mem_ops(
// CHECK: memref.load %arg0[%c2]
// CHECK: memref.store %arg1, %arg0[%c0]
func.func @sink_mem_ops(%m: memref<8xi32>, %a: i32) -> i32 {
  %c0 = arith.constant 0 : index
  %row = vector.load %m[%c0] : memref<8xi32>, vector<4xi32>
  %x = vector.broadcast %a : i32 to vector<1xi32>
  vector.store %x, %m[%c0] : memref<8xi32>, vector<1xi32>
  %r = vector.extract %row[2] : i32 from vector<4xi32>
  return %r : i32
}

// CHECK-LABEL: func.func @rank_reducing_subview_patterns(
// CHECK: %[[VIEW:.+]] = memref.subview {{.*}} to memref<4xi32
// CHECK: vector.transfer_read %[[VIEW]][%c0], {{.*}}, vector<4xi32>
func.func @rank_reducing_subview_patterns(%m: memref<1x4x1xi32>, %a: i32) -> vector<4x1xi32> {
  %c0 = arith.constant 0 : index
  %r = vector.transfer_read %m[%c0, %c0, %c0], %a : memref<1x4x1xi32>, vector<4x1xi32>
  return %r : vector<4x1xi32>
}

// CHECK-LABEL: func.func @drop_inner_most_unit_dims_from_xfer_ops(
// CHECK: %[[VIEW:.+]] = memref.subview {{.*}} to memref<1x4xi32
// CHECK: vector.transfer_read %[[VIEW]][%c0, %c0], {{.*}}, vector<4xi32>
func.func @drop_inner_most_unit_dims_from_xfer_ops(%m: memref<1x4x1xi32>, %a: i32) -> vector<4x1xi32> {
  %c0 = arith.constant 0 : index
  %r = vector.transfer_read %m[%c0, %c0, %c0], %a : memref<1x4x1xi32>, vector<4x1xi32>
  return %r : vector<4x1xi32>
}

// CHECK-LABEL: func.func @drop_unit_dims_with_shape_cast(
// CHECK: arith.muli {{.*}} : vector<2x3xi32>
func.func @drop_unit_dims_with_shape_cast(%a: vector<2x1x3xi32>) -> vector<2x1x3xi32> {
  %r = arith.muli %a, %a : vector<2x1x3xi32>
  return %r : vector<2x1x3xi32>
}

!op = !transform.any_op
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !op) {
    %all = transform.structured.match ops{["func.func"]} in %root : (!op) -> !op
    %f:16 = transform.split_handle %all
      : (!op) -> (!op, !op, !op, !op, !op, !op, !op, !op, !op, !op, !op, !op, !op, !op, !op, !op)
    transform.apply_patterns to %f#0 { transform.apply_patterns.vector.lower_bitcast } : !op
    transform.apply_patterns to %f#1 { transform.apply_patterns.vector.lower_create_mask } : !op
    transform.apply_patterns to %f#2 { transform.apply_patterns.vector.lower_masks } : !op
    transform.apply_patterns to %f#3 { transform.apply_patterns.vector.materialize_masks } : !op
    transform.apply_patterns to %f#4 { transform.apply_patterns.vector.lower_gather } : !op
    transform.apply_patterns to %f#5 { transform.apply_patterns.vector.unroll_from_elements } : !op
    transform.apply_patterns to %f#6 { transform.apply_patterns.vector.unroll_to_elements } : !op
    transform.apply_patterns to %f#7 { transform.apply_patterns.vector.lower_scan } : !op
    transform.apply_patterns to %f#8 { transform.apply_patterns.vector.lower_interleave } : !op
    transform.apply_patterns to %f#9 { transform.apply_patterns.vector.interleave_to_shuffle } : !op
    transform.apply_patterns to %f#10 { transform.apply_patterns.vector.elementwise_to_vector } : !op
    transform.apply_patterns to %f#11 { transform.apply_patterns.vector.sink_ops } : !op
    transform.apply_patterns to %f#12 { transform.apply_patterns.vector.sink_mem_ops } : !op
    transform.apply_patterns to %f#13 { transform.apply_patterns.vector.rank_reducing_subview_patterns } : !op
    transform.apply_patterns to %f#14 { transform.apply_patterns.vector.drop_inner_most_unit_dims_from_xfer_ops } : !op
    transform.apply_patterns to %f#15 { transform.apply_patterns.vector.drop_unit_dims_with_shape_cast } : !op
    transform.yield
  }
}
