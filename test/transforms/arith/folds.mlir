// RUN: pyopt %s --canonicalize=test-convergence | filecheck %s

// CHECK-LABEL: @divisions
// CHECK-DAG:     %[[A:.*]] = arith.constant dense<[-3, 3]>
// CHECK-DAG:     %[[B:.*]] = arith.constant dense<[-4, 3]>
// CHECK-DAG:     %[[C:.*]] = arith.constant dense<[-1, 1]>
// CHECK:         return %[[A]], %[[B]], %[[C]]
func.func @divisions() -> (vector<2xi8>, vector<2xi8>, vector<2xi8>) {
  %a = arith.constant dense<[-7, 7]> : vector<2xi8>
  %b = arith.constant dense<2> : vector<2xi8>
  %0 = arith.divsi %a, %b : vector<2xi8>
  %1 = arith.floordivsi %a, %b : vector<2xi8>
  %2 = arith.remsi %a, %b : vector<2xi8>
  return %0, %1, %2 : vector<2xi8>, vector<2xi8>, vector<2xi8>
}

// CHECK-LABEL: @huge_splat
// CHECK-NEXT:    arith.constant dense<2.250000e+00> : tensor<1000000x1000000xf16>
// CHECK-NEXT:    return
func.func @huge_splat() -> tensor<1000000x1000000xf16> {
  %a = arith.constant dense<1.5> : tensor<1000000x1000000xf16>
  %0 = arith.mulf %a, %a : tensor<1000000x1000000xf16>
  return %0 : tensor<1000000x1000000xf16>
}

// Converted via f64, 2^60 + 2^36 + 1 would become a tie and round down.
// CHECK-LABEL: @rounds_once
// CHECK-NEXT:    arith.constant 1568669697 : i32
func.func @rounds_once() -> i32 {
  %a = arith.constant 1152921573326323713 : i64
  %0 = arith.sitofp %a : i64 to f32
  %1 = arith.bitcast %0 : f32 to i32
  return %1 : i32
}

// CHECK-LABEL: @signed_zero
// CHECK:         %[[SUM:.*]] = arith.addf
// CHECK-NEXT:    return %[[SUM]], %arg0
func.func @signed_zero(%x: f32) -> (f32, f32) {
  %plus = arith.constant 0.0 : f32
  %minus = arith.constant -0.0 : f32
  %0 = arith.addf %x, %plus : f32
  %1 = arith.addf %minus, %x : f32
  return %0, %1 : f32, f32
}

// Adding 254 to 5 wraps as an unsigned number, though 5 + 1 - 3 does not.
// CHECK-LABEL: @flags_that_no_longer_hold
// CHECK:         arith.addi %arg0, %c-2_i8 overflow<nsw> : i8
func.func @flags_that_no_longer_hold(%x: i8) -> i8 {
  %one = arith.constant 1 : i8
  %three = arith.constant 3 : i8
  %0 = arith.addi %x, %one overflow<nsw, nuw> : i8
  %1 = arith.subi %0, %three overflow<nsw, nuw> : i8
  return %1 : i8
}

// CHECK-LABEL: @lossy_chains_stay
// CHECK:         index to i8
// CHECK:         i8 to index
// CHECK:         i64 to f64
// CHECK:         f64 to f32
func.func @lossy_chains_stay(%i: index, %n: i64) -> (index, f32) {
  %0 = arith.index_cast %i : index to i8
  %1 = arith.index_cast %0 : i8 to index
  %2 = arith.sitofp %n : i64 to f64
  %3 = arith.truncf %2 : f64 to f32
  return %1, %3 : index, f32
}

// CHECK-LABEL: @compares_as_integers
// CHECK:         arith.cmpi slt, %arg0, %c-4_i16
func.func @compares_as_integers(%i: i16) -> i1 {
  %bound = arith.constant -4.5 : f32
  %0 = arith.sitofp %i : i16 to f32
  %1 = arith.cmpf ole, %0, %bound : f32
  return %1 : i1
}

// CHECK-LABEL: @one_conversion_unless_rounding_twice_matters
// CHECK-NEXT: arith.sitofp %arg0 : i32 to f32
// CHECK-NEXT: arith.sitofp %arg0 : i32 to f16
// CHECK-NEXT: arith.truncf %{{.*}} : f32 to bf16
func.func @one_conversion_unless_rounding_twice_matters(%x: i32) -> (f16, bf16) {
  %0 = arith.sitofp %x : i32 to f32
  %1 = arith.truncf %0 : f32 to f16
  %2 = arith.truncf %0 : f32 to bf16
  return %1, %2 : f16, bf16
}
