// RUN: pyopt %s --canonicalize | filecheck %s

!rows = !llvm.array<2 x array<2 x i32>>

// CHECK-LABEL: @extract_of_insert
// CHECK: %[[OVERWRITTEN:.*]] = llvm.extractvalue %{{.*}}[0, 0]
// CHECK: return %arg1, %[[OVERWRITTEN]]
func.func @extract_of_insert(%rows: !rows, %x: i32, %row: !llvm.array<2 x i32>) -> (i32, i32) {
  %a = llvm.insertvalue %x, %rows[0, 0] : !rows
  %b = llvm.insertvalue %row, %a[1] : !rows
  %inserted = llvm.extractvalue %b[0, 0] : !rows
  %c = llvm.insertvalue %row, %a[0] : !rows
  %overwritten = llvm.extractvalue %c[0, 0] : !rows
  return %inserted, %overwritten : i32, i32
}
