// RUN: pyopt %s --transform-interpreter | filecheck %s

// CHECK-LABEL: @clamp
// CHECK-NOT: affine.m
// CHECK: return %0, %{{.*}} : index, index
func.func @clamp(%a: index, %b: index) -> (index, index) {
  %bits = arith.xori %a, %b : index
  %low = affine.min affine_map<()[s0] -> (s0, 15)>()[%bits]
  %high = affine.max affine_map<()[s0] -> (s0, s0 + 2)>()[%a]
  return %low, %high : index, index
}

module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op) {
    %min = transform.structured.match ops{["affine.min"]} in %root : (!transform.any_op) -> !transform.any_op
    %max = transform.structured.match ops{["affine.max"]} in %root : (!transform.any_op) -> !transform.any_op
    %xor = transform.structured.match ops{["arith.xori"]} in %root : (!transform.any_op) -> !transform.any_op
    transform.affine.simplify_bounded_affine_ops %min with [%xor : !transform.any_op] within [0] and [16] : !transform.any_op
    transform.affine.simplify_min_max_affine_ops %max : !transform.any_op
    transform.yield
  }
}
