// RUN: pyopt %s --cse | filecheck %s

// CHECK-LABEL: @commutative
// CHECK:         return %0, %0, %1, %2
func.func @commutative(%a: i32, %b: i32) -> (i32, i32, i32, i32) {
  %0 = arith.addi %a, %b : i32
  %1 = arith.addi %b, %a : i32
  %2 = arith.subi %a, %b : i32
  %3 = arith.subi %b, %a : i32
  return %0, %1, %2, %3 : i32, i32, i32, i32
}

// CHECK-LABEL: @reads
// CHECK:         return %0, %0, %1
func.func @reads(%m: memref<f32>, %x: f32, %c: i1) -> (f32, f32, f32) {
  %0 = memref.load %m[] : memref<f32>
  %1 = memref.load %m[] : memref<f32>
  scf.if %c {
    memref.store %x, %m[] : memref<f32>
  }
  %2 = memref.load %m[] : memref<f32>
  return %0, %1, %2 : f32, f32, f32
}

// CHECK-LABEL: @siblings_do_not_dominate
// CHECK-COUNT-2: arith.muli
func.func @siblings_do_not_dominate(%c: i1, %a: i32) -> i32 {
  cf.cond_br %c, ^left, ^right
^left:
  %0 = arith.muli %a, %a : i32
  return %0 : i32
^right:
  %1 = arith.muli %a, %a : i32
  return %1 : i32
}

// CHECK-LABEL: @regions
// CHECK:         return %0, %0, %1
func.func @regions(%n: index) -> (index, index, index) {
  %0 = scf.for %i = %n to %n step %n iter_args(%x = %n) -> index { scf.yield %i : index }
  %1 = scf.for %i = %n to %n step %n iter_args(%x = %n) -> index { scf.yield %i : index }
  %2 = scf.for %i = %n to %n step %n iter_args(%x = %n) -> index { scf.yield %x : index }
  return %0, %1, %2 : index, index, index
}
