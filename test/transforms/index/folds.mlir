// RUN: pyopt %s --canonicalize | filecheck %s
// RUN: pyopt %s --convert-index-to-llvm=index-bitwidth=32 | filecheck %s --check-prefix=LLVM

func.func @arithmetic(%x: index) -> (index, index, i1, i16) {
  // CHECK-DAG: %[[SIX:.*]] = index.constant 6
  // CHECK-DAG: index.bool.constant true
  // CHECK: index.add %arg0, %[[SIX]]
  // The quotient depends on the target's index width.
  // CHECK-NEXT: index.ceildivs
  // LLVM: llvm.add {{.*}} : i32
  // LLVM: llvm.sdiv
  // LLVM: llvm.icmp "sgt"
  // LLVM: llvm.mlir.constant(32 : i32)
  // LLVM: llvm.trunc
  %three = index.constant 3
  %large = index.constant 0x500000000
  %first = index.add %x, %three
  %second = index.add %first, %three
  %quotient = index.ceildivs %large, %three
  %zero = index.constant 0
  %clamped = index.maxs %x, %three
  %is_positive = index.cmp sgt(%clamped, %zero)
  %width = index.sizeof
  %narrow = index.castu %width : index to i16
  return %second, %quotient, %is_positive, %narrow : index, index, i1, i16
}
