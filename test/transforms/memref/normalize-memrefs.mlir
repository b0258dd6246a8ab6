// RUN: pyopt %s --normalize-memrefs | filecheck %s

!tiled = memref<10xf32, affine_map<(i) -> (i floordiv 4, i mod 4)>>

// CHECK-LABEL: @read(%arg0: memref<3x4xf32>)
// CHECK: affine.load %arg0[2, 1]
func.func private @read(%buffer: !tiled) -> f32 {
  %x = affine.load %buffer[9] : !tiled
  return %x : f32
}

// CHECK-LABEL: @main
// CHECK: memref.alloca() : memref<3x4xf32>
func.func @main(%x: f32) -> f32 {
  %c9 = arith.constant 9 : index
  %buffer = memref.alloca() : !tiled
  memref.store %x, %buffer[%c9] : !tiled
  %y = call @read(%buffer) : (!tiled) -> f32
  return %y : f32
}
