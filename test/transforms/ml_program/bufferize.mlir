// RUN: pyopt %s --cse --canonicalize --one-shot-bufferize=bufferize-function-boundaries --verify-semantics | filecheck %s

// CHECK-LABEL: func.func @advance
// CHECK: %[[STATE:.*]] = memref.get_global @state
// CHECK: memref.copy %[[STATE]], %[[OLD:.*]] :
// CHECK: %[[TARGET:.*]] = memref.get_global @state
// CHECK: memref.copy %{{.*}}, %[[TARGET]] :
// CHECK: return %[[OLD]],
func.func @advance(%x: i32) -> (tensor<2xi32>, tensor<2xi32>) {
  %c0 = arith.constant 0 : index
  %old = ml_program.global_load @state : tensor<2xi32>
  %table = ml_program.global_load_const @table : tensor<2xi32>
  %first = tensor.extract %old[%c0] : tensor<2xi32>
  %sum = arith.addi %first, %x : i32
  %updated = tensor.insert %sum into %table[%c0] : tensor<2xi32>
  ml_program.global_store @state = %updated : tensor<2xi32>
  %new = ml_program.global_load @state : tensor<2xi32>
  return %old, %new : tensor<2xi32>, tensor<2xi32>
}

// CHECK: memref.global "private" @state : memref<2xi32> = dense<[1, 2]>
// CHECK: memref.global "private" constant @table : memref<2xi32> = dense<[3, 4]>
// CHECK: memref.global "public" @unused : memref<i64> = uninitialized
ml_program.global private mutable @state(dense<[1, 2]> : tensor<2xi32>) : tensor<2xi32>
ml_program.global private @table(dense<[3, 4]> : tensor<2xi32>) : tensor<2xi32>
ml_program.global public mutable @unused : tensor<i64>
