// DEFINE: %{machine} = vector-width=256 register-count=16 l1-size=32768 l2-size=524288 thread-count=2
// RUN: pyopt %s --cpu-fuse-kernels '--cpu-distribute-kernels=%{machine}' | filecheck %s --check-prefix=TENSOR
// RUN: pyopt %s '--cpu-codegen-pipeline=%{machine}' --mlir-print-ir-after=cpu-vectorize-kernels -o %t 2>&1 | filecheck %s

// The exponential has four registers in each vector, and prefetches the next rows.
// CHECK-LABEL: func.func @softmax(
// CHECK: math.exp {{.*}} : vector<32xf32>
// CHECK-COUNT-2: memref.prefetch
// CHECK-NOT: memref.prefetch
// CHECK: vector.store {{.*}} {alignment = 32 : i64, nontemporal = true}
func.func @softmax(%x: tensor<1024x1024xf32>) -> tensor<1024x1024xf32> {
  %0 = tensor.empty() : tensor<1024x1024xf32>
  %r = linalg.softmax dimension(1) ins(%x : tensor<1024x1024xf32>) outs(%0 : tensor<1024x1024xf32>) -> tensor<1024x1024xf32>
  return %r : tensor<1024x1024xf32>
}

// CHECK-LABEL: func.func @maximum(
// CHECK: arith.maxsi {{.*}} : vector<8xi32>
func.func @maximum(%x: tensor<1000xf32>, %init: tensor<f32>) -> tensor<f32> {
  %r = linalg.reduce { arith.maximumf } ins(%x : tensor<1000xf32>) outs(%init : tensor<f32>) dimensions = [0]
  return %r : tensor<f32>
}

// A result that a later op reads stays in the cache.
// CHECK-LABEL: func.func @reread_result(
// CHECK-NOT: nontemporal
func.func @reread_result(%x: tensor<1024x1024xf32>, %i: index) -> (tensor<1024x1024xf32>, f32) {
  %r = arith.negf %x : tensor<1024x1024xf32>
  %e = tensor.extract %r[%i, %i] : tensor<1024x1024xf32>
  return %r, %e : tensor<1024x1024xf32>, f32
}

// CHECK-LABEL: func.func @streams(
// CHECK: scf.for
// CHECK-NEXT: scf.for %[[STREAM:.*]] = %{{.*}} to %c4 step
// CHECK: arith.muli %[[STREAM]], %c16384
func.func @streams(%x: tensor<65536xf32>, %init: tensor<f32>) -> tensor<f32> {
  %r = linalg.reduce { arith.addf } ins(%x : tensor<65536xf32>) outs(%init : tensor<f32>) dimensions = [0]
  return %r : tensor<f32>
}

// TENSOR-LABEL: @padded_pooling(
// TENSOR-NOT: 32x66x66
// TENSOR: scf.forall
// TENSOR: %[[PADDING:.*]] = linalg.fill {{.*}} -> tensor<1x66x66xf32>
// TENSOR: tensor.insert_slice %{{.*}} into %[[PADDING]][0, 1, 1] [1, 64, 64]
// TENSOR: arith.maximumf
// TENSOR: tensor.parallel_insert_slice

// Only the window's outer loop remains.
// CHECK-LABEL: func.func @padded_pooling(
// CHECK: scf.for {{.*}} to %c3{{(_[0-9]+)?}} step {{.*}} iter_args
// CHECK-NOT: scf.for
// CHECK: scf.yield
func.func @padded_pooling(%x: tensor<1x32x64x64xf32>, %init: tensor<1x32x64x64xf32>) -> tensor<1x32x64x64xf32> {
  %zero = arith.constant 0.0 : f32
  %window = tensor.empty() : tensor<3x3xf32>
  %padded = tensor.pad %x low[0, 0, 1, 1] high[0, 0, 1, 1] {
  ^bb0(%n: index, %c: index, %h: index, %w: index):
    tensor.yield %zero : f32
  } : tensor<1x32x64x64xf32> to tensor<1x32x66x66xf32>
  %r = linalg.pooling_nchw_max ins(%padded, %window : tensor<1x32x66x66xf32>, tensor<3x3xf32>)
    outs(%init : tensor<1x32x64x64xf32>) -> tensor<1x32x64x64xf32>
  return %r : tensor<1x32x64x64xf32>
}
