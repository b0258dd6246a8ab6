// RUN: pyopt %s --transform-interpreter --split-input-file --verify-diagnostics --mlir-print-local-scope | filecheck %s

// CHECK-LABEL: func.func @matmul
// CHECK:      %[[BYTES:.+]] = memref.alloc() : memref<48xi8>
// CHECK-NEXT: %[[FULL:.+]] = memref.view %[[BYTES]]
// CHECK:      %[[COPY:.+]] = memref.subview %[[FULL]][0, 0]
// CHECK-NEXT: linalg.copy ins(%[[TILE:.+]] : {{.*}} outs(%[[COPY]]
// CHECK-NEXT: linalg.matmul {{.*}} outs(%[[COPY]]
// CHECK-NEXT: linalg.copy ins(%[[COPY]] {{.*}} outs(%[[TILE]]
// CHECK-NEXT: memref.dealloc %[[BYTES]]
func.func @matmul(%a: memref<7x5xf32>, %b: memref<5x3xf32>, %c: memref<7x3xf32>) {
  linalg.matmul ins(%a, %b : memref<7x5xf32>, memref<5x3xf32>) outs(%c : memref<7x3xf32>)
  return
}

module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op {transform.readonly}) {
    %op = transform.structured.match ops{["linalg.matmul"]} in %root : (!transform.any_op) -> !transform.any_op
    %tiled, %loop = transform.structured.tile_using_for %op tile_sizes [4] : (!transform.any_op) -> (!transform.any_op, !transform.any_op)
    %promoted = transform.structured.promote %tiled {operands_to_promote = [2]} : (!transform.any_op) -> !transform.any_op
    transform.yield
  }
}

// -----

// CHECK-LABEL: func.func @matmul
// CHECK-NEXT: %[[EMPTY:.+]] = bufferization.alloc_tensor() {memory_space = 1 : i64} : tensor<5x3xf32>
// CHECK-NEXT: %[[COPY:.+]] = bufferization.materialize_in_destination %arg1 in %[[EMPTY]]
// CHECK-NEXT: linalg.matmul ins(%arg0, %[[COPY]]
func.func @matmul(%a: tensor<7x5xf32>, %b: tensor<5x3xf32>, %c: tensor<7x3xf32>) -> tensor<7x3xf32> {
  %r = linalg.matmul ins(%a, %b : tensor<7x5xf32>, tensor<5x3xf32>) outs(%c : tensor<7x3xf32>) -> tensor<7x3xf32>
  return %r : tensor<7x3xf32>
}

module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op {transform.readonly}) {
    %op = transform.structured.match ops{["linalg.matmul"]} in %root : (!transform.any_op) -> !transform.any_op
    %rhs = transform.get_operand %op[1] : (!transform.any_op) -> !transform.any_value
    %copy = transform.structured.promote_tensor to 1 %rhs : !transform.any_value
    transform.yield
  }
}

// -----

// CHECK-LABEL: func.func @matmul
// CHECK-NEXT: %[[BUFFER:.+]] = memref.alloc() : memref<7x3xf32, 2>
// CHECK-NEXT: bufferization.materialize_in_destination %arg2 in writable %[[BUFFER]]
// CHECK:      linalg.matmul {{.*}} outs(%[[BUFFER]]
// CHECK-NEXT: bufferization.to_tensor %[[BUFFER]] restrict writable
func.func @matmul(%a: tensor<7x5xf32>, %b: tensor<5x3xf32>, %c: tensor<7x3xf32>) -> tensor<7x3xf32> {
  %r = linalg.matmul ins(%a, %b : tensor<7x5xf32>, tensor<5x3xf32>) outs(%c : tensor<7x3xf32>) -> tensor<7x3xf32>
  return %r : tensor<7x3xf32>
}

module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op {transform.readonly}) {
    %op = transform.structured.match ops{["linalg.matmul"]} in %root : (!transform.any_op) -> !transform.any_op
    %buffer, %new = transform.structured.bufferize_to_allocation %op {memory_space = 2} : !transform.any_op
    transform.yield
  }
}

// -----

// CHECK-LABEL: func.func @matmul
// CHECK:      scf.for
// CHECK:        tensor.pad {{.*}} high[%{{.+}}, 3]
// CHECK:        linalg.matmul ins({{.*}} : tensor<4x8xf32>, tensor<8x3xf32>) outs({{.*}} : tensor<4x3xf32>)
func.func @matmul(%a: tensor<7x5xf32>, %b: tensor<5x3xf32>, %c: tensor<7x3xf32>) -> tensor<7x3xf32> {
  %r = linalg.matmul ins(%a, %b : tensor<7x5xf32>, tensor<5x3xf32>) outs(%c : tensor<7x3xf32>) -> tensor<7x3xf32>
  return %r : tensor<7x3xf32>
}

module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op {transform.readonly}) {
    %op = transform.structured.match ops{["linalg.matmul"]} in %root : (!transform.any_op) -> !transform.any_op
    %tiled, %loop = transform.structured.tile_using_for %op tile_sizes [4] : (!transform.any_op) -> (!transform.any_op, !transform.any_op)
    %padded, %pads = transform.structured.pad_tiling_interface %tiled to padding_sizes [4, 0, 8] : (!transform.any_op) -> (!transform.any_op, !transform.any_op)
    transform.yield
  }
}

// -----

// CHECK-LABEL: func.func @matmul
// CHECK:      scf.for {{.*}} -> (tensor<2x4x5xf32>)
// CHECK:        tensor.pad
// CHECK:      scf.for {{.*}} -> (tensor<7x3xf32>)
// CHECK:        tensor.pad
func.func @matmul(%a: tensor<7x5xf32>, %b: tensor<5x3xf32>, %c: tensor<7x3xf32>) -> tensor<7x3xf32> {
  %r = linalg.matmul ins(%a, %b : tensor<7x5xf32>, tensor<5x3xf32>) outs(%c : tensor<7x3xf32>) -> tensor<7x3xf32>
  return %r : tensor<7x3xf32>
}

module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op {transform.readonly}) {
    %op = transform.structured.match ops{["linalg.matmul"]} in %root : (!transform.any_op) -> !transform.any_op
    %tiled, %loop = transform.structured.tile_using_for %op tile_sizes [4] : (!transform.any_op) -> (!transform.any_op, !transform.any_op)
    %padded, %pads = transform.structured.pad_tiling_interface %tiled to padding_sizes [4] : (!transform.any_op) -> (!transform.any_op, !transform.any_op)
    %pad = transform.get_producer_of_operand %padded[0] : (!transform.any_op) -> !transform.any_op
    %nest = transform.structured.hoist_pad.build_packing_loop_nest %pad above %loop : (!transform.any_op, !transform.any_op) -> !transform.any_op
    transform.yield
  }
}

// -----

// CHECK-LABEL: func.func @shrinking
// CHECK:      %[[BOUND:.+]] = affine.apply affine_map<()[s0, s1] -> (s0 - s1)>()[%arg1, %arg0]
// CHECK-NEXT: %[[EMPTY:.+]] = tensor.empty(%[[BOUND]])
// CHECK-NEXT: tensor.extract_slice %[[EMPTY]][0]
func.func @shrinking(%lower: index, %upper: index, %step: index) {
  scf.for %i = %lower to %upper step %step {
    %size = affine.apply affine_map<(d0)[s0] -> (s0 - d0)>(%i)[%upper]
    %empty = tensor.empty(%size) : tensor<?xf32>
  }
  return
}

module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op {transform.readonly}) {
    %op = transform.structured.match ops{["tensor.empty"]} in %root : (!transform.any_op) -> !transform.any_op
    %slice = transform.tensor.make_loop_independent %op {num_loops = 1} : (!transform.any_op) -> !transform.any_op
    transform.yield
  }
}

// -----

// CHECK-LABEL: func.func @masked_write
// CHECK-NEXT: %[[BUFFER:.+]] = memref.alloc() : memref<6xf32>
// CHECK-NEXT: bufferization.materialize_in_destination %arg1 in writable %[[BUFFER]]
// CHECK-NEXT: vector.mask %arg2 { vector.transfer_write %arg0, %[[BUFFER]][%arg3]
// CHECK-NEXT: %[[RESULT:.+]] = bufferization.to_tensor %[[BUFFER]] restrict writable
// CHECK-NEXT: return %[[RESULT]]
func.func @masked_write(%v: vector<4xf32>, %t: tensor<6xf32>, %mask: vector<4xi1>, %i: index) -> tensor<6xf32> {
  %r = vector.mask %mask { vector.transfer_write %v, %t[%i] : vector<4xf32>, tensor<6xf32> } : vector<4xi1> -> tensor<6xf32>
  return %r : tensor<6xf32>
}

module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op {transform.readonly}) {
    %op = transform.structured.match ops{["vector.mask"]} in %root : (!transform.any_op) -> !transform.any_op
    %buffer, %new = transform.structured.bufferize_to_allocation %op : !transform.any_op
    transform.yield
  }
}

// -----

// CHECK-LABEL: func.func @shift
// CHECK:      memref.extract_aligned_pointer_as_index
// CHECK:      scf.if
// CHECK:        %[[BYTES:.+]] = memref.alloc() : memref<16xi8>
// CHECK:        linalg.exp
// CHECK:        memref.dealloc %[[BYTES]]
// CHECK-NEXT: } else {
// CHECK-NEXT:   linalg.exp ins(%subview : {{.*}} outs(%arg0
func.func @shift(%a: memref<4xf32>, %offset: index) {
  %view = memref.subview %a[%offset] [4] [1] : memref<4xf32> to memref<4xf32, strided<[1], offset: ?>>
  linalg.exp ins(%view : memref<4xf32, strided<[1], offset: ?>>) outs(%a : memref<4xf32>)
  return
}

module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op {transform.readonly}) {
    %op = transform.structured.match ops{["linalg.exp"]} in %root : (!transform.any_op) -> !transform.any_op
    %promoted = transform.structured.promote %op : (!transform.any_op) -> !transform.any_op
    transform.yield
  }
}

// -----

// CHECK-LABEL: func.func @workgroup
// CHECK-NEXT: %[[BUFFER:.+]] = memref.alloc() : memref<4xf32, #gpu.address_space<workgroup>>
// CHECK:      %[[COPY:.+]] = memref.subview %[[BUFFER]]
// CHECK-NEXT: gpu.barrier
// CHECK-NEXT: memref.copy %{{.+}}, %[[COPY]]
// CHECK-NEXT: gpu.barrier
// CHECK-NEXT: linalg.exp ins(%[[COPY]]
func.func @workgroup(%a: memref<8xf32>, %b: memref<4xf32>) {
  %view = memref.subview %a[0] [4] [1] : memref<8xf32> to memref<4xf32, strided<[1]>>
  linalg.exp ins(%view : memref<4xf32, strided<[1]>>) outs(%b : memref<4xf32>)
  return
}

module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op {transform.readonly}) {
    %op = transform.structured.match ops{["linalg.exp"]} in %root : (!transform.any_op) -> !transform.any_op
    %promoted = transform.structured.promote %op {mapping = [#gpu.memory_space<workgroup>]} : (!transform.any_op) -> !transform.any_op
    transform.yield
  }
}
