// RUN: pyopt %s --inline=default-pipeline= --verify-semantics | filecheck %s

func.func @as_dimension(%i: index, %m: memref<8xf32>, %x: f32) {
  %next = affine.apply affine_map<(d0) -> (d0 + 1)>(%i)
  affine.store %x, %m[%next] : memref<8xf32>
  return
}

func.func @as_symbol(%i: index, %m: memref<8xf32>, %x: f32) {
  %next = affine.apply affine_map<(d0) -> (d0 + 1)>(%i)
  affine.for %j = 0 to %next {
    affine.store %x, %m[%j] : memref<8xf32>
  }
  return
}

// An induction variable is a valid dimension, but not a valid symbol.
// CHECK-LABEL: func.func @caller
// CHECK-NEXT:    affine.for %[[I:.*]] = 0 to 4
// CHECK-NEXT:      %[[NEXT:.*]] = affine.apply #{{.*}}(%[[I]])
// CHECK-NEXT:      affine.store %{{.*}}[%[[NEXT]]]
// CHECK-NEXT:      call @as_symbol(%[[I]],
func.func @caller(%m: memref<8xf32>, %x: f32) {
  affine.for %i = 0 to 4 {
    func.call @as_dimension(%i, %m, %x) : (index, memref<8xf32>, f32) -> ()
    func.call @as_symbol(%i, %m, %x) : (index, memref<8xf32>, f32) -> ()
  }
  return
}
