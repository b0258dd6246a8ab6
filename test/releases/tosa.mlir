// RUN: pyopt %s --emit-release=22 | filecheck %s --check-prefix=NEW
// RUN: pyopt %s --emit-release=22 | pyopt --emit-release=19 | filecheck %s --check-prefix=OLD
// RUN: pyopt %s | filecheck %s --check-prefix=OLD

// NEW: "tosa.const"() <{values = dense<-56> : tensor<1xi8>}>
// NEW: tosa.rescale {{.*}} {input_unsigned = true, output_unsigned = false, per_channel = false, rounding_mode = DOUBLE_ROUND
// NEW: tosa.const_shape {values = dense<[2, 3]> : tensor<2xindex>}
// OLD:      func.func
// OLD-NEXT: tosa.rescale %arg0 {double_round = true, input_zp = 200 : i32, multiplier = array<i32: 1500000000>
// OLD-NEXT: tosa.reshape %0 {new_shape = array<i64: 2, 3>}
// OLD-NEXT: tosa.negate %1 :
// OLD-NEXT: tosa.mul %1, %2 {shift = 0 : i8}
func.func @f(%a: tensor<6xui8>) -> tensor<2x3xi32> {
  %0 = tosa.rescale %a {double_round = true, input_zp = 200 : i32, multiplier = array<i32: 1500000000>, output_zp = 0 : i32,
    per_channel = false, scale32 = true, shift = array<i8: 33>} : (tensor<6xui8>) -> tensor<6xi32>
  %1 = tosa.reshape %0 {new_shape = array<i64: 2, 3>} : (tensor<6xi32>) -> tensor<2x3xi32>
  %2 = tosa.negate %1 : (tensor<2x3xi32>) -> tensor<2x3xi32>
  %3 = tosa.mul %1, %2 {shift = 0 : i8} : (tensor<2x3xi32>, tensor<2x3xi32>) -> tensor<2x3xi32>
  return %3 : tensor<2x3xi32>
}
