// RUN: pyopt %s --emit-release=22 | filecheck %s
// RUN: pyopt %s --emit-release=16 | filecheck %s --check-prefix=OLD

// CHECK: transform.structured.vectorize %{{.*}} vector_sizes [4, 8] : !pdl.operation
// CHECK: transform.structured.vectorize_children_and_apply_patterns %{{.*}} {vectorize_padding}
// OLD:   transform.structured.masked_vectorize %{{.*}} vector_sizes [4, 8]
// OLD:   = transform.structured.vectorize %{{.*}} {vectorize_padding}
transform.sequence failures(propagate) {
^bb0(%root: !pdl.operation):
  %op = transform.structured.match ops{["linalg.generic"]} in %root
  transform.structured.masked_vectorize %op vector_sizes [4, 8]
  %f = transform.structured.match ops{["func.func"]} in %root
  %g = transform.structured.vectorize %f {vectorize_padding}
}
