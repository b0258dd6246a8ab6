// RUN: not pyopt %s --convert-vector-to-llvm="enable-arm-neon enable-arm-i8mm" 2>&1 | filecheck %s --check-prefix=I8MM
// RUN: not pyopt %s --convert-vector-to-llvm="enable-arm-neon enable-arm-bf16" 2>&1 | filecheck %s --check-prefix=BF16
// RUN: not pyopt %s --convert-vector-to-llvm=enable-arm-sve 2>&1 | filecheck %s --check-prefix=SVE
// RUN: not pyopt %s --emit-release=16 --emit-llvm-ir 2>&1 | filecheck %s --check-prefix=RELEASE
// I8MM: 'enable-arm-i8mm' is not supported for 'vector.contract'
// BF16: 'enable-arm-bf16' is not supported for 'vector.contract'
// SVE: 'enable-arm-sve' is not supported for 'vector.create_mask'
// RELEASE: expected only one of --emit-release and --emit-llvm-ir

// RUN: pyopt %s --mem2reg --tosa-to-linalg --convert-scf-to-cf --convert-vector-to-llvm --convert-to-llvm -o %t
// RUN: pyopt %s --mem2reg=region-simplify=false \
// RUN:   --tosa-to-linalg="aggressive-reduce-constant disable-tosa-decompositions" \
// RUN:   --convert-scf-to-cf=allow-pattern-rollback=0 \
// RUN:   --convert-vector-to-llvm="enable-arm-neon enable-x86vector enable-amx" \
// RUN:   --convert-to-llvm=allow-pattern-rollback=0 -o %t.options
// RUN: diff %t %t.options

#dot = {
  indexing_maps = [affine_map<(k) -> (k)>, affine_map<(k) -> (k)>, affine_map<(k) -> ()>],
  iterator_types = ["reduction"]
}
func.func @f(%integers: vector<8xi32>, %floats: vector<8xbf16>, %i: i32, %f: bf16, %bound: index)
    -> (i32, bf16, vector<[4]xi1>) {
  %0 = vector.contract #dot %integers, %integers, %i : vector<8xi32>, vector<8xi32> into i32
  %1 = vector.contract #dot %floats, %floats, %f : vector<8xbf16>, vector<8xbf16> into bf16
  %2 = vector.create_mask %bound : vector<[4]xi1>
  return %0, %1, %2 : i32, bf16, vector<[4]xi1>
}
