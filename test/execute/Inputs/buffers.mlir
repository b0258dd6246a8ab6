func.func private @printMemrefF32(memref<*xf32>)
func.func private @printF32(f32)
func.func private @printI64(i64)
func.func private @printNewline()

memref.global "private" @table : memref<2x3xf32> = dense<[[1.5, 2.0, 3.0], [4.0, 5.0, -6.25]]>

func.func @main() {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c6 = arith.constant 6 : index
  %table = memref.get_global @table : memref<2x3xf32>
  %flat = memref.collapse_shape %table [[0, 1]] : memref<2x3xf32> into memref<6xf32>
  // The operands overlap, so this is a running sum.
  %head = memref.subview %flat[0] [5] [1] : memref<6xf32> to memref<5xf32, strided<[1]>>
  %tail = memref.subview %flat[1] [5] [1] : memref<6xf32> to memref<5xf32, strided<[1], offset: 1>>
  linalg.add ins(%head, %tail : memref<5xf32, strided<[1]>>, memref<5xf32, strided<[1], offset: 1>>)
      outs(%tail : memref<5xf32, strided<[1], offset: 1>>)
  %turned = memref.transpose %table (i, j) -> (j, i) : memref<2x3xf32> to memref<3x2xf32, strided<[1, 3]>>
  %u = memref.cast %turned : memref<3x2xf32, strided<[1, 3]>> to memref<*xf32>
  call @printMemrefF32(%u) : (memref<*xf32>) -> ()
  %bytes = memref.alloc() : memref<64xi8>
  %shift = arith.constant 8 : index
  %view = memref.view %bytes[%shift][] : memref<64xi8> to memref<3x2xf32>
  memref.copy %turned, %view : memref<3x2xf32, strided<[1, 3]>> to memref<3x2xf32>
  %odd = memref.reinterpret_cast %view to offset: [1], sizes: [3], strides: [2]
      : memref<3x2xf32> to memref<3xf32, strided<[2], offset: 1>>
  %v = memref.cast %odd : memref<3xf32, strided<[2], offset: 1>> to memref<*xf32>
  call @printMemrefF32(%v) : (memref<*xf32>) -> ()
  memref.dealloc %bytes : memref<64xi8>
  %zero = arith.constant 0.0 : f32
  %sum = scf.parallel (%i) = (%c0) to (%c6) step (%c1) init (%zero) -> f32 {
    %x = memref.load %flat[%i] : memref<6xf32>
    scf.reduce(%x : f32) {
    ^bb0(%a: f32, %b: f32):
      %c = arith.addf %a, %b : f32
      scf.reduce.return %c : f32
    }
  }
  call @printF32(%sum) : (f32) -> ()
  call @printNewline() : () -> ()
  %largest = affine.parallel (%i, %j) = (0, 0) to (2, 3) reduce ("maximumf") -> f32 {
    %x = affine.load %table[%i, 2 - %j] : memref<2x3xf32>
    affine.yield %x : f32
  }
  call @printF32(%largest) : (f32) -> ()
  call @printNewline() : () -> ()
  %one = arith.constant 1 : i64
  %hundred = arith.constant 100 : i64
  %power = scf.while (%n = %one) : (i64) -> i64 {
    %go = arith.cmpi slt, %n, %hundred : i64
    scf.condition(%go) %n : i64
  } do {
  ^bb0(%n: i64):
    %twice = arith.addi %n, %n : i64
    scf.yield %twice : i64
  }
  %picked = scf.index_switch %c6 -> i64
  case 6 {
    scf.yield %power : i64
  }
  default {
    scf.yield %one : i64
  }
  call @printI64(%picked) : (i64) -> ()
  return
}
