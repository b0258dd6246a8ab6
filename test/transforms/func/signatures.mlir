// RUN: pyopt %s --transform-interpreter | filecheck %s

// CHECK-LABEL: @callee(%arg0: f32, %arg1: i32) -> (f32, i32)
// CHECK-NEXT:    arith.addi %arg1, %arg1
func.func private @callee(%a: i32, %b: f32, %c: i32) -> (i32, f32) {
  %0 = arith.addi %a, %c : i32
  return %0, %b : i32, f32
}

func.func private @fast_abs(f32) -> f32

// CHECK-LABEL: @main
// CHECK-NEXT:    %[[R:.*]]:2 = call @callee(%arg1, %arg0)
// CHECK:         %[[ABS:.*]] = call @fast_abs(%[[R]]#0)
// CHECK-NEXT:    return %[[R]]#1, %[[ABS]]
func.func @main(%a: i32, %b: f32) -> (i32, f32) {
  %r:2 = call @callee(%a, %b, %a) : (i32, f32, i32) -> (i32, f32)
  %abs = math.absf %r#1 : f32
  return %r#0, %abs : i32, f32
}

module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op) {
    %m, %f = transform.func.deduplicate_func_args @callee at %root
      : (!transform.any_op) -> (!transform.any_op, !transform.any_op)
    %n, %g = transform.func.replace_func_signature @callee args_interchange = [1, 0] results_interchange = [1, 0]
      at %m {adjust_func_calls} : (!transform.any_op) -> (!transform.any_op, !transform.any_op)
    %abs = transform.structured.match ops{["math.absf"]} in %n : (!transform.any_op) -> !transform.any_op
    %in = transform.get_operand %abs[0] : (!transform.any_op) -> !transform.any_value
    %out = transform.get_result %abs[0] : (!transform.any_op) -> !transform.any_value
    transform.func.cast_and_call @fast_abs(%in) -> %out after %abs
      : (!transform.any_op, !transform.any_value, !transform.any_value) -> !transform.any_op
    transform.yield
  }
}
