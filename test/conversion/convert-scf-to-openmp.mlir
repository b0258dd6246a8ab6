// RUN: pyopt %s --convert-scf-to-openmp=num-threads=3 | pyopt | filecheck %s
// RUN: pyopt %s --convert-scf-to-openmp --convert-openmp-to-llvm | filecheck %s --check-prefix=LLVM

// CHECK: omp.declare_reduction @__scf_reduction : i32 init {
// CHECK: llvm.mlir.constant(-2147483648 : i32)
// CHECK: combiner
// CHECK: arith.maxsi
// CHECK: llvm.store %{{.*}}, %[[SLOT:.*]] : i32, !llvm.ptr
// CHECK: %[[THREADS:.*]] = llvm.mlir.constant(3 : i32)
// CHECK: omp.parallel num_threads(%[[THREADS]] : i32) {
// CHECK: omp.wsloop reduction(@__scf_reduction %[[SLOT]] -> %[[PRIVATE:.*]] : !llvm.ptr) {
// CHECK: omp.loop_nest (%{{.*}}) : index = (%c0, %c0) to (%arg1, %arg1) step (%c1, %c1) collapse(2) {
// CHECK: llvm.load %[[PRIVATE]]
// CHECK: omp.terminator
// CHECK: llvm.load %[[SLOT]]
// LLVM: llvm.func @find_maximum
// LLVM-NOT: unrealized
// LLVM: omp.loop_nest (%{{.*}}) : i64 =
func.func @find_maximum(%input: memref<?x?xi32>, %size: index, %init: i32) -> i32 {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %maximum = scf.parallel (%i, %j) = (%c0, %c0) to (%size, %size) step (%c1, %c1) init (%init) -> i32 {
    %element = memref.load %input[%i, %j] : memref<?x?xi32>
    scf.reduce(%element : i32) {
    ^bb0(%lhs: i32, %rhs: i32):
      %larger = arith.maxsi %lhs, %rhs : i32
      scf.reduce.return %larger : i32
    }
  }
  return %maximum : i32
}
