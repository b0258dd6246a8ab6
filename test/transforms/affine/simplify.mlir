// RUN: pyopt %s --affine-simplify-structures | filecheck %s --check-prefix=STRUCTURES
// RUN: pyopt %s --affine-simplify-min-max | filecheck %s --check-prefix=MIN
// RUN: pyopt %s --affine-raise-from-memref | filecheck %s --check-prefix=RAISE
// RUN: pyopt %s --affine-expand-index-ops | filecheck %s --check-prefix=ARITH
// RUN: pyopt %s --affine-expand-index-ops-as-affine --mlir-print-local-scope | filecheck %s --check-prefix=APPLY

// STRUCTURES-LABEL: @odd_and_even
// STRUCTURES-NOT: affine.if
// STRUCTURES: return
// MIN-LABEL: @odd_and_even
// MIN-NOT: affine.min
// MIN: return
// RAISE: affine.store %{{.*}}[%{{.*}} * 2]
func.func @odd_and_even(%a: memref<8xindex>) {
  %c2 = arith.constant 2 : index
  affine.for %i = 0 to 4 {
    %limit = affine.min affine_map<(d0) -> (d0, 9)>(%i)
    affine.if affine_set<(d0) : (d0 mod 2 == 0, d0 mod 4 - 1 == 0)>(%i) {
      %k = arith.muli %i, %c2 : index
      memref.store %limit, %a[%k] : memref<8xindex>
    }
  }
  return
}

// ARITH-LABEL: @split_index
// ARITH: arith.floordivsi
// ARITH: arith.remsi
// APPLY-LABEL: @split_index
// APPLY: s0 floordiv 7
// APPLY: s0 mod 7
func.func @split_index(%x: index) -> (index, index) {
  %i:2 = affine.delinearize_index %x into (3, 7) : index, index
  return %i#0, %i#1 : index, index
}
