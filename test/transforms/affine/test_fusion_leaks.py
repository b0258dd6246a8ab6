"""Fusion frees the private buffers that it creates in a function that frees its other buffers."""

from support.modules import transform_text

from pyopt import execute

TEXT = """func.func @main(%input: memref<4xi32>) {
  %buffer = memref.alloc() : memref<8xi32>
  %output = memref.alloc() : memref<8xi32>
  scf.execute_region {
    %view = memref.subview %buffer[0] [4] [1] : memref<8xi32> to memref<4xi32, strided<[1]>>
    affine.for %i = 0 to 4 {
      %x = affine.load %input[%i] : memref<4xi32>
      affine.store %x, %view[%i] : memref<4xi32, strided<[1]>>
    }
    affine.for %i = 0 to 2 {
      %x = affine.load %view[%i] : memref<4xi32, strided<[1]>>
      affine.store %x, %output[%i] : memref<8xi32>
    }
    scf.yield
  }
  memref.dealloc %buffer : memref<8xi32>
  memref.dealloc %output : memref<8xi32>
  return
}"""


def test_private_buffer_in_nested_block_is_freed():
    module = transform_text(TEXT, "func.func(affine-loop-fusion{maximal})")
    assert "memref.alloc() : memref<1xi32>" in str(module)
    assert execute.run(module, "main", [1, 2, 3, 4], check_leaks=True) == []
