// RUN: pyopt %s --linalg-interp-transforms --linalg-drop-schedule --split-input-file --mlir-print-local-scope | filecheck %s

// peel_loop ends the main loop at 8, and peels the partial iteration.
// CHECK-LABEL: func.func @peel(%arg0: memref<16xf32>, %arg1: f32) {
// CHECK-NEXT:    %[[C0:.+]] = arith.constant 0 : index
// CHECK-NEXT:    %[[C4:.+]] = arith.constant 4 : index
// CHECK-NEXT:    %[[C8:.+]] = arith.constant 8 : index
// CHECK-NEXT:    scf.for %arg2 = %[[C0]] to %[[C8]] step %[[C4]] {
// CHECK-NEXT:      memref.store %arg1, %arg0[%arg2] : memref<16xf32>
// CHECK-NEXT:    }
// CHECK-NEXT:    memref.store %arg1, %arg0[%[[C8]]] : memref<16xf32>
// CHECK-NEXT:    return
// CHECK-NEXT:  }
func.func @peel(%buffer: memref<16xf32>, %value: f32) {
  %lower = arith.constant 0 : index
  %upper = arith.constant 10 : index
  %step = arith.constant 4 : index
  scf.for %i = %lower to %upper step %step {
    memref.store %value, %buffer[%i] : memref<16xf32>
  }
  return
}

pdl.pattern @target : benefit(1) {
  %operands = operands
  %types = types
  %op = operation "memref.store"(%operands : !pdl.range<value>) -> (%types : !pdl.range<type>)
  rewrite %op with "iree_linalg_transform.apply"
}

iree_linalg_transform.sequence {
  %target = iree_linalg_transform.match @target
  %loop = iree_linalg_transform.get_parent_loop %target
  %peeled = iree_linalg_transform.peel_loop %loop
}

// -----

// unroll_loop doubles the step and the body.
// CHECK-LABEL: func.func @unroll(%arg0: memref<16xf32>, %arg1: f32) {
// CHECK-NEXT:    %[[C0:.+]] = arith.constant 0 : index
// CHECK-NEXT:    %[[C8:.+]] = arith.constant 8 : index
// CHECK-NEXT:    %[[C1:.+]] = arith.constant 1 : index
// CHECK-NEXT:    %[[C2:.+]] = arith.constant 2 : index
// CHECK-NEXT:    scf.for %arg2 = %[[C0]] to %[[C8]] step %[[C2]] {
// CHECK-NEXT:      memref.store %arg1, %arg0[%arg2] : memref<16xf32>
// CHECK-NEXT:      %[[ADDI:.+]] = arith.addi %arg2, %[[C1]] : index
// CHECK-NEXT:      memref.store %arg1, %arg0[%[[ADDI]]] : memref<16xf32>
// CHECK-NEXT:    }
// CHECK-NEXT:    return
// CHECK-NEXT:  }
func.func @unroll(%buffer: memref<16xf32>, %value: f32) {
  %lower = arith.constant 0 : index
  %upper = arith.constant 8 : index
  %step = arith.constant 1 : index
  scf.for %i = %lower to %upper step %step {
    memref.store %value, %buffer[%i] : memref<16xf32>
  }
  return
}

pdl.pattern @target : benefit(1) {
  %operands = operands
  %types = types
  %op = operation "memref.store"(%operands : !pdl.range<value>) -> (%types : !pdl.range<type>)
  rewrite %op with "iree_linalg_transform.apply"
}

iree_linalg_transform.sequence {
  %target = iree_linalg_transform.match @target
  %loop = iree_linalg_transform.get_parent_loop %target
  iree_linalg_transform.unroll_loop %loop {factor = 2}
}

// -----

// outline_loop moves the loop to a new function.
// CHECK-LABEL: func.func @outlined(%arg0: f32, %arg1: memref<16xf32>, %arg2: index, %arg3: index, %arg4: index) {
// CHECK-NEXT:    %[[C0:.+]] = arith.constant 0 : index
// CHECK-NEXT:    %[[C10:.+]] = arith.constant 10 : index
// CHECK-NEXT:    %[[C4:.+]] = arith.constant 4 : index
// CHECK-NEXT:    scf.for %arg5 = %[[C0]] to %[[C10]] step %[[C4]] {
// CHECK-NEXT:      memref.store %arg0, %arg1[%arg5] : memref<16xf32>
// CHECK-NEXT:    }
// CHECK-NEXT:    return
// CHECK-NEXT:  }
// CHECK-NEXT:  func.func @outline(%arg0: memref<16xf32>, %arg1: f32) {
// CHECK-NEXT:    %[[C0:.+]] = arith.constant 0 : index
// CHECK-NEXT:    %[[C10:.+]] = arith.constant 10 : index
// CHECK-NEXT:    %[[C4:.+]] = arith.constant 4 : index
// CHECK-NEXT:    call @outlined(%arg1, %arg0, %[[C0]], %[[C10]], %[[C4]]) : (f32, memref<16xf32>, index, index, index) -> ()
// CHECK-NEXT:    return
// CHECK-NEXT:  }
func.func @outline(%buffer: memref<16xf32>, %value: f32) {
  %lower = arith.constant 0 : index
  %upper = arith.constant 10 : index
  %step = arith.constant 4 : index
  scf.for %i = %lower to %upper step %step {
    memref.store %value, %buffer[%i] : memref<16xf32>
  }
  return
}

pdl.pattern @target : benefit(1) {
  %operands = operands
  %types = types
  %op = operation "memref.store"(%operands : !pdl.range<value>) -> (%types : !pdl.range<type>)
  rewrite %op with "iree_linalg_transform.apply"
}

iree_linalg_transform.sequence {
  %target = iree_linalg_transform.match @target
  %loop = iree_linalg_transform.get_parent_loop %target
  %function = iree_linalg_transform.outline_loop %loop {func_name = "outlined"}
}
