// RUN: pyopt %s --empty-tensor-to-alloc-tensor --mlir-print-local-scope | filecheck %s

// The allocation keeps the dynamic size.
// CHECK-LABEL: func.func @dynamic_size(%arg0: index) -> tensor<?x3xf32> {
// CHECK-NEXT:    %[[ALLOC_TENSOR:.+]] = bufferization.alloc_tensor(%arg0) : tensor<?x3xf32>
// CHECK-NEXT:    return %[[ALLOC_TENSOR]] : tensor<?x3xf32>
// CHECK-NEXT:  }
func.func @dynamic_size(%size: index) -> tensor<?x3xf32> {
  %result = tensor.empty(%size) : tensor<?x3xf32>
  return %result : tensor<?x3xf32>
}
