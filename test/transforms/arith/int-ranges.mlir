// RUN: pyopt %s --int-range-optimizations | filecheck %s
// RUN: pyopt %s --arith-unsigned-when-equivalent | filecheck %s --check-prefix=UNSIGNED
// RUN: pyopt %s --arith-int-range-narrowing=int-bitwidths-supported=8,16 | filecheck %s --check-prefix=NARROW

// CHECK-LABEL: @loop
// CHECK:         affine.for %[[I:.*]] = 0 to 200
// CHECK-NOT:       arith.remsi
// CHECK:           vector.print %true
// CHECK:           vector.print %[[I]]
// UNSIGNED:      arith.cmpi ult
// UNSIGNED:      arith.remui
// NARROW:        arith.cmpi slt, {{.*}} : i16
// NARROW:        arith.remsi {{.*}} : i16
func.func @loop() {
  %limit = arith.constant 250 : index
  affine.for %i = 0 to 200 {
    %below = arith.cmpi slt, %i, %limit : index
    %wrapped = arith.remsi %i, %limit : index
    vector.print %below : i1
    vector.print %wrapped : index
  }
  return
}
