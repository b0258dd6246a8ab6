// RUN: pyopt %s --mlir-print-debuginfo --mlir-print-local-scope | filecheck %s
// RUN: pyopt %s | filecheck %s --check-prefix=PLAIN

// PLAIN-NOT: loc(
#early = loc("model.py":3:4)

// CHECK: @f(%arg0: f32 loc("x"("model.py":3:4)))
func.func @f(%x: f32 loc("x"(#early))) -> f32 {
  // CHECK: arith.negf %arg0 : f32 loc(callsite("inner" at "model.py":3:4))
  %0 = arith.negf %x : f32 loc(#late)
  // CHECK: arith.negf %0 : f32 loc(fused["a":1:2 to :9, "b"])
  %1 = arith.negf %0 : f32 loc(fused["a":1:2 to :9, unknown, fused["b", "a":1:2 to :9]])
  // CHECK: return %1 : f32 loc("{{.*}}locations.mlir":14:3)
  return %1 : f32
}

#inner = loc("inner")
#late = loc(callsite(#inner at #early))
