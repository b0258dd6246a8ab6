// RUN: pyopt %s | pyopt --mlir-print-op-generic | pyopt --lower-affine | filecheck %s

// CHECK-LABEL: @vectors
// CHECK: memref.prefetch %arg0[%{{.*}}], write, locality<2>, instr : memref<16xf32>
// CHECK: %[[VECTOR:.*]] = vector.load %arg0[%{{.*}}] : memref<16xf32>, vector<4xf32>
// CHECK: vector.store %[[VECTOR]], %arg0
func.func @vectors(%buffer: memref<16xf32>) {
  affine.for %i = 0 to 2 {
    affine.prefetch %buffer[%i + 1], write, locality<2>, instr : memref<16xf32>
    %row = affine.vector_load %buffer[%i * 4] : memref<16xf32>, vector<4xf32>
    affine.vector_store %row, %buffer[%i * 4 + 8] : memref<16xf32>, vector<4xf32>
  }
  return
}

// CHECK-LABEL: @dma
// CHECK: memref.dma_start %arg0[%{{.*}}, %{{.*}}], %arg1[%{{.*}}], %c4, %alloca[%{{.*}}], %c8, %c2 : memref<4x8xf32>, memref<8xf32, 1>, memref<1xi32>
// CHECK: memref.dma_wait %alloca[%{{.*}}], %c4 : memref<1xi32>
func.func @dma(%source: memref<4x8xf32>, %target: memref<8xf32, 1>) {
  %tag = memref.alloca() : memref<1xi32>
  %c2 = arith.constant 2 : index
  %c4 = arith.constant 4 : index
  %c8 = arith.constant 8 : index
  affine.for %i = 0 to 2 {
    affine.dma_start %source[%i * 2, 3], %target[%i * 4], %tag[0], %c4, %c8, %c2 : memref<4x8xf32>, memref<8xf32, 1>, memref<1xi32>
    affine.dma_wait %tag[0], %c4 : memref<1xi32>
  }
  return
}
