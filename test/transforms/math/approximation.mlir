// RUN: pyopt %s --math-approximate-vectors --verify-semantics | filecheck %s

// CHECK-LABEL: @vectors(
// CHECK-NOT: math.{{exp|erf|tanh|log}}
// CHECK: math.fma
// CHECK-NOT: math.{{exp|erf|tanh|log}}
func.func @vectors(%x: vector<8xf32>) -> (vector<8xf32>, vector<8xf32>, vector<8xf32>, vector<8xf32>) {
  %exp = math.exp %x : vector<8xf32>
  %erf = math.erf %x : vector<8xf32>
  %tanh = math.tanh %x : vector<8xf32>
  %log = math.log %x : vector<8xf32>
  return %exp, %erf, %tanh, %log : vector<8xf32>, vector<8xf32>, vector<8xf32>, vector<8xf32>
}

// CHECK-LABEL: @angles(
// CHECK: %[[IS_LARGE:.*]] = vector.reduction <or>
// CHECK: scf.if %[[IS_LARGE]]
// CHECK-NEXT: math.sin
// CHECK: } else {
// CHECK-NOT: math.sin
// CHECK: math.fma
// CHECK: math.cos %{{.*}} : vector<2x4xf32>
func.func @angles(%x: vector<8xf16>, %matrix: vector<2x4xf32>) -> (vector<8xf16>, vector<2x4xf32>) {
  %sin = math.sin %x : vector<8xf16>
  %cos = math.cos %matrix : vector<2x4xf32>
  return %sin, %cos : vector<8xf16>, vector<2x4xf32>
}

// CHECK-LABEL: @doubles(
// CHECK-NEXT: math.exp
func.func @doubles(%x: vector<8xf64>) -> vector<8xf64> {
  %exp = math.exp %x : vector<8xf64>
  return %exp : vector<8xf64>
}
