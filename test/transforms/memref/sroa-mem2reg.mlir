// RUN: pyopt %s --sroa --mem2reg | filecheck %s

// CHECK-LABEL: @merge
// CHECK-NOT: memref.
// CHECK: cf.cond_br %arg0, ^bb1, ^bb2(%arg1 : i32)
// CHECK: cf.br ^bb2(%arg2 : i32)
// CHECK: ^bb2(%[[MERGED:.*]]: i32):
// CHECK: return %[[MERGED]]
func.func @merge(%condition: i1, %a: i32, %b: i32) -> i32 {
  %c1 = arith.constant 1 : index
  %pair = memref.alloca() : memref<2xi32>
  memref.store %a, %pair[%c1] : memref<2xi32>
  cf.cond_br %condition, ^update, ^exit
^update:
  memref.store %b, %pair[%c1] : memref<2xi32>
  cf.br ^exit
^exit:
  %x = memref.load %pair[%c1] : memref<2xi32>
  return %x : i32
}
