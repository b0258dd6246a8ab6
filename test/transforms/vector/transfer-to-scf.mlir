// RUN: pyopt %s --transform-interpreter --mlir-print-local-scope | filecheck %s

// With full_unroll, each row is a 1-D read under a bounds check.
// CHECK-LABEL: func.func @unrolled(%arg0: memref<?x?xf32>, %arg1: index, %arg2: index, %arg3: f32) -> vector<2x3xf32> {
// CHECK-NEXT:    %[[C0:.+]] = arith.constant 0 : index
// CHECK-NEXT:    %[[BROADCAST:.+]] = vector.broadcast %arg3 : f32 to vector<2x3xf32>
// CHECK-NEXT:    %[[DIM:.+]] = memref.dim %arg0, %[[C0]] : memref<?x?xf32>
// CHECK-NEXT:    %[[CMPI:.+]] = arith.cmpi sgt, %[[DIM]], %arg1 : index
// CHECK-NEXT:    %[[IF:.+]] = scf.if %[[CMPI]] -> (vector<2x3xf32>) {
// CHECK-NEXT:      %[[TRANSFER_READ:.+]] = vector.transfer_read %arg0[%arg1, %arg2], %arg3 : memref<?x?xf32>, vector<3xf32>
// CHECK-NEXT:      %[[INSERT:.+]] = vector.insert %[[TRANSFER_READ]], %[[BROADCAST]] [0] : vector<3xf32> into vector<2x3xf32>
// CHECK-NEXT:      scf.yield %[[INSERT]] : vector<2x3xf32>
// CHECK-NEXT:    } else {
// CHECK-NEXT:      scf.yield %[[BROADCAST]] : vector<2x3xf32>
// CHECK-NEXT:    }
// CHECK-NEXT:    %[[DIM_2:.+]] = memref.dim %arg0, %[[C0]] : memref<?x?xf32>
// CHECK-NEXT:    %[[APPLY:.+]] = affine.apply affine_map<()[s0] -> (s0 + 1)>()[%arg1]
// CHECK-NEXT:    %[[CMPI_2:.+]] = arith.cmpi sgt, %[[DIM_2]], %[[APPLY]] : index
// CHECK-NEXT:    %[[IF_2:.+]] = scf.if %[[CMPI_2]] -> (vector<2x3xf32>) {
// CHECK-NEXT:      %[[APPLY_2:.+]] = affine.apply affine_map<()[s0] -> (s0 + 1)>()[%arg1]
// CHECK-NEXT:      %[[TRANSFER_READ_2:.+]] = vector.transfer_read %arg0[%[[APPLY_2]], %arg2], %arg3 : memref<?x?xf32>, vector<3xf32>
// CHECK-NEXT:      %[[INSERT_2:.+]] = vector.insert %[[TRANSFER_READ_2]], %[[IF]] [1] : vector<3xf32> into vector<2x3xf32>
// CHECK-NEXT:      scf.yield %[[INSERT_2]] : vector<2x3xf32>
// CHECK-NEXT:    } else {
// CHECK-NEXT:      scf.yield %[[IF]] : vector<2x3xf32>
// CHECK-NEXT:    }
// CHECK-NEXT:    return %[[IF_2]] : vector<2x3xf32>
// CHECK-NEXT:  }
func.func @unrolled(%buffer: memref<?x?xf32>, %i: index, %j: index, %padding: f32) -> vector<2x3xf32> {
  %result = vector.transfer_read %buffer[%i, %j], %padding : memref<?x?xf32>, vector<2x3xf32>
  return %result : vector<2x3xf32>
}

module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op) {
    %function = transform.structured.match ops{["func.func"]} in %root
      : (!transform.any_op) -> !transform.any_op
    transform.apply_patterns to %function {
      transform.apply_patterns.vector.transfer_to_scf max_transfer_rank = 1 full_unroll = true
    } : !transform.any_op
    transform.yield
  }
}
