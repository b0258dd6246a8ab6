// RUN: pyopt %s --one-shot-bufferize=bufferize-function-boundaries --canonicalize --cse --canonicalize \
// RUN:   --drop-equivalent-buffer-results | filecheck %s

// CHECK-LABEL: func.func private @tiled(
// CHECK-NOT: {{memref.alloc|memref.copy|->}}
// CHECK: linalg.fill
// CHECK-NOT: {{memref.alloc|memref.copy}}
// CHECK: return{{$}}
func.func private @tiled(%t: tensor<8xf32>, %x: f32) -> tensor<8xf32> {
  %c0 = arith.constant 0 : index
  %c2 = arith.constant 2 : index
  %c8 = arith.constant 8 : index
  %r = scf.for %i = %c0 to %c8 step %c2 iter_args(%whole = %t) -> tensor<8xf32> {
    %part = tensor.extract_slice %whole[%i] [2] [1] : tensor<8xf32> to tensor<2xf32>
    %filled = linalg.fill ins(%x : f32) outs(%part : tensor<2xf32>) -> tensor<2xf32>
    %next = tensor.insert_slice %filled into %whole[%i] [2] [1] : tensor<2xf32> into tensor<8xf32>
    scf.yield %next : tensor<8xf32>
  }
  return %r : tensor<8xf32>
}

// CHECK-LABEL: func.func @read_later(
// CHECK: %[[COPY:.*]] = memref.alloc()
// CHECK: memref.copy %arg0, %[[COPY]]
// CHECK: call @tiled
// CHECK: memref.load %arg0
func.func @read_later(%t: tensor<8xf32>, %x: f32, %i: index) -> (tensor<8xf32>, f32) {
  %r = call @tiled(%t, %x) : (tensor<8xf32>, f32) -> tensor<8xf32>
  %old = tensor.extract %t[%i] : tensor<8xf32>
  return %r, %old : tensor<8xf32>, f32
}

func.func private @table() -> tensor<2xf32> {
  %t = arith.constant dense<[1.0, 2.0]> : tensor<2xf32>
  return %t : tensor<2xf32>
}

// A constant stays read-only when a function returns it.
// CHECK-LABEL: func.func @update_constant(
// CHECK: %[[COPY:.*]] = memref.alloc()
// CHECK: memref.store %{{.*}}, %[[COPY]]
func.func @update_constant(%x: f32, %i: index) -> tensor<2xf32> {
  %t = call @table() : () -> tensor<2xf32>
  %r = tensor.insert %x into %t[%i] : tensor<2xf32>
  return %r : tensor<2xf32>
}

func.func private @twice(%x: f32) -> (tensor<2xf32>, tensor<2xf32>) {
  %t = tensor.splat %x : tensor<2xf32>
  return %t, %t : tensor<2xf32>, tensor<2xf32>
}

// Both results alias one buffer, so updating one must not change the other.
// CHECK-LABEL: func.func @update_one(
// CHECK: %[[COPY:.*]] = memref.alloc()
// CHECK: memref.store %{{.*}}, %[[COPY]]
func.func @update_one(%x: f32, %y: f32, %i: index) -> (tensor<2xf32>, tensor<2xf32>) {
  %a, %b = call @twice(%x) : (f32) -> (tensor<2xf32>, tensor<2xf32>)
  %r = tensor.insert %y into %a[%i] : tensor<2xf32>
  return %r, %b : tensor<2xf32>, tensor<2xf32>
}
