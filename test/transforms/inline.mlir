// RUN: pyopt %s --inline | filecheck %s
// RUN: pyopt %s --symbol-dce | filecheck %s --check-prefix=DCE

// CHECK-NOT: func private
// DCE-NOT: @unused
func.func private @unused() {
  call @unused() : () -> ()
  return
}

// DCE: func private @double
func.func private @double(%x: i32) -> i32 {
  %0 = arith.addi %x, %x : i32
  return %0 : i32
}

// CHECK-LABEL: func @twelve
// CHECK-NEXT:    arith.constant 12
func.func @twelve() -> i32 {
  %three = arith.constant 3 : i32
  %0 = call @double(%three) : (i32) -> i32
  %1 = call @double(%0) : (i32) -> i32
  return %1 : i32
}

func.func private @either(%c: i1, %a: i32, %b: i32) -> i32 {
  cf.cond_br %c, ^left, ^right
^left:
  return %a : i32
^right:
  return %b : i32
}

// A loop body must have exactly one block.
// CHECK-LABEL: func @several_blocks
// CHECK-NEXT:    arith.select %arg0, %arg1, %arg2
// CHECK-NEXT:    scf.for
// CHECK-NEXT:      func.call @either
func.func @several_blocks(%c: i1, %a: i32, %b: i32, %m: index, %n: index) -> i32 {
  %0 = call @either(%c, %a, %b) : (i1, i32, i32) -> i32
  %1 = scf.for %i = %m to %n step %n iter_args(%x = %0) -> i32 {
    %2 = func.call @either(%c, %x, %b) : (i1, i32, i32) -> i32
    scf.yield %2 : i32
  }
  return %1 : i32
}

func.func private @fill(%m: memref<?xf32>, %n: index, %x: f32) {
  affine.for %i = 0 to %n {
    affine.store %x, %m[%i] : memref<?xf32>
  }
  return
}

// The induction variable of an scf loop is not a valid affine loop bound.
// CHECK-LABEL: func @symbols
// CHECK-NEXT:    scf.for
// CHECK-NEXT:      func.call @fill
// CHECK-NEXT:      affine.for
func.func @symbols(%m: memref<?xf32>, %low: index, %n: index, %x: f32) {
  scf.for %i = %low to %n step %n {
    func.call @fill(%m, %i, %x) : (memref<?xf32>, index, f32) -> ()
    func.call @fill(%m, %n, %x) : (memref<?xf32>, index, f32) -> ()
  }
  return
}
