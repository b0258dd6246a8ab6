// RUN: pyopt %s --convert-vector-to-llvm --convert-to-llvm --reconcile-unrealized-casts | filecheck %s

// CHECK-LABEL: llvm.func @scale
// CHECK:         llvm.intr.stepvector : vector<[4]xi64>
// CHECK:         llvm.intr.masked.load {{.*}} -> vector<[4]xf32>
// CHECK:         llvm.fmul {{.*}} : vector<[4]xf32>
// CHECK:         llvm.intr.masked.store
// CHECK:         "llvm.intr.vscale"() : () -> i64
func.func @scale(%buffer: memref<?xf32>, %start: index, %padding: f32) -> index {
  %row = vector.transfer_read %buffer[%start], %padding : memref<?xf32>, vector<[4]xf32>
  %two = arith.constant dense<2.0> : vector<[4]xf32>
  %scaled = arith.mulf %row, %two : vector<[4]xf32>
  vector.transfer_write %scaled, %buffer[%start] : vector<[4]xf32>, memref<?xf32>
  %vscale = vector.vscale
  return %vscale : index
}
