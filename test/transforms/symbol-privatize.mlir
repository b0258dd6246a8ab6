// RUN: pyopt %s --symbol-privatize=exclude=entry --mlir-print-local-scope | filecheck %s

// Every symbol but @entry becomes private.
// CHECK-LABEL: func.func @entry() {
// CHECK-NEXT:    return
// CHECK-NEXT:  }
// CHECK-NEXT:  func.func private @callee() {
// CHECK-NEXT:    return
// CHECK-NEXT:  }
func.func @entry() {

  return
}
func.func @callee() {

  return
}
