// RUN: pyopt %s --canonicalize --cse --verify-semantics | pyopt --symbol-privatize=exclude=accumulate --symbol-dce \
// RUN:   | filecheck %s --check-prefix=PRINT
// PRINT: tosa.variable @total{{.*}} = dense<[1, 2]> : tensor<2xi32>
// PRINT: tosa.variable @previous{{.*}} : tensor<2xi32>
// PRINT: tosa.variable_read @total : tensor<2xi32>
// PRINT: tosa.variable_write @total, %{{.*}} : tensor<2xi32>
// PRINT: tosa.variable_read @total : tensor<?xi32>

// RUN: pyopt %s --tosa-to-mlprogram --verify-semantics | filecheck %s
// CHECK: ml_program.global public mutable @total(dense<[1, 2]> : tensor<2xi32>) : tensor<2xi32>
// CHECK: ml_program.global public mutable @previous : tensor<2xi32>
// CHECK: %[[OLD:.*]] = ml_program.global_load @total : tensor<2xi32>
// CHECK: ml_program.global_store @previous = %[[OLD]]
// CHECK: %[[NEW:.*]] = ml_program.global_load @total : tensor<2xi32>
// CHECK: tensor.cast %[[NEW]]
// CHECK-NOT: tosa.variable

tosa.variable @total = dense<[1, 2]> : tensor<2xi32>
tosa.variable @previous : tensor<2xi32>

func.func @accumulate(%x: tensor<2xi32>) -> (tensor<2xi32>, tensor<?xi32>) {
  %old = tosa.variable_read @total : tensor<2xi32>
  %sum = tosa.add %old, %x : (tensor<2xi32>, tensor<2xi32>) -> tensor<2xi32>
  tosa.variable_write @total, %sum : tensor<2xi32>
  tosa.variable_write @previous, %old : tensor<2xi32>
  %new = tosa.variable_read @total : tensor<?xi32>
  return %old, %new : tensor<2xi32>, tensor<?xi32>
}
