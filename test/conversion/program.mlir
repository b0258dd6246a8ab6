// RUN: pyopt %s --convert-linalg-to-loops --expand-strided-metadata --lower-affine --convert-scf-to-cf \
// RUN:   --convert-to-llvm | pyopt --verify-roundtrip | filecheck %s

// A program with ops of every dialect that has a lowering. test_lowering.py runs it.

// CHECK-DAG: llvm.func @malloc(i64) -> !llvm.ptr
// CHECK-DAG: llvm.mlir.global private constant @table(dense<{{.*}}> : tensor<2x3xi32>) {addr_space = 0 : i32} : !llvm.array<2 x array<3 x i32>>
// CHECK-DAG: llvm.func @pair(%arg0: !llvm.ptr, %arg1: !llvm.ptr, %arg2: i64, %arg3: i64, %arg4: i64, %arg5: i64) -> !llvm.struct<(i32, struct<(i64, ptr)>)>
// CHECK-DAG: llvm.func @_mlir_ciface_pair(%arg0: !llvm.ptr, %arg1: !llvm.ptr, %arg2: i64)
// CHECK-NOT: unrealized_conversion_cast

memref.global "private" constant @table : memref<2x3xi32> = dense<[[1, -2, 3], [-40, 50, 60]]>
memref.global "private" @scratch : memref<f32> = uninitialized
func.func private @printMemrefI32(memref<*xi32>) attributes {llvm.emit_c_interface}
func.func private @printI64(i64)
func.func private @printNewline()

func.func @show(%x: i32) {
  %wide = arith.extsi %x : i32 to i64
  call @printI64(%wide) : (i64) -> ()
  call @printNewline() : () -> ()
  return
}

func.func @pair(%m: memref<?xi32, strided<[?], offset: ?>>, %i: index) -> (i32, memref<*xi32>)
    attributes {llvm.emit_c_interface} {
  %x = memref.load %m[%i] : memref<?xi32, strided<[?], offset: ?>>
  %any = memref.cast %m : memref<?xi32, strided<[?], offset: ?>> to memref<*xi32>
  return %x, %any : i32, memref<*xi32>
}

func.func @main() {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %c3 = arith.constant 3 : index
  %seven = arith.constant 7 : i32
  %table = memref.get_global @table : memref<2x3xi32>
  %m = memref.alloc(%c2, %c3) {alignment = 64} : memref<?x?xi32>
  linalg.generic {indexing_maps = [affine_map<(i, j) -> (i, 2 - j)>, affine_map<(i, j) -> (i, j)>],
                  iterator_types = ["parallel", "parallel"]}
      ins(%table : memref<2x3xi32>) outs(%m : memref<?x?xi32>) {
  ^bb0(%x: i32, %old: i32):
    %floor = arith.floordivsi %x, %seven : i32
    %ceil = arith.ceildivsi %x, %seven : i32
    %low, %high = arith.mulsi_extended %floor, %seven : i32
    %size = math.absi %ceil : i32
    %sum = arith.addi %low, %size : i32
    linalg.yield %sum : i32
  }

  // The last size is 1 only at run time, so the collapsed stride is that of the rows.
  %column = memref.subview %m[0, 2] [%c2, %c1] [1, 1] : memref<?x?xi32> to memref<?x?xi32, strided<[?, 1], offset: 2>>
  %flat = memref.collapse_shape %column [[0, 1]]
      : memref<?x?xi32, strided<[?, 1], offset: 2>> into memref<?xi32, strided<[?], offset: 2>>
  %vague = memref.cast %flat : memref<?xi32, strided<[?], offset: 2>> to memref<?xi32, strided<[?], offset: ?>>
  %x, %any = call @pair(%vague, %c1) : (memref<?xi32, strided<[?], offset: ?>>, index) -> (i32, memref<*xi32>)
  call @show(%x) : (i32) -> ()
  call @printMemrefI32(%any) : (memref<*xi32>) -> ()

  %copy = memref.alloca(%c2) : memref<?xi32>
  memref.copy %vague, %copy : memref<?xi32, strided<[?], offset: ?>> to memref<?xi32>
  %total = scf.parallel (%i, %j) = (%c0, %c0) to (%c2, %c3) step (%c1, %c1) init(%seven) -> i32 {
    %a = memref.load %m[%i, %j] : memref<?x?xi32>
    %b = affine.load %copy[(symbol(%c1) - 4) mod 2] : memref<?xi32>
    %c = arith.muli %a, %b : i32
    scf.reduce(%c : i32) {
    ^bb0(%lhs: i32, %rhs: i32):
      %sum = arith.addi %lhs, %rhs : i32
      scf.reduce.return %sum : i32
    }
  }
  call @show(%total) : (i32) -> ()

  %halved = scf.while (%n = %total) : (i32) -> i32 {
    %large = arith.cmpi ugt, %n, %seven : i32
    scf.condition(%large) %n : i32
  } do {
  ^bb0(%n: i32):
    %smaller = arith.divui %n, %seven : i32
    scf.yield %smaller : i32
  }
  %key = arith.index_cast %halved : i32 to index
  %picked = scf.index_switch %key -> i32
  case 4294967298 { scf.yield %x : i32 }
  case 2 { scf.yield %halved : i32 }
  default { scf.yield %seven : i32 }
  call @show(%picked) : (i32) -> ()

  %scratch = memref.get_global @scratch : memref<f32>
  %tiny = arith.constant 1.0e-10 : f32
  %huge = arith.constant 1.05e10 : f32
  %grown = math.expm1 %tiny : f32
  memref.store %grown, %scratch[] : memref<f32>
  %again = memref.load %scratch[] : memref<f32>
  %shrunk = math.log1p %again : f32
  %scaled = arith.mulf %shrunk, %huge fastmath<nnan> : f32
  %one = arith.fptosi %scaled : f32 to i32
  %fine = arith.cmpi slt, %one, %seven : i32
  cf.assert %fine, "too large"
  call @show(%one) : (i32) -> ()
  memref.dealloc %m : memref<?x?xi32>
  return
}
