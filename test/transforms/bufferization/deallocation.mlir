// RUN: pyopt %s --buffer-deallocation-pipeline --convert-bufferization-to-memref | filecheck %s
// RUN: pyopt %s --expand-realloc=emit-deallocs=false --ownership-based-buffer-deallocation \
// RUN:   --buffer-deallocation-simplification | filecheck %s --check-prefix=OWNERSHIP
// RUN: pyopt %s --expand-realloc=emit-deallocs=false --ownership-based-buffer-deallocation \
// RUN:   --bufferization-lower-deallocations | filecheck %s --check-prefix=HELPER

// CHECK-LABEL: func @straight_line
// CHECK: %[[TEMPORARY:.*]] = memref.alloc
// CHECK: %[[RESULT:.*]] = memref.alloc
// CHECK: memref.copy %[[TEMPORARY]], %[[RESULT]]
// CHECK-NEXT: memref.dealloc %[[TEMPORARY]]
// CHECK-NEXT: return %[[RESULT]]
// OWNERSHIP-LABEL: func @straight_line
// OWNERSHIP: bufferization.dealloc (%alloc : memref<4xf32>) if (%true)
// OWNERSHIP-NEXT: return
// HELPER: call @dealloc_helper
// HELPER: func.func private @dealloc_helper
func.func @straight_line(%input: memref<4xf32>) -> memref<4xf32> {
  %temporary = memref.alloc() : memref<4xf32>
  %result = memref.alloc() : memref<4xf32>
  memref.copy %input, %temporary : memref<4xf32> to memref<4xf32>
  memref.copy %temporary, %result : memref<4xf32> to memref<4xf32>
  return %result : memref<4xf32>
}

// CHECK-LABEL: func @returned_argument
// CHECK-NEXT: %[[COPY:.*]] = memref.alloc
// CHECK-NEXT: memref.copy %arg0, %[[COPY]]
// CHECK-NEXT: return %[[COPY]]
func.func @returned_argument(%input: memref<4xf32>) -> memref<4xf32> {
  return %input : memref<4xf32>
}

// OWNERSHIP-LABEL: func @grow
// OWNERSHIP: %[[GROWN:.*]]:2 = scf.if {{.*}} -> (memref<?xf32>, i1)
// OWNERSHIP: scf.yield %{{.*}}, %true
// OWNERSHIP: scf.yield %{{.*}}, %false
// OWNERSHIP: bufferization.dealloc {{.*}} if (%true, %[[GROWN]]#1)
func.func @grow(%size: index) -> f32 {
  %small = memref.alloc() : memref<2xf32>
  %grown = memref.realloc %small(%size) : memref<2xf32> to memref<?xf32>
  %c0 = arith.constant 0 : index
  %element = memref.load %grown[%c0] : memref<?xf32>
  return %element : f32
}
