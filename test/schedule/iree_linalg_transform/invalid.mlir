// RUN: pyopt %s --split-input-file --verify-diagnostics --linalg-interp-transforms

iree_linalg_transform.sequence {
  // expected-error @below {{expected result #0 to have at most one use, but got 2}}
  %op = match @p
  // expected-note @below {{used here}}
  generalize %op
  // expected-note @below {{used here}}
  scalarize %op
}

// -----

iree_linalg_transform.sequence {
  %op = match @p
  // expected-error @below {{expected 'interchange' to be a permutation, but got [1, 1]}}
  tile %op {sizes = [2, 2], interchange = [1, 1]}
}

// -----

iree_linalg_transform.sequence {
  %op = match @p
  // expected-error @below {{expected each of 'pack_paddings' to be 0 or 1}}
  pad %op {pack_paddings = [2]}
}

// -----

iree_linalg_transform.sequence {
  %op = match @p
  // expected-error @below {{unknown op 'pipeline_loop'}}
  pipeline_loop %op
}

// -----

iree_linalg_transform.sequence {
  // expected-error @below {{there is no 'pdl.pattern' @p}}
  %op = match @p
}

// -----

iree_linalg_transform.sequence {
  // expected-warning @below {{has no option 'fast'}}
  decompose {fast}
  // expected-warning @below {{unknown value 'magic' for 'transpose_lowering'; using 'eltwise'}}
  lower_vectors {transpose_lowering = "magic"}
  // expected-error @below {{expected 'enable_amx' to be false}}
  lower_to_llvm {enable_amx = true}
}

// -----

// expected-note @below {{when applied to this payload op}}
func.func @f(%t: tensor<4xf32>) {
  return
}

iree_linalg_transform.sequence {
  // expected-error @below {{expected 'func.func' on memrefs, but got tensors; bufferize first}}
  lower_to_llvm
}

// -----

func.func @f(%x: i32) -> i32 {
  // expected-note @below {{when applied to this payload op}}
  %r = math.ipowi %x, %x : i32
  return %r : i32
}

iree_linalg_transform.sequence {
  // expected-error @below {{failed to legalize 'math.ipowi': no conversion to LLVM applies}}
  lower_to_llvm
}

// -----

func.func @f(%t: tensor<4xf32> {linalg.inplaceable = false}, %x: f32) -> tensor<4xf32> {
  %r = linalg.fill ins(%x : f32) outs(%t : tensor<4xf32>) -> tensor<4xf32>
  // expected-note @below {{when applied to this payload op}}
  return %r : tensor<4xf32>
}

iree_linalg_transform.sequence {
  // expected-error @below {{result #0 would be a new buffer}}
  bufferize
}
