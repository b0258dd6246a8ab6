// RUN: pyopt %s --test-grid-all-slice-op-lowering --mlir-print-local-scope | filecheck %s
// RUN: pyopt %s --test-mesh-all-slice-op-lowering --mlir-print-local-scope | filecheck %s

// Each device extracts the slice at its index on grid axis 1.
// CHECK:       shard.grid @grid(shape = 2x3)
// CHECK-NEXT:  func.func @all_slice(%arg0: tensor<6xf32>) -> tensor<2xf32> {
// CHECK-NEXT:    %[[C0:.+]] = arith.constant 0 : index
// CHECK-NEXT:    %[[C6:.+]] = arith.constant 6 : index
// CHECK-NEXT:    %[[PROCESS_MULTI_INDEX:.+]] = shard.process_multi_index on @grid axes = [1] : index
// CHECK-NEXT:    %[[GRID_SHAPE:.+]] = shard.grid_shape @grid axes = [1] : index
// CHECK-NEXT:    %[[REMUI:.+]] = arith.remui %[[C6]], %[[GRID_SHAPE]] : index
// CHECK-NEXT:    %[[CMPI:.+]] = arith.cmpi eq, %[[REMUI]], %[[C0]] : index
// CHECK-NEXT:    cf.assert %[[CMPI]],
// CHECK-NEXT:    %[[DIVUI:.+]] = arith.divui %[[C6]], %[[GRID_SHAPE]] : index
// CHECK-NEXT:    %[[MULI:.+]] = arith.muli %[[PROCESS_MULTI_INDEX]], %[[DIVUI]] : index
// CHECK-NEXT:    %[[EXTRACT_SLICE:.+]] = tensor.extract_slice %arg0[%[[MULI]]] [%[[DIVUI]]] [1] : tensor<6xf32> to tensor<?xf32>
// CHECK-NEXT:    %[[CAST:.+]] = tensor.cast %[[EXTRACT_SLICE]] : tensor<?xf32> to tensor<2xf32>
// CHECK-NEXT:    return %[[CAST]] : tensor<2xf32>
// CHECK-NEXT:  }
shard.grid @grid(shape = 2x3)

func.func @all_slice(%input: tensor<6xf32>) -> tensor<2xf32> {
  %result = shard.all_slice %input on @grid grid_axes = [1] slice_axis = 0 : tensor<6xf32> -> tensor<2xf32>
  return %result : tensor<2xf32>
}
