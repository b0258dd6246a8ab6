// RUN: pyopt %s | pyopt | filecheck %s
// RUN: pyopt %s --mlir-print-op-generic | pyopt | filecheck %s
// RUN: pyopt %s --linalg-drop-schedule | filecheck %s --check-prefix=DROPPED

// DROPPED:      module {
// DROPPED-NEXT: }

// CHECK-LABEL: iree_linalg_transform.sequence {
iree_linalg_transform.sequence {
  // CHECK: %[[OP:.*]] = match @any
  %op = match @any
  // CHECK: %tiled_linalg_op, %loops:2 = tile %[[OP]] {interchange = [1, 0], sizes = [4, 0, 2]}
  %tile, %nest:2 = iree_linalg_transform.tile %op {sizes = [4, 0, 2], interchange = [1, 0]}
  // CHECK: %[[REST:.*]] = peel_loop %loops#0
  %rest = peel_loop %nest#0
  // CHECK: unroll_loop %[[REST]] {factor = 2 : i64}
  unroll_loop %rest {factor = 2}
  // CHECK: %[[PADDED:.*]] = pad %tiled_linalg_op {pack_paddings = [1], padding_values = ["0.0"]}
  %padded = pad %tile {padding_values = ["0.0"], pack_paddings = [1]}
  // CHECK: = vectorize %[[PADDED]]
  vectorize %padded
  // CHECK-NEXT: vectorize {vectorize_padding = false}
  vectorize {}
  // CHECK-NEXT: = match @other
  %other = match @other
  // CHECK: print {name = "after"}
  print {name = "after"}
  // CHECK: lower_vectors {stages = [1, 2]}
  lower_vectors {stages = [1, 2]}
}

pdl.pattern @any : benefit(1) {
  %op = operation
  rewrite %op with "iree_linalg_transform.apply"
}
