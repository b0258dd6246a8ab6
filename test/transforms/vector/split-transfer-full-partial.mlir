// RUN: pyopt %s --transform-interpreter --mlir-print-local-scope | filecheck %s

// An in-bounds read uses the buffer directly. Any other uses a padded temporary copy.
// CHECK-LABEL: func.func @linalg_copy(%arg0: memref<?x8xf32>, %arg1: index, %arg2: index, %arg3: f32) -> vector<2x4xf32> {
// CHECK-NEXT:    %[[C4:.+]] = arith.constant 4 : index
// CHECK-NEXT:    %[[C2:.+]] = arith.constant 2 : index
// CHECK-NEXT:    %[[C8:.+]] = arith.constant 8 : index
// CHECK-NEXT:    %[[C0:.+]] = arith.constant 0 : index
// CHECK-NEXT:    %[[ALLOCA:.+]] = memref.alloca() {alignment = 32 : i64} : memref<2x4xf32>
// CHECK-NEXT:    %[[APPLY:.+]] = affine.apply affine_map<()[s0] -> (s0 + 2)>()[%arg1]
// CHECK-NEXT:    %[[DIM:.+]] = memref.dim %arg0, %[[C0]] : memref<?x8xf32>
// CHECK-NEXT:    %[[CMPI:.+]] = arith.cmpi sle, %[[APPLY]], %[[DIM]] : index
// CHECK-NEXT:    %[[APPLY_2:.+]] = affine.apply affine_map<()[s0] -> (s0 + 4)>()[%arg2]
// CHECK-NEXT:    %[[CMPI_2:.+]] = arith.cmpi sle, %[[APPLY_2]], %[[C8]] : index
// CHECK-NEXT:    %[[ANDI:.+]] = arith.andi %[[CMPI]], %[[CMPI_2]] : i1
// CHECK-NEXT:    %[[IF:.+]]:3 = scf.if %[[ANDI]] -> (memref<?x?xf32, strided<[?, 1]>>, index, index) {
// CHECK-NEXT:      %[[CAST:.+]] = memref.cast %arg0 : memref<?x8xf32> to memref<?x?xf32, strided<[?, 1]>>
// CHECK-NEXT:      scf.yield %[[CAST]], %arg1, %arg2 : memref<?x?xf32, strided<[?, 1]>>, index, index
// CHECK-NEXT:    } else {
// CHECK-NEXT:      linalg.fill ins(%arg3 : f32) outs(%[[ALLOCA]] : memref<2x4xf32>)
// CHECK-NEXT:      %[[DIM_2:.+]] = memref.dim %arg0, %[[C0]] : memref<?x8xf32>
// CHECK-NEXT:      %[[MIN:.+]] = affine.min affine_map<(d0, d1, d2) -> (d0 - d1, 2)>(%[[DIM_2]], %arg1, %[[C2]])
// CHECK-NEXT:      %[[MIN_2:.+]] = affine.min affine_map<(d0, d1, d2) -> (d0 - d1, 4)>(%[[C8]], %arg2, %[[C4]])
// CHECK-NEXT:      %[[CMPI_3:.+]] = arith.cmpi sgt, %[[MIN]], %[[C0]] : index
// CHECK-NEXT:      %[[CMPI_4:.+]] = arith.cmpi sgt, %[[MIN_2]], %[[C0]] : index
// CHECK-NEXT:      %[[ANDI_2:.+]] = arith.andi %[[CMPI_3]], %[[CMPI_4]] : i1
// CHECK-NEXT:      scf.if %[[ANDI_2]] {
// CHECK-NEXT:        %[[SUBVIEW:.+]] = memref.subview %arg0[%arg1, %arg2] [%[[MIN]], %[[MIN_2]]] [1, 1] : memref<?x8xf32> to memref<?x?xf32, strided<[8, 1], offset: ?>>
// CHECK-NEXT:        %[[SUBVIEW_2:.+]] = memref.subview %[[ALLOCA]][0, 0] [%[[MIN]], %[[MIN_2]]] [1, 1] : memref<2x4xf32> to memref<?x?xf32, strided<[4, 1]>>
// CHECK-NEXT:        memref.copy %[[SUBVIEW]], %[[SUBVIEW_2]] : memref<?x?xf32, strided<[8, 1], offset: ?>> to memref<?x?xf32, strided<[4, 1]>>
// CHECK-NEXT:      }
// CHECK-NEXT:      %[[CAST_2:.+]] = memref.cast %[[ALLOCA]] : memref<2x4xf32> to memref<?x?xf32, strided<[?, 1]>>
// CHECK-NEXT:      scf.yield %[[CAST_2]], %[[C0]], %[[C0]] : memref<?x?xf32, strided<[?, 1]>>, index, index
// CHECK-NEXT:    }
// CHECK-NEXT:    %[[TRANSFER_READ:.+]] = vector.transfer_read %[[IF]]#0[%[[IF]]#1, %[[IF]]#2], %arg3 {in_bounds = [true, true]} : memref<?x?xf32, strided<[?, 1]>>, vector<2x4xf32>
// CHECK-NEXT:    return %[[TRANSFER_READ]] : vector<2x4xf32>
// CHECK-NEXT:  }
func.func @linalg_copy(%buffer: memref<?x8xf32>, %i: index, %j: index, %padding: f32) -> vector<2x4xf32> {
  %result = vector.transfer_read %buffer[%i, %j], %padding : memref<?x8xf32>, vector<2x4xf32>
  return %result : vector<2x4xf32>
}

module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op) {
    %function = transform.structured.match ops{["func.func"]} in %root
      : (!transform.any_op) -> !transform.any_op
    transform.apply_patterns to %function {
      transform.apply_patterns.vector.split_transfer_full_partial split_transfer_strategy = "linalg-copy"
    } : !transform.any_op
    transform.yield
  }
}
