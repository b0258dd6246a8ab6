// RUN: pyopt %s --emulate-bf16-vectors | filecheck %s

// CHECK-LABEL: llvm.func @add_and_reverse(
// CHECK: arith.shli
// CHECK: llvm.fadd {{.*}} : vector<2xf32>
// CHECK: arith.trunci
// CHECK: llvm.shufflevector {{.*}} [1, 0] : vector<2xi16>
// CHECK: llvm.intr.fma({{.*}}) -> vector<2xbf16>
llvm.func @add_and_reverse(%a: vector<2xbf16>) -> vector<2xbf16> {
  %sum = llvm.fadd %a, %a : vector<2xbf16>
  %reversed = llvm.shufflevector %sum, %sum [1, 0] : vector<2xbf16>
  %r = llvm.intr.fma(%reversed, %a, %a) : (vector<2xbf16>, vector<2xbf16>, vector<2xbf16>) -> vector<2xbf16>
  llvm.return %r : vector<2xbf16>
}
