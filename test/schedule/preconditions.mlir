// RUN: pyopt %s --transform-interpreter --split-input-file --verify-diagnostics | filecheck %s

// One size applies to all targets of `tile_using_forall`.
// CHECK-LABEL: func.func @shared_size
// CHECK-COUNT-2: scf.forall ({{.*}}) in (4)
func.func @shared_size(%a: tensor<8xf32>) -> tensor<8xf32> {
  %0 = linalg.exp ins(%a : tensor<8xf32>) outs(%a : tensor<8xf32>) -> tensor<8xf32>
  %1 = linalg.abs ins(%0 : tensor<8xf32>) outs(%0 : tensor<8xf32>) -> tensor<8xf32>
  return %1 : tensor<8xf32>
}
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op) {
    %ops = transform.structured.match interface{LinalgOp} in %root : (!transform.any_op) -> !transform.any_op
    %size = transform.param.constant 2 : i64 -> !transform.param<i64>
    %tiled:2 = transform.structured.tile_using_forall %ops tile_sizes [%size]
      : (!transform.any_op, !transform.param<i64>) -> (!transform.any_op, !transform.any_op)
    transform.yield
  }
}

// -----

// A size must fit in an index.
func.func @wide_size(%a: tensor<8xf32>) -> tensor<8xf32> {
  // expected-note @below {{payload op}}
  %0 = linalg.exp ins(%a : tensor<8xf32>) outs(%a : tensor<8xf32>) -> tensor<8xf32>
  %1 = linalg.abs ins(%0 : tensor<8xf32>) outs(%0 : tensor<8xf32>) -> tensor<8xf32>
  return %1 : tensor<8xf32>
}
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op) {
    %op = transform.structured.match ops{["linalg.exp"]} in %root : (!transform.any_op) -> !transform.any_op
    %size = transform.param.constant 18446744073709551617 : i128 -> !transform.param<i128>
    // expected-error @below {{expected a size that fits in 64 bits}}
    %tiled:2 = transform.structured.tile_using_for %op tile_sizes [%size]
      : (!transform.any_op, !transform.param<i128>) -> (!transform.any_op, !transform.any_op)
    transform.yield
  }
}

// -----

// Each parameter type can hold computed sizes, if it is wide enough.
func.func @size_parameters(%a: tensor<8xf32>) -> tensor<8xf32> {
  // expected-note @below {{payload op}}
  %0 = linalg.exp ins(%a : tensor<8xf32>) outs(%a : tensor<8xf32>) -> tensor<8xf32>
  %1 = linalg.abs ins(%0 : tensor<8xf32>) outs(%0 : tensor<8xf32>) -> tensor<8xf32>
  return %1 : tensor<8xf32>
}
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op) {
    %op = transform.structured.match ops{["linalg.exp"]} in %root : (!transform.any_op) -> !transform.any_op
    %sizes, %chunks = transform.structured.continuous_tile_sizes %op {dimension = 0, target_size = 3}
      : (!transform.any_op) -> !transform.any_param
    // expected-remark @below {{6 : i64, 2 : i64}}
    transform.debug.emit_param_as_remark %chunks : !transform.any_param
    // expected-error @below {{expected a result type that can hold 8, but got !transform.param<i2>}}
    %multitile:3 = transform.structured.multitile_sizes %op {dimension = 0, target_size = 8}
      : (!transform.any_op) -> !transform.param<i2>
    transform.yield
  }
}

// -----

// A split would erase a target in the body of another.
func.func @nested_split(%a: tensor<4xf32>, %sum: tensor<f32>) -> tensor<4xf32> {
  %0 = linalg.map outs(%a : tensor<4xf32>) (%out: f32) {
    // expected-note @below {{payload op}}
    %dot = linalg.dot ins(%a, %a : tensor<4xf32>, tensor<4xf32>) outs(%sum : tensor<f32>) -> tensor<f32>
    %element = tensor.extract %dot[] : tensor<f32>
    linalg.yield %element : f32
  }
  return %0 : tensor<4xf32>
}
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op) {
    %ops = transform.structured.match interface{LinalgOp} in %root : (!transform.any_op) -> !transform.any_op
    // expected-error @below {{expected no target op in another, but got 'linalg.dot'}}
    %parts = transform.structured.split %ops after 2 {dimension = 0} : !transform.any_op
    transform.yield
  }
}

// -----

// A pass runs only on an op that is isolated from above.
func.func @pass_target(%a: tensor<8xf32>) -> tensor<8xf32> {
  // expected-note @below {{payload op}}
  %0 = linalg.exp ins(%a : tensor<8xf32>) outs(%a : tensor<8xf32>) -> tensor<8xf32>
  %1 = linalg.abs ins(%0 : tensor<8xf32>) outs(%0 : tensor<8xf32>) -> tensor<8xf32>
  return %1 : tensor<8xf32>
}
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op) {
    %op = transform.structured.match ops{["linalg.exp"]} in %root : (!transform.any_op) -> !transform.any_op
    // expected-error @below {{expected a target that is isolated from above, but got 'linalg.exp'}}
    %result = transform.apply_registered_pass "convert-linalg-to-loops" to %op : (!transform.any_op) -> !transform.any_op
    transform.yield
  }
}

// -----

// `single` counts uses, not users.
func.func @single_use(%a: tensor<8xf32>) -> tensor<8xf32> {
  // expected-note @below {{payload op}}
  %0 = linalg.exp ins(%a : tensor<8xf32>) outs(%a : tensor<8xf32>) -> tensor<8xf32>
  %1 = linalg.abs ins(%0 : tensor<8xf32>) outs(%0 : tensor<8xf32>) -> tensor<8xf32>
  return %1 : tensor<8xf32>
}
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op) {
    %op = transform.structured.match ops{["linalg.exp"]} in %root : (!transform.any_op) -> !transform.any_op
    transform.match.structured %op : !transform.any_op {
    ^bb0(%current: !transform.any_op):
      // expected-error @below {{expected result 0 to have one use, but got 2}}
      %user = transform.match.structured.result %current[0] single : (!transform.any_op) -> !transform.any_op
    }
    transform.yield
  }
}

// -----

// The memory space 0 is the default one.
// CHECK-LABEL: func.func @default_space
// CHECK: memref.alloc() : memref<8xf32>
func.func @default_space(%a: tensor<8xf32>) -> tensor<8xf32> {
  %0 = linalg.exp ins(%a : tensor<8xf32>) outs(%a : tensor<8xf32>) -> tensor<8xf32>
  %1 = linalg.abs ins(%0 : tensor<8xf32>) outs(%0 : tensor<8xf32>) -> tensor<8xf32>
  return %1 : tensor<8xf32>
}
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op) {
    %op = transform.structured.match ops{["linalg.abs"]} in %root : (!transform.any_op) -> !transform.any_op
    %buffer, %new = transform.structured.bufferize_to_allocation %op {memory_space = 0} : !transform.any_op
    transform.yield
  }
}

// -----

// An array is no memory space.
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op) {
    // expected-error @below {{a memory space}}
    %buffer, %new = transform.structured.bufferize_to_allocation %root {memory_space = [1]} : !transform.any_op
    transform.yield
  }
}

// -----

// An attribute needs a name.
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op) {
    // expected-error @below {{a non-empty string}}
    transform.annotate %root "" : !transform.any_op
    transform.yield
  }
}

// -----

// A mapping determines the memory space.
func.func @promote(%a: memref<8xf32>, %b: memref<4xf32>) {
  %view = memref.subview %a[0] [4] [1] : memref<8xf32> to memref<4xf32, strided<[1]>>
  // expected-note @below {{payload op}}
  linalg.exp ins(%view : memref<4xf32, strided<[1]>>) outs(%b : memref<4xf32>)
  return
}
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op) {
    %op = transform.structured.match ops{["linalg.exp"]} in %root : (!transform.any_op) -> !transform.any_op
    // expected-error @below {{expected either a GPU mapping or a memory space}}
    %promoted = transform.structured.promote %op {memory_space = 1, mapping = [#gpu.memory_space<private>]}
      : (!transform.any_op) -> !transform.any_op
    transform.yield
  }
}

// -----

// Workgroup memory is not on the stack.
func.func @promote(%a: memref<8xf32>, %b: memref<4xf32>) {
  %view = memref.subview %a[0] [4] [1] : memref<8xf32> to memref<4xf32, strided<[1]>>
  // expected-note @below {{payload op}}
  linalg.exp ins(%view : memref<4xf32, strided<[1]>>) outs(%b : memref<4xf32>)
  return
}
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op) {
    %op = transform.structured.match ops{["linalg.exp"]} in %root : (!transform.any_op) -> !transform.any_op
    // expected-error @below {{expected no 'use_alloca' with a workgroup mapping}}
    %promoted = transform.structured.promote %op {use_alloca, mapping = [#gpu.memory_space<workgroup>]}
      : (!transform.any_op) -> !transform.any_op
    transform.yield
  }
}

// -----

// A failed alternative must not leave a call with permuted operands behind.
func.func private @callee(%i: index, %j: index) -> (index, index) {
  return %j, %i : index, index
}
func.func @caller(%a: index) -> index {
  // expected-note @below {{payload op}}
  %r:2 = call @callee(%a, %a) : (index, index) -> (index, index)
  return %r#0 : index
}
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op) {
    %functions = transform.structured.match ops{["func.func"]} in %root : (!transform.any_op) -> !transform.any_op
    %callee, %caller = transform.split_handle %functions : (!transform.any_op) -> (!transform.any_op, !transform.any_op)
    // expected-error @below {{cannot undo a failed alternative that edited a 'func.call' op outside its scope}}
    transform.alternatives %callee : !transform.any_op {
    ^bb0(%function: !transform.any_op):
      %scope, %new = transform.func.replace_func_signature @callee args_interchange = [1, 0]
        results_interchange = [0, 1] at %function {adjust_func_calls} : (!transform.any_op) -> (!transform.any_op, !transform.any_op)
      transform.match.operation_name %scope ["test.none"] : !transform.any_op
    }
    transform.yield
  }
}

// -----

// A failed alternative may have added a symbol outside its scope.
// CHECK-LABEL: func.func @outlined_loop
// CHECK-NEXT: scf.for
func.func @outlined_loop(%size: index) {
  scf.for %i = %size to %size step %size {}
  return
}
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op) {
    %function = transform.structured.match ops{["func.func"]} in %root : (!transform.any_op) -> !transform.any_op
    transform.alternatives %function : !transform.any_op {
    ^bb0(%scope: !transform.any_op):
      %loop = transform.structured.match ops{["scf.for"]} in %scope : (!transform.any_op) -> !transform.any_op
      %new:2 = transform.loop.outline %loop {func_name = "unused"} : (!transform.any_op) -> (!transform.any_op, !transform.any_op)
      transform.match.operation_name %scope ["test.none"] : !transform.any_op
    }, {
    ^bb0(%scope: !transform.any_op):
    }
    transform.yield
  }
}

// -----

// A handle to an argument that was dropped in place is invalid.
func.func private @callee(%i: index, %j: index) -> (index, index) {
  return %j, %i : index, index
}
func.func @caller(%a: index) -> index {
  %r:2 = call @callee(%a, %a) : (index, index) -> (index, index)
  return %r#0 : index
}
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op) {
    %return = transform.structured.match ops{["func.return"]} in %root : (!transform.any_op) -> !transform.any_op
    %first, %second = transform.split_handle %return : (!transform.any_op) -> (!transform.any_op, !transform.any_op)
    %argument = transform.get_operand %first[0] : (!transform.any_op) -> !transform.any_value
    %new:2 = transform.func.deduplicate_func_args @callee at %root : (!transform.any_op) -> (!transform.any_op, !transform.any_op)
    // expected-error @below {{a value of type index that has been erased}}
    transform.debug.emit_remark_at %argument, "dropped" : !transform.any_value
    transform.yield
  }
}

// -----

// Each output of a call replaces its own value.
// expected-note @below {{payload op}}
func.func private @callee(%i: index, %j: index) -> (index, index) {
  return %j, %i : index, index
}
func.func @caller(%a: index) -> index {
  %r:2 = call @callee(%a, %a) : (index, index) -> (index, index)
  return %r#0 : index
}
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op) {
    %call = transform.structured.match ops{["func.call"]} in %root : (!transform.any_op) -> !transform.any_op
    %inputs = transform.get_operand %call[all] : (!transform.any_op) -> !transform.any_value
    %output = transform.get_result %call[0] : (!transform.any_op) -> !transform.any_value
    %outputs = transform.merge_handles %output, %output : !transform.any_value
    // expected-error @below {{expected 2 distinct outputs, but got 1}}
    %new = transform.func.cast_and_call @callee(%inputs) -> %outputs after %call
      : (!transform.any_op, !transform.any_value, !transform.any_value) -> !transform.any_op
    transform.yield
  }
}

// -----

// A block keeps its terminator.
func.func @terminator() {
  // expected-note @below {{payload op}}
  return
}
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op) {
    %op = transform.structured.match ops{["func.return"]} in %root : (!transform.any_op) -> !transform.any_op
    // expected-error @below {{expected two terminators or none}}
    %new = transform.structured.replace %op { builtin.module {} } : (!transform.any_op) -> !transform.any_op
    transform.yield
  }
}
