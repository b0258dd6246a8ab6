// RUN: pyopt %s --convert-math-to-llvm --mlir-print-local-scope | filecheck %s

// math.absf has an intrinsic, and math.rsqrt becomes 1 / sqrt.
// CHECK-LABEL: func.func @intrinsics(%arg0: f32) -> f32 {
// CHECK-NEXT:    %[[FABS:.+]] = llvm.intr.fabs(%arg0) : (f32) -> f32
// CHECK-NEXT:    %[[CONSTANT:.+]] = llvm.mlir.constant(1.000000e+00 : f32) : f32
// CHECK-NEXT:    %[[SQRT:.+]] = llvm.intr.sqrt(%[[FABS]]) : (f32) -> f32
// CHECK-NEXT:    %[[FDIV:.+]] = llvm.fdiv %[[CONSTANT]], %[[SQRT]] : f32
// CHECK-NEXT:    return %[[FDIV]] : f32
// CHECK-NEXT:  }
func.func @intrinsics(%x: f32) -> f32 {
  %absolute = math.absf %x : f32
  %result = math.rsqrt %absolute : f32
  return %result : f32
}

// LLVM has no arithmetic on this float type.
// CHECK-LABEL: func.func @emulated_power
// CHECK-NEXT:    math.fpowi
func.func @emulated_power(%base: f8E4M3FN, %exponent: i32) -> f8E4M3FN {
  %power = math.fpowi %base, %exponent : f8E4M3FN, i32
  return %power : f8E4M3FN
}
