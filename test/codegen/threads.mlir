// RUN: pyopt %s --outline-parallel-loops --emulate-small-floats | filecheck %s

// CHECK-LABEL: func.func @double(
// CHECK-NOT: scf.forall
// CHECK: call @parallel_body(
// CHECK: func.func private @parallel_body({{.*}} pyopt.parallel_body}
// CHECK: scf.for
// CHECK: arith.addf {{.*}} : f64
func.func @double(%buffer: memref<100xf8E5M2>) {
  scf.forall (%i) in (100) {
    %x = memref.load %buffer[%i] : memref<100xf8E5M2>
    %y = arith.addf %x, %x : f8E5M2
    memref.store %y, %buffer[%i] : memref<100xf8E5M2>
  }
  return
}
