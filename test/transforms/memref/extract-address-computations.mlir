// RUN: pyopt %s --transform-interpreter --verify-semantics | filecheck %s

// CHECK: #[[$CLAMPED:.*]] = affine_map<()[s0, s1] -> (s0 - s1, 0)>

// CHECK-LABEL: @out_of_bounds
// CHECK: %[[SIZE:.*]] = affine.max #[[$CLAMPED]]
// CHECK: %[[VIEW:.*]] = memref.subview %arg0[%arg1] [%[[SIZE]]] [1]
// CHECK: vector.transfer_read %[[VIEW]]
func.func @out_of_bounds(%m: memref<?xf32>, %i: index, %j: index, %padding: f32) -> vector<4xf32> {
  %v = vector.transfer_read %m[%i], %padding : memref<?xf32>, vector<4xf32>
  vector.transfer_write %v, %m[%j] : vector<4xf32>, memref<?xf32>
  return %v : vector<4xf32>
}

// CHECK-LABEL: @masked
// CHECK: affine.max
// CHECK: vector.transfer_write %arg3, %subview
// CHECK: vector.transfer_write %arg3, %arg0[%arg1]
func.func @masked(%m: memref<?xf32>, %i: index, %count: index, %v: vector<4xf32>) {
  %mask = vector.create_mask %count : vector<4xi1>
  %c7 = arith.constant 7 : index
  vector.transfer_write %v, %m[%c7], %mask {in_bounds = [true]} : vector<4xf32>, memref<?xf32>
  vector.mask %mask {
    vector.transfer_write %v, %m[%i] {in_bounds = [true]} : vector<4xf32>, memref<?xf32>
  } : vector<4xi1>
  return
}

// CHECK-LABEL: @in_bounds
// CHECK-NOT: affine.max
// CHECK: memref.subview
func.func @in_bounds(%m: memref<?xf32>, %i: index, %v: vector<4xf32>) {
  vector.transfer_write %v, %m[%i] {in_bounds = [true]} : vector<4xf32>, memref<?xf32>
  return
}

module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op) {
    %functions = transform.structured.match ops{["func.func"]} in %root : (!transform.any_op) -> !transform.any_op
    transform.apply_patterns to %functions {
      transform.apply_patterns.memref.extract_address_computations
    } : !transform.any_op
    transform.yield
  }
}
