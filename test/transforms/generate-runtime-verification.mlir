// RUN: pyopt %s --generate-runtime-verification | filecheck %s
// RUN: pyopt %s --generate-runtime-verification=verbose-level=0 | filecheck %s --check-prefix=BRIEF

// CHECK:      cf.assert {{.*}}failed\0A%0 = memref.load %arg0[%arg1] : memref<?xf32>\0A^ out-of-bounds access\0ALocation: loc(\22model.py\22:4:1)"
// CHECK-NEXT: memref.load
// BRIEF:      cf.assert {{.*}}failed\0A^ out-of-bounds access
func.func @load(%m: memref<?xf32>, %i: index) -> f32 {
  %0 = memref.load %m[%i] : memref<?xf32> loc("model.py":4:1)
  return %0 : f32
}
