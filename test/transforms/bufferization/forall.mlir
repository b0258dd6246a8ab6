// RUN: pyopt %s --one-shot-bufferize=bufferize-function-boundaries --canonicalize | filecheck %s

// One branch yields a tensor defined outside the loop, so each thread needs a private buffer.
// CHECK-LABEL: @maybe_shared
// CHECK:       scf.forall
// CHECK:         %[[OWN:.*]] = memref.alloc
// CHECK-NEXT:    linalg.fill ins(%arg3 : index) outs(%[[OWN]] :
func.func @maybe_shared(%o: tensor<8x4xindex>, %p: i1, %s: index) -> tensor<8x4xindex> {
  %outer = tensor.empty() : tensor<4xindex>
  %r = scf.forall (%i) in (8) shared_outs(%t = %o) -> tensor<8x4xindex> {
    %either = scf.if %p -> tensor<4xindex> {
      %new = tensor.empty() : tensor<4xindex>
      %set = linalg.fill ins(%s : index) outs(%new : tensor<4xindex>) -> tensor<4xindex>
      scf.yield %set : tensor<4xindex>
    } else {
      scf.yield %outer : tensor<4xindex>
    }
    %row = linalg.fill ins(%i : index) outs(%either : tensor<4xindex>) -> tensor<4xindex>
    scf.forall.in_parallel {
      tensor.parallel_insert_slice %row into %t[%i, 0] [1, 4] [1, 1] : tensor<4xindex> into tensor<8x4xindex>
    }
  }
  return %r : tensor<8x4xindex>
}

// Both branches yield the thread's row, which is updated in place.
// CHECK-LABEL: @surely_private
// CHECK-NOT:   memref.alloc
// CHECK:       return
func.func @surely_private(%o: tensor<8x4xindex>, %p: i1, %s: index) -> tensor<8x4xindex> {
  %r = scf.forall (%i) in (8) shared_outs(%t = %o) -> tensor<8x4xindex> {
    %old = tensor.extract_slice %t[%i, 0] [1, 4] [1, 1] : tensor<8x4xindex> to tensor<4xindex>
    %either = scf.if %p -> tensor<4xindex> {
      %set = linalg.fill ins(%s : index) outs(%old : tensor<4xindex>) -> tensor<4xindex>
      scf.yield %set : tensor<4xindex>
    } else {
      scf.yield %old : tensor<4xindex>
    }
    %row = tensor.insert %i into %either[%s] : tensor<4xindex>
    scf.forall.in_parallel {
      tensor.parallel_insert_slice %row into %t[%i, 0] [1, 4] [1, 1] : tensor<4xindex> into tensor<8x4xindex>
    }
  }
  return %r : tensor<8x4xindex>
}

// CHECK-LABEL: @affine_threads
// CHECK:       affine.parallel
// CHECK-NEXT:    %[[OWN:.*]] = memref.alloc
// CHECK-NEXT:    linalg.fill {{.*}} outs(%[[OWN]] :
func.func @affine_threads(%m: memref<8xindex>, %s: index) {
  %outer = tensor.empty() : tensor<4xindex>
  affine.parallel (%i) = (0) to (8) {
    %row = linalg.fill ins(%i : index) outs(%outer : tensor<4xindex>) -> tensor<4xindex>
    %x = tensor.extract %row[%s] : tensor<4xindex>
    memref.store %x, %m[%i] : memref<8xindex>
  }
  return
}

// CHECK-LABEL: @structured_body
// CHECK:       linalg.index
// CHECK-NEXT:    %[[OWN:.*]] = memref.alloc
// CHECK-NEXT:    linalg.fill {{.*}} outs(%[[OWN]] :
func.func @structured_body(%s: index) -> tensor<8xindex> {
  %outer = tensor.empty() : tensor<4xindex>
  %r = tensor.generate {
  ^bb0(%i: index):
    %row = linalg.fill ins(%i : index) outs(%outer : tensor<4xindex>) -> tensor<4xindex>
    %x = tensor.extract %row[%s] : tensor<4xindex>
    tensor.yield %x : index
  } : tensor<8xindex>
  return %r : tensor<8xindex>
}
