// RUN: pyopt %s --canonicalize | filecheck %s --check-prefix=FOLD
// RUN: pyopt %s --convert-complex-to-standard | filecheck %s --check-prefix=STANDARD
// RUN: pyopt %s --convert-complex-to-libm | filecheck %s --check-prefix=LIBM
// RUN: pyopt %s --convert-complex-to-llvm | filecheck %s --check-prefix=LLVM
// RUN: pyopt %s --finalize-memref-to-llvm | filecheck %s --check-prefix=GLOBAL

// LIBM: func.func private @csqrt(complex<f64>) -> complex<f64>
func.func @root(%z: complex<f32>, %w: complex<f32>, %n: i32) -> i64 {
  // Rounding makes `z - w + w` differ from `z`.
  // FOLD: complex.sub
  // FOLD-NEXT: complex.add
  // FOLD-NEXT: complex.sqrt
  // STANDARD: arith.subf
  // STANDARD: math.sqrt
  // LIBM: call @csqrt
  // LLVM: llvm.fsub
  // LLVM-NOT: {{ complex\.}}
  %difference = complex.sub %z, %w : complex<f32>
  %sum = complex.add %difference, %w : complex<f32>
  %negated = complex.neg %sum : complex<f32>
  %restored = complex.neg %negated : complex<f32>
  %root = complex.sqrt %restored : complex<f32>
  %power = complex.powi %root, %n : complex<f32>, i32
  %bits = complex.bitcast %power : complex<f32> to i64
  return %bits : i64
}

// GLOBAL: llvm.mlir.global private constant @scalar([1.000000e+00 : f32, 2.000000e+00 : f32])
memref.global "private" constant @scalar : memref<complex<f32>> = dense<(1.0, 2.0)>

// FOLD: #complex.number<:f32 1.500000e+00, 0x7F800000> : complex<f32>
func.func @element() -> complex<f32> attributes {bias = #complex.number<:f32 1.5, 0x7F800000>} {
  // FOLD: complex.constant [3.000000e+00 : f32, 4.000000e+00 : f32]
  %numbers = arith.constant dense<[(1.0, 2.0), (3.0, 4.0)]> : tensor<2xcomplex<f32>>
  %c1 = arith.constant 1 : index
  %element = tensor.extract %numbers[%c1] : tensor<2xcomplex<f32>>
  return %element : complex<f32>
}
