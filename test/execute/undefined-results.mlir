// RUN: pyopt %s --canonicalize --verify-semantics 2>&1 | filecheck %s

// CHECK: warning: @f is not checked after the pass 'canonicalize': the results of the original are entirely undefined
// CHECK: tensor.empty() : tensor<1xf32>
func.func @f() -> tensor<?xf32> {
  %c1 = arith.constant 1 : index
  %empty = tensor.empty(%c1) : tensor<?xf32>
  return %empty : tensor<?xf32>
}
