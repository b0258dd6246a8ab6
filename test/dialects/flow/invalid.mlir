// RUN: pyopt %s --split-input-file --verify-diagnostics --iree-codegen-tile-and-distribute-to-workgroups

// expected-error @+1 {{expected a dispatch tensor access in ['readonly', 'writeonly', 'readwrite'], but got 'shared'}}
func.func private @access(!flow.dispatch.tensor<shared:4xf32>)

// -----

!in = !flow.dispatch.tensor<readonly:4xf32>
func.func @store(%t: tensor<4xf32>, %m: !in) {
  // expected-error @+1 {{expected a writable dispatch tensor, but got 'readonly' access}}
  flow.dispatch.tensor.store %t, %m, offsets = [0], sizes = [4], strides = [1] : tensor<4xf32> -> !in
  return
}

// -----

func.func @dims(%m: !flow.dispatch.tensor<readonly:?xf32>) {
  // expected-error @+1 {{needs 1 dynamic size, but has 0}}
  %t = flow.dispatch.tensor.load %m, offsets = [0], sizes = [4], strides = [1]
      : !flow.dispatch.tensor<readonly:?xf32> -> tensor<4xf32>
  return
}

// -----

func.func @tie(%a: tensor<4xf32>, %b: tensor<4xf32>) {
  // expected-error @+1 {{expected each tied result to name a distinct operand, but got %b}}
  %r = flow.dispatch.workgroups(%a) : (tensor<4xf32>) -> %b = (%m: !flow.dispatch.tensor<readwrite:4xf32>) { flow.return }
  return
}

// -----

func.func @tied_access(%a: tensor<4xf32>) {
  // expected-error @+1 {{expected body argument #0 to be writable, as it stores a result, but got 'readonly'}}
  %r = flow.dispatch.workgroups(%a) : (tensor<4xf32>) -> %a = (%m: !flow.dispatch.tensor<readonly:4xf32>) { flow.return }
  return
}

// -----

!t = tensor<8xf32>
!both = !flow.dispatch.tensor<readwrite:8xf32>
func.func @two_configs(%a: !t) -> !t {
  %r = flow.dispatch.workgroups(%a) : (!t) -> %a = (%m: !both) {
    %x = flow.dispatch.tensor.load %m, offsets = [0], sizes = [8], strides = [1] : !both -> !t
    // expected-note @+1 {{the op with other tile sizes}}
    %y = linalg.exp {lowering_config = #iree_codegen.lowering_config<tile_sizes = [[2]]>} ins(%x : !t) outs(%x : !t) -> !t
    // expected-error @+1 {{inconsistent distribution of ops}}
    %z = linalg.exp {lowering_config = #iree_codegen.lowering_config<tile_sizes = [[4]]>} ins(%y : !t) outs(%y : !t) -> !t
    flow.dispatch.tensor.store %z, %m, offsets = [0], sizes = [8], strides = [1] : !t -> !both
    flow.return
  }
  return %r : !t
}
