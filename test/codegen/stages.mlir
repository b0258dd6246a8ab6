// DEFINE: %{machine} = vector-width=256 register-count=16 l1-size=32768 l2-size=524288 thread-count=2
// RUN: pyopt %s --cpu-fuse-kernels '--cpu-distribute-kernels=%{machine}' --cpu-form-kernels | filecheck %s --check-prefix=TENSOR
// RUN: pyopt %s --cpu-fuse-kernels --cpu-form-kernels \
// RUN:   "--one-shot-bufferize=bufferize-function-boundaries function-boundary-type-conversion=identity-layout-map" \
// RUN:   '--cpu-vectorize-kernels=%{machine}' --math-approximate-vectors | filecheck %s --check-prefix=VECTOR
// RUN: pyopt %s '--cpu-codegen-pipeline=%{machine}' --mlir-print-ir-after=outline-parallel-loops 2>&1 | filecheck %s --check-prefix=LLVM
// RUN: not pyopt %s --cpu-codegen-pipeline=vector-width=100 2>&1 | filecheck %s --check-prefix=ERROR

// ERROR: expected 'vector-width' to be one of {{.*}}, but got 100
// LLVM: IR Dump After outline-parallel-loops
// LLVM: llvm.func @layer(
// LLVM-NOT: linalg.

// The transpose becomes an indexing map, and the epilogue updates the product in place.
// TENSOR-LABEL: @layer(
// TENSOR: %[[ZERO:.*]] = linalg.fill {codegen.disjoint}
// TENSOR-NEXT: %[[PRODUCT:.*]] = linalg.generic {{.*}} ins(%arg0, %arg1 {{.*}} outs(%[[ZERO]]
// TENSOR: linalg.generic {{.*}} outs(%[[PRODUCT]]
// TENSOR: math.exp

// VECTOR-LABEL: @layer(
// VECTOR: scf.forall
// VECTOR: %[[PANEL:.*]] = memref.alloc() : memref<{{[0-9]+}}xf32>
// VECTOR: vector.shuffle
// VECTOR: scf.for {{.*}} iter_args
// VECTOR: vector.load %[[PANEL]]
// VECTOR: arith.mulf {{.*}} fastmath<contract> : vector<8xf32>
// VECTOR-NOT: math.exp
// VECTOR: math.fma
// VECTOR: memref.dealloc %[[PANEL]]
func.func @layer(%x: tensor<960x128xf32>, %w: tensor<48x128xf32>) -> tensor<960x48xf32> {
  %zero = arith.constant 0.0 : f32
  %0 = tensor.empty() : tensor<128x48xf32>
  %t = linalg.transpose ins(%w : tensor<48x128xf32>) outs(%0 : tensor<128x48xf32>) permutation = [1, 0]
  %1 = tensor.empty() : tensor<960x48xf32>
  %f = linalg.fill ins(%zero : f32) outs(%1 : tensor<960x48xf32>) -> tensor<960x48xf32>
  %m = linalg.matmul ins(%x, %t : tensor<960x128xf32>, tensor<128x48xf32>) outs(%f : tensor<960x48xf32>) -> tensor<960x48xf32>
  %e = linalg.exp ins(%m : tensor<960x48xf32>) outs(%1 : tensor<960x48xf32>) -> tensor<960x48xf32>
  return %e : tensor<960x48xf32>
}

// TENSOR-LABEL: @softmax(
// TENSOR-NOT: linalg.generic
// TENSOR: scf.forall
// TENSOR-COUNT-4: linalg.generic {{.*}} ins({{.*}}tensor<4x1024xf32>
// TENSOR: tensor.parallel_insert_slice
func.func @softmax(%x: tensor<512x1024xf32>) -> tensor<512x1024xf32> {
  %0 = tensor.empty() : tensor<512x1024xf32>
  %r = linalg.softmax dimension(1) ins(%x : tensor<512x1024xf32>) outs(%0 : tensor<512x1024xf32>) -> tensor<512x1024xf32>
  return %r : tensor<512x1024xf32>
}

// Both reductions repeat the widening cast. They are not tiled together, since a tile would be a few columns.
// TENSOR-LABEL: @column_variance(
// TENSOR-NOT: scf.forall
// TENSOR: "reduction"{{.*}} ins(%arg0 :
// TENSOR: "reduction"{{.*}} ins(%arg0, %
func.func @column_variance(%x: tensor<2048x1024xf32>, %zeros: tensor<1024xf64>) -> tensor<1024xf64> {
  %wide = tensor.empty() : tensor<2048x1024xf64>
  %widened = linalg.copy ins(%x : tensor<2048x1024xf32>) outs(%wide : tensor<2048x1024xf64>) -> tensor<2048x1024xf64>
  %sums = linalg.reduce { arith.addf } ins(%widened : tensor<2048x1024xf64>) outs(%zeros : tensor<1024xf64>) dimensions = [0]
  %means = linalg.broadcast ins(%sums : tensor<1024xf64>) outs(%wide : tensor<2048x1024xf64>) dimensions = [0]
  %centered = linalg.sub ins(%widened, %means : tensor<2048x1024xf64>, tensor<2048x1024xf64>) outs(%wide : tensor<2048x1024xf64>) -> tensor<2048x1024xf64>
  %r = linalg.reduce { arith.addf } ins(%centered : tensor<2048x1024xf64>) outs(%zeros : tensor<1024xf64>) dimensions = [0]
  return %r : tensor<1024xf64>
}
