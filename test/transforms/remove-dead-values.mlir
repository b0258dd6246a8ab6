// RUN: pyopt %s --remove-dead-values | filecheck %s
// RUN: pyopt %s --remove-dead-values=canonicalize=false | filecheck %s --check-prefix=POISON

// CHECK-LABEL: @sum(%arg0: index) -> index
// CHECK:         scf.for {{.*}} -> (index)
// CHECK-NOT:     arith.mulf
// POISON:        ub.poison : f32
// POISON:        scf.for {{.*}} -> (f32, index)
func.func private @sum(%scale: f32, %n: index) -> (f32, index) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %r:2 = scf.for %i = %c0 to %n step %c1 iter_args(%power = %scale, %sum = %c0) -> (f32, index) {
    %0 = arith.mulf %power, %scale : f32
    %1 = arith.addi %sum, %i : index
    scf.yield %0, %1 : f32, index
  }
  return %r#0, %r#1 : f32, index
}

// CHECK-LABEL: @main(%arg0: f32, %arg1: index)
// CHECK-NEXT:    call @sum(%arg1) : (index) -> index
func.func @main(%scale: f32, %n: index) -> index {
  %r:2 = call @sum(%scale, %n) : (f32, index) -> (f32, index)
  return %r#1 : index
}
