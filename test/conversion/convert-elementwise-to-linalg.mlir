// RUN: pyopt %s --convert-elementwise-to-linalg --verify-semantics --mlir-print-local-scope | filecheck %s

// CHECK-LABEL: func @clamp
// CHECK: %[[SIZE:.*]] = tensor.dim %arg0
// CHECK: %[[INIT:.*]] = tensor.empty(%[[SIZE]]) : tensor<?xi1>
// CHECK: %[[MASK:.*]] = linalg.generic {{.*}} ins(%arg0, %arg0 : {{.*}}) outs(%[[INIT]] :
// CHECK:   arith.cmpf uno, %{{.*}}, %{{.*}} : f32
// A scalar condition selects an entire tensor, and dynamic sizes may differ.
// CHECK: arith.select %arg1, %[[MASK]], %[[MASK]] : tensor<?xi1>
func.func @clamp(%values: tensor<?xf32>, %condition: i1) -> tensor<?xi1> {
  %mask = arith.cmpf uno, %values, %values : tensor<?xf32>
  %result = arith.select %condition, %mask, %mask : tensor<?xi1>
  return %result : tensor<?xi1>
}

// A scalar operand is broadcast, and an operand of the result type is the init.
// CHECK-LABEL: func @scalar_operand
// CHECK: linalg.generic {indexing_maps = [affine_map<(d0) -> ()>, {{.*}} outs(%arg1 :
// CHECK:   arith.select %{{.*}} : i8
func.func @scalar_operand(%condition: i1, %a: tensor<3xi8>, %b: tensor<3xi8>) -> tensor<3xi8> {
  %result = arith.select %condition, %a, %b : tensor<3xi8>
  return %result : tensor<3xi8>
}

// CHECK-LABEL: func @two_results
// CHECK: linalg.generic {{.*}} outs(%arg0, %arg0 :
// CHECK:   arith.mului_extended %{{.*}} : i8
func.func @two_results(%a: tensor<3xi8>, %b: tensor<3xi8>) -> (tensor<3xi8>, tensor<3xi8>) {
  %low, %high = arith.mului_extended %a, %b : tensor<3xi8>
  return %low, %high : tensor<3xi8>, tensor<3xi8>
}
