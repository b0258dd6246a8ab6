// RUN: not pyopt-run %s --entry=slice 2>&1 | filecheck %s --check-prefix=SLICE
// RUN: not pyopt-run %s --entry=empty 2>&1 | filecheck %s --check-prefix=EMPTY
// RUN: not pyopt-run %s --entry=fresh 2>&1 | filecheck %s --check-prefix=FRESH
// RUN: not pyopt-run %s --entry=freed 2>&1 | filecheck %s --check-prefix=FREED
// RUN: not pyopt-run %s --entry=stack 2>&1 | filecheck %s --check-prefix=STACK
// RUN: not pyopt-run %s --entry=scope 2>&1 | filecheck %s --check-prefix=STACK
// RUN: not pyopt-run %s --entry=overlap 2>&1 | filecheck %s --check-prefix=OVERLAP
// RUN: not pyopt-run %s --entry=race 2>&1 | filecheck %s --check-prefix=RACE
// RUN: not pyopt-run %s --entry=shift_left 2>&1 | filecheck %s --check-prefix=READ
// RUN: not pyopt-run %s --entry=shift_right 2>&1 | filecheck %s --check-prefix=LATE
// RUN: not pyopt-run %s --entry=divide 2>&1 | filecheck %s --check-prefix=DIVIDE
// RUN: not pyopt-run %s --entry=huge 2>&1 | filecheck %s --check-prefix=HUGE
// RUN: not pyopt-run %s --entry=endless 2>&1 | filecheck %s --check-prefix=ENDLESS
// RUN: not pyopt-run %s --entry=dividr 2>&1 | filecheck %s --check-prefix=NAME

// NAME: error: there is no function @dividr with a body; did you mean 'divide'?

func.func @slice() -> tensor<2xi32> {
  %t = arith.constant dense<[1, 2, 3]> : tensor<3xi32>
  %c2 = arith.constant 2 : index
  // SLICE: undefined.mlir:22:{{[0-9]+}}: error: index 3 is out of bounds: dimension 0 has size 3
  %r = tensor.extract_slice %t[%c2] [2] [1] : tensor<3xi32> to tensor<2xi32>
  return %r : tensor<2xi32>
}

// EMPTY: error: result #0 at [0] depends on the contents of an empty tensor
// EMPTY: note: it comes from this 'tensor.empty'
func.func @empty(%a: tensor<2x3xf32>, %x: tensor<3xf32>) -> tensor<2xf32> {
  %e = tensor.empty() : tensor<2xf32>
  %r = linalg.matvec ins(%a, %x : tensor<2x3xf32>, tensor<3xf32>) outs(%e : tensor<2xf32>) -> tensor<2xf32>
  return %r : tensor<2xf32>
}

// FRESH: error: result #0 depends on memory that was never written
func.func @fresh() -> i8 {
  %m = memref.alloc() : memref<i8>
  %r = memref.load %m[] : memref<i8>
  return %r : i8
}

// FREED: error: use of a freed buffer
func.func @freed(%x: i8) {
  %m = memref.alloc() : memref<i8>
  memref.dealloc %m : memref<i8>
  memref.store %x, %m[] : memref<i8>
  return
}

// OVERLAP: error: threads 0 and 1 of the 'scf.forall' write the same element
func.func @overlap(%part: tensor<2xi32>, %t: tensor<4xi32>) -> tensor<4xi32> {
  %r = scf.forall (%i) in (3) shared_outs(%out = %t) -> tensor<4xi32> {
    scf.forall.in_parallel {
      tensor.parallel_insert_slice %part into %out[%i] [2] [1] : tensor<2xi32> into tensor<4xi32>
    }
  }
  return %r : tensor<4xi32>
}

// RACE: error: threads 0 and 1 of the 'scf.forall' write the same element
func.func @race(%m: memref<4xindex>) {
  scf.forall (%i) in (4) {
    %half = affine.apply affine_map<(i) -> (i floordiv 2)>(%i)
    memref.store %i, %m[%half] : memref<4xindex>
  }
  return
}

// DIVIDE: error: division by zero
func.func @divide(%x: i32) -> i32 {
  %zero = arith.constant 0 : i32
  %r = arith.remui %x, %zero : i32
  return %r : i32
}

// HUGE: error: expected a value of at most 2048 MiB, but got 3814697 MiB
func.func @huge() -> tensor<1000000x1000000xf32> {
  %r = arith.constant dense<1.0> : tensor<1000000x1000000xf32>
  return %r : tensor<1000000x1000000xf32>
}

// ENDLESS: error: calls nest deeper than the limit of 200
func.func @endless() {
  call @endless() : () -> ()
  return
}

// STACK: error: use of a 'memref.alloca' after the end of its function or scope
func.func @stack(%x: i8) -> memref<i8> {
  %m = memref.alloca() : memref<i8>
  memref.store %x, %m[] : memref<i8>
  return %m : memref<i8>
}
func.func @scope(%x: i8) {
  %escaped = memref.alloca_scope -> memref<i8> {
    %m = memref.alloca() : memref<i8>
    memref.alloca_scope.return %m : memref<i8>
  }
  memref.store %x, %escaped[] : memref<i8>
  return
}

// READ: error: thread 0 of the 'affine.parallel' reads an element that thread 1 writes
func.func @shift_left(%m: memref<5xi8>) {
  affine.parallel (%i) = (0) to (4) {
    %x = affine.load %m[%i + 1] : memref<5xi8>
    affine.store %x, %m[%i] : memref<5xi8>
  }
  return
}

// LATE: error: thread 1 of the 'affine.parallel' reads an element that thread 0 writes
func.func @shift_right(%m: memref<5xi8>) {
  affine.parallel (%i) = (0) to (4) {
    %x = affine.load %m[%i] : memref<5xi8>
    affine.store %x, %m[%i + 1] : memref<5xi8>
  }
  return
}
