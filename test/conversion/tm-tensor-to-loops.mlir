// RUN: pyopt %s --tm-tensor-to-loops --verify-semantics | filecheck %s
// RUN: pyopt %s --emit-bytecode | pyopt --mlir-print-op-generic | pyopt | filecheck %s --check-prefix=SYNTAX

// SYNTAX: tm_tensor.scan dimension(1) inclusive(true) ins(%arg0 : tensor<3x5xi32>) outs(%arg1, %arg2 : tensor<3x5xi32>, tensor<3xi32>) {
// CHECK-LABEL: func.func @scan
// CHECK: scf.for [[ROW:%\w+]] = %c0
// CHECK:   scf.for [[COLUMN:%\w+]] = {{.*}} iter_args([[OUTPUT:%\w+]] = %{{\w+}}, [[LAST:%\w+]] = %{{\w+}})
// CHECK:     [[PREVIOUS:%\w+]] = tensor.extract [[LAST]]{{\[}}[[ROW]]]
// CHECK:     [[PREFIX:%\w+]] = scf.if
// CHECK:       arith.addi [[PREVIOUS]],
// CHECK:     tensor.insert [[PREFIX]] into [[OUTPUT]]{{\[}}[[ROW]], [[COLUMN]]]
// CHECK:     tensor.insert [[PREFIX]] into [[LAST]]{{\[}}[[ROW]]]
func.func @scan(%source: tensor<3x5xi32>, %output: tensor<3x5xi32>, %last: tensor<3xi32>) -> (tensor<3x5xi32>, tensor<3xi32>) {
  %r:2 = tm_tensor.scan dimension(1) inclusive(true) ins(%source : tensor<3x5xi32>) outs(%output, %last : tensor<3x5xi32>, tensor<3xi32>) {
  ^bb0(%prefix: i32, %element: i32):
    %sum = arith.addi %prefix, %element : i32
    tm_tensor.yield %sum : i32
  } -> tensor<3x5xi32>, tensor<3xi32>
  return %r#0, %r#1 : tensor<3x5xi32>, tensor<3xi32>
}

// SYNTAX: tm_tensor.sort dimension(0) outs(%arg0 : tensor<?xf32>) {
// CHECK-LABEL: func.func @sort
// CHECK: [[TEMPORARY:%\w+]] = tensor.empty
// CHECK: [[LOOP:%\w+]]:3 = scf.while (%{{\w+}} = %c1, %{{\w+}} = %arg0, %{{\w+}} = [[TEMPORARY]])
// CHECK-COUNT-2: arith.cmpf ole
// CHECK: return [[LOOP]]#1
func.func @sort(%values: tensor<?xf32>) -> tensor<?xf32> {
  %r = tm_tensor.sort dimension(0) outs(%values : tensor<?xf32>) {
  ^bb0(%left: f32, %right: f32):
    %is_ordered = arith.cmpf ole, %left, %right : f32
    tm_tensor.yield %is_ordered : i1
  } -> tensor<?xf32>
  return %r : tensor<?xf32>
}

// SYNTAX: tm_tensor.topk dimension(0) ins(%arg0 : tensor<9xf32>) outs(%arg1, %arg2 : tensor<2xf32>, tensor<2xi32>) {
// CHECK-LABEL: func.func @topk
// CHECK: scf.for [[COLUMN:%\w+]] = {{.*}} to %c9
// CHECK:   arith.index_cast [[COLUMN]] : index to i32
// CHECK:   scf.for {{.*}} to %c2 {{.*}} -> (f32, i32, tensor<2xf32>, tensor<2xi32>)
func.func @topk(%source: tensor<9xf32>, %values: tensor<2xf32>, %indices: tensor<2xi32>) -> (tensor<2xf32>, tensor<2xi32>) {
  %r:2 = tm_tensor.topk dimension(0) ins(%source : tensor<9xf32>) outs(%values, %indices : tensor<2xf32>, tensor<2xi32>) {
  ^bb0(%left: f32, %right: f32):
    %precedes = arith.cmpf ogt, %left, %right : f32
    tm_tensor.yield %precedes : i1
  } -> tensor<2xf32>, tensor<2xi32>
  return %r#0, %r#1 : tensor<2xf32>, tensor<2xi32>
}

// SYNTAX: tm_tensor.scatter {dimension_map = array<i64: 0>} unique_indices(false) ins(%arg0, %cst : tensor<3x4xf32>, tensor<3x1xi64>) outs(%arg1 : tensor<6x4xf32>) {
// CHECK-LABEL: func.func @scatter
// CHECK: [[ROW:%\w+]] = arith.index_cast
// CHECK: [[UPDATE:%\w+]] = tensor.extract %arg0[%{{\w+}}, [[COLUMN:%\w+]]]
// CHECK: [[ELEMENT:%\w+]] = tensor.extract [[TARGET:%\w+]]{{\[}}[[ROW]], [[COLUMN]]]
// CHECK: [[DIFFERENCE:%\w+]] = arith.subf [[ELEMENT]], [[UPDATE]]
// CHECK: tensor.insert [[DIFFERENCE]] into [[TARGET]]{{\[}}[[ROW]], [[COLUMN]]]
func.func @scatter(%updates: tensor<3x4xf32>, %init: tensor<6x4xf32>) -> tensor<6x4xf32> {
  %indices = arith.constant dense<[[5], [0], [5]]> : tensor<3x1xi64>
  %r = tm_tensor.scatter {dimension_map = array<i64: 0>} unique_indices(false)
      ins(%updates, %indices : tensor<3x4xf32>, tensor<3x1xi64>) outs(%init : tensor<6x4xf32>) {
  ^bb0(%update: f32, %element: f32):
    %difference = arith.subf %element, %update : f32
    tm_tensor.yield %difference : f32
  } -> tensor<6x4xf32>
  return %r : tensor<6x4xf32>
}

// SYNTAX: tm_tensor.attention {scale = 5.000000e-01 : f64} ins(%arg0, %arg1, %arg1 :
// CHECK-LABEL: func.func @attention
// CHECK-COUNT-7: linalg.generic
// CHECK-NOT: tm_tensor
func.func @attention(%query: tensor<1x2x4xf32>, %key: tensor<1x3x4xf32>) -> tensor<1x2x4xf32> {
  %r = tm_tensor.attention {scale = 0.5} ins(%query, %key, %key : tensor<1x2x4xf32>, tensor<1x3x4xf32>, tensor<1x3x4xf32>)
    outs(%query : tensor<1x2x4xf32>) -> tensor<1x2x4xf32>
  return %r : tensor<1x2x4xf32>
}
