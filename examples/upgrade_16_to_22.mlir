// Written for release 16. Upgrade it with: pyopt --emit-release=22 examples/upgrade_16_to_22.mlir

// RUN: pyopt --emit-release=22 %s | filecheck %s
// CHECK: %[[ROWS:.*]] = arith.div
// CHECK: tensor.expand_shape %arg0 {{.*}} output_shape [%[[ROWS]], 4]
// CHECK: scf.forall (%{{.*}}) in (%{{.*}}) shared_outs
// CHECK: arith.maximumf
// CHECK: scf.forall.in_parallel

func.func @clamp_column(%flat: tensor<?xf32>, %rows: index, %out: tensor<?xf32>) -> tensor<?xf32> {
  %c0 = arith.constant 0 : index
  %zero = arith.constant 0.0 : f32
  %grid = tensor.expand_shape %flat [[0, 1]] : tensor<?xf32> into tensor<?x4xf32>
  %result = scf.foreach_thread (%row) in (%rows) shared_outs(%shared = %out) -> (tensor<?xf32>) {
    %x = tensor.extract %grid[%row, %c0] : tensor<?x4xf32>
    %clamped = arith.maxf %x, %zero : f32
    %part = tensor.from_elements %clamped : tensor<1xf32>
    scf.foreach_thread.perform_concurrently {
      tensor.parallel_insert_slice %part into %shared[%row] [1] [1] : tensor<1xf32> into tensor<?xf32>
    }
  }
  return %result : tensor<?xf32>
}
