// RUN: pyopt %s --emit-release=22 | filecheck %s --check-prefix=NEW
// RUN: pyopt %s --emit-release=16 --mlir-print-op-generic | filecheck %s --check-prefix=OLD

// NEW: arith.maximumf
// NEW: math.absf
// OLD: "arith.maxf"
// OLD: "math.absf"
// OLD: "arith.addi"(%arg1, %arg1) : (i32, i32) -> i32
func.func @older(%x: f32, %i: i32) {
  %0 = arith.maxf %x, %x : f32
  %1 = math.abs %x : f32
  %2 = arith.addi %i, %i : i32
  return
}
