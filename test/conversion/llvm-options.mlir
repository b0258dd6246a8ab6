// RUN: pyopt %s --test-lower-to-llvm | filecheck %s --check-prefix=ALL
// RUN: pyopt %s --test-lower-to-llvm=reassociate-fp-reductions | filecheck %s --check-prefix=REASSOC
// RUN: pyopt %s --llvm-request-c-wrappers --convert-func-to-llvm | filecheck %s --check-prefix=WRAPPER
// RUN: pyopt %s --convert-func-to-llvm="use-bare-ptr-memref-call-conv index-bitwidth=32" | filecheck %s --check-prefix=BARE
// RUN: pyopt %s --finalize-memref-to-llvm="use-aligned-alloc use-generic-functions" | filecheck %s --check-prefix=ALLOC
// RUN: pyopt %s --convert-to-llvm=filter-dialects=math,memref | filecheck %s --check-prefix=FILTER
// RUN: pyopt %s --convert-math-to-llvm=approximate-log1p=false | filecheck %s --check-prefix=LOG1P
// RUN: pyopt %s --convert-vector-to-llvm=use-vector-alignment | filecheck %s --check-prefix=VECTOR
// RUN: not pyopt %s --convert-arith-to-llvm=index-bitwidth=7 2>&1 | filecheck %s --check-prefix=WIDTH

// ALL: llvm.func @sum(%arg0: !llvm.ptr, %arg1: !llvm.ptr, %arg2: i64
// ALL: llvm.call @malloc
// ALL-NOT: unrealized
// REASSOC: llvm.intr.vector.reduce.fadd{{.*}}#llvm.fastmath<reassoc>
// WRAPPER: llvm.func @_mlir_ciface_sum(%arg0: !llvm.ptr, %arg1: !llvm.ptr, %arg2: i64)
// BARE: llvm.func @sum(%arg0: !llvm.ptr, %arg1: i32)
// ALLOC: llvm.call @_mlir_memref_to_llvm_aligned_alloc
// ALLOC: llvm.call @_mlir_memref_to_llvm_free
// FILTER: func.func @sum
// FILTER: vector.reduction
// FILTER: llvm.intr.log
// LOG1P: math.log1p
// VECTOR: llvm.load {{.*}} {alignment = 16 : i64}
// VECTOR-NOT: ub.poison
// WIDTH: expected 'index-bitwidth' to be 0, 8, 16, 32 or 64, but got 7
func.func @sum(%input: memref<8xf32>, %index: index) -> (f32, vector<2x4xf32>) {
  %buffer = memref.alloc() : memref<8xf32>
  memref.copy %input, %buffer : memref<8xf32> to memref<8xf32>
  %row = vector.load %buffer[%index] : memref<8xf32>, vector<4xf32>
  memref.dealloc %buffer : memref<8xf32>
  %sum = vector.reduction <add>, %row : vector<4xf32> into f32
  %rows = vector.broadcast %row : vector<4xf32> to vector<2x4xf32>
  %logarithm = math.log1p %sum : f32
  return %logarithm, %rows : f32, vector<2x4xf32>
}
