// RUN: pyopt %s --test-grid-process-multi-index-op-lowering --mlir-print-local-scope | filecheck %s
// RUN: pyopt %s --test-mesh-process-multi-index-op-lowering --mlir-print-local-scope | filecheck %s

// The linear index of the device is delinearized by the grid shape.
// CHECK:       shard.grid @grid(shape = 2x3)
// CHECK-NEXT:  func.func @multi_index() -> (index, index) {
// CHECK-NEXT:    %[[PROCESS_LINEAR_INDEX:.+]] = shard.process_linear_index on @grid : index
// CHECK-NEXT:    %[[GRID_SHAPE:.+]]:2 = shard.grid_shape @grid : index, index
// CHECK-NEXT:    %[[DELINEARIZE_INDEX:.+]]:2 = affine.delinearize_index %[[PROCESS_LINEAR_INDEX]] into (%[[GRID_SHAPE]]#0, %[[GRID_SHAPE]]#1) : index, index
// CHECK-NEXT:    return %[[DELINEARIZE_INDEX]]#0, %[[DELINEARIZE_INDEX]]#1 : index, index
// CHECK-NEXT:  }
shard.grid @grid(shape = 2x3)

func.func @multi_index() -> (index, index) {
  %row, %column = shard.process_multi_index on @grid : index, index
  return %row, %column : index, index
}
