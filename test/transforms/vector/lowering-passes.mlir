// RUN: pyopt %s --lower-vector-mask --lower-vector-multi-reduction=lowering-strategy=inner-reduction \
// RUN:   --verify-semantics | filecheck %s

// CHECK-LABEL: func.func @sum_rows
// CHECK-NOT: vector.mask
// CHECK: vector.transfer_read %arg0[%c0, %c0], %arg2, %{{.*}} : memref<2x4xi32>, vector<2x4xi32>
// CHECK-COUNT-2: vector.reduction <add>
func.func @sum_rows(%input: memref<2x4xi32>, %init: vector<2xi32>, %padding: i32) -> vector<2xi32> {
  %c0 = arith.constant 0 : index
  %mask = vector.constant_mask [2, 3] : vector<2x4xi1>
  %rows = vector.mask %mask {
    vector.transfer_read %input[%c0, %c0], %padding : memref<2x4xi32>, vector<2x4xi32>
  } : vector<2x4xi1> -> vector<2x4xi32>
  %sums = vector.multi_reduction <add>, %rows, %init [1] : vector<2x4xi32> to vector<2xi32>
  return %sums : vector<2xi32>
}
