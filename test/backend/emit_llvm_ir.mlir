// RUN: pyopt %s --emit-llvm-ir | filecheck %s

// CHECK: @"a b" = internal constant [2 x float] [float 0x3FF8000000000000, float 0x7FF8000020000000]
llvm.mlir.global internal constant @"a b"(dense<[1.5, 0x7FC00001]> : tensor<2xf32>) : !llvm.array<2 x f32>

// Two edges to one block pass different values.
// CHECK: define i32 @choose(i1 %a0, i32 %a1) {
// CHECK:   br i1 %a0, label %b1, label %b0.1
// CHECK:   = phi i32 [%a1, %b0], [-7, %b0.1]
llvm.func @choose(%condition: i1, %value: i32) -> i32 {
  %constant = llvm.mlir.constant(-7 : i32) : i32
  llvm.cond_br %condition, ^exit(%value : i32), ^exit(%constant : i32)
^exit(%result: i32):
  llvm.return %result : i32
}

// CHECK:      @weights = constant [2 x [2 x float]] {{\[}}[2 x float] [float 0x3FB99999A0000000, float 0x8000000000000000],
// CHECK-SAME:   [2 x float] [float 0x7FF0000000000000, float 0x36A0000000000000]]
llvm.mlir.global constant @weights(dense<[[0.1, -0.0], [0x7F800000, 0x00000001]]> : tensor<2x2xf32>)
  : !llvm.array<2 x array<2 x f32>>

// CHECK: @splat = constant [2 x [2 x i8]] {{\[}}[2 x i8] [i8 7, i8 7], [2 x i8] [i8 7, i8 7]]
llvm.mlir.global constant @splat(dense<7> : tensor<2x2xi8>) : !llvm.array<2 x array<2 x i8>>

// CHECK:      @complex_splat = constant [2 x {half, half}]
// CHECK-SAME:   [{half, half} {half 0xH3C00, half 0xH4000}, {half, half} {half 0xH3C00, half 0xH4000}]
llvm.mlir.global constant @complex_splat(dense<(1.0, 2.0)> : tensor<2xcomplex<f16>>)
  : !llvm.array<2 x struct<(f16, f16)>>
