// RUN: pyopt %s --arith-expand --math-expand-ops=ops=rsqrt --math-uplift-to-fma --math-sincos-fusion \
// RUN:   | filecheck %s --check-prefix=EXPAND
// RUN: pyopt %s --convert-math-to-libm --convert-math-to-funcs | filecheck %s --check-prefix=CALL
// RUN: pyopt %s --math-extend-to-supported-types --arith-emulate-unsupported-floats=source-types=f16 \
// RUN:   | filecheck %s --check-prefix=PROMOTE
// RUN: pyopt %s --convert-math-to-llvm | filecheck %s --check-prefix=LLVM

// CALL: func.func private @erff(f32) -> f32 attributes {llvm.readnone}
func.func @floats(%x: f16) -> f16 {
  // EXPAND: math.sincos
  // EXPAND: math.fma
  // EXPAND: math.sqrt
  // EXPAND-NEXT: arith.divf
  // PROMOTE: math.sin {{.*}} : f32
  // PROMOTE: arith.mulf {{.*}} : f32
  // PROMOTE-NEXT: arith.truncf
  %sin = math.sin %x : f16
  %cos = math.cos %x : f16
  %product = arith.mulf %sin, %cos fastmath<contract> : f16
  %sum = arith.addf %product, %x fastmath<contract> : f16
  %root = math.rsqrt %sum : f16
  // CALL: call @sqrtf
  // CALL: call @erff
  // CALL-NEXT: arith.truncf {{.*}} : f32 to f16
  // LLVM: llvm.call @erff
  // LLVM-NEXT: llvm.fptrunc
  %result = math.erf %root : f16
  return %result : f16
}

func.func @integers(%a: i32, %b: i32) -> i32 {
  // EXPAND: arith.cmpi ult
  // EXPAND-NEXT: arith.select
  %minimum = arith.minui %a, %b : i32
  // CALL: call @__mlir_math_ipowi_i32
  %power = math.ipowi %minimum, %b : i32
  return %power : i32
}
// CALL: func.func private @__mlir_math_ipowi_i32
