// RUN: pyopt %s --strip-debuginfo --mlir-print-debuginfo --mlir-print-local-scope | filecheck %s

// CHECK:      @f(%arg0: i32 loc(unknown))
// CHECK-NEXT:   return loc(unknown)
// CHECK-NEXT: } loc(unknown)
func.func @f(%x: i32 loc("model.py":3:1)) {
  return loc("model.py":4:1)
}
