// RUN: pyopt %s --convert-func-to-llvm --mlir-print-local-scope | filecheck %s

// Multiple results are packed into a struct, which the caller unpacks.
// CHECK-LABEL: llvm.func @swap(%arg0: i32, %arg1: f32) -> !llvm.struct<(f32, i32)> {
// CHECK-NEXT:    %[[POISON:.+]] = llvm.mlir.poison : !llvm.struct<(f32, i32)>
// CHECK-NEXT:    %[[INSERTVALUE:.+]] = llvm.insertvalue %arg1, %[[POISON]][0] : !llvm.struct<(f32, i32)>
// CHECK-NEXT:    %[[INSERTVALUE_2:.+]] = llvm.insertvalue %arg0, %[[INSERTVALUE]][1] : !llvm.struct<(f32, i32)>
// CHECK-NEXT:    llvm.return %[[INSERTVALUE_2]] : !llvm.struct<(f32, i32)>
// CHECK-NEXT:  }
// CHECK-NEXT:  llvm.func @caller(%arg0: i32, %arg1: f32) -> i32 {
// CHECK-NEXT:    %[[CALL:.+]] = llvm.call @swap(%arg0, %arg1) : (i32, f32) -> !llvm.struct<(f32, i32)>
// CHECK-NEXT:    %[[EXTRACTVALUE:.+]] = llvm.extractvalue %[[CALL]][0] : !llvm.struct<(f32, i32)>
// CHECK-NEXT:    %[[EXTRACTVALUE_2:.+]] = llvm.extractvalue %[[CALL]][1] : !llvm.struct<(f32, i32)>
// CHECK-NEXT:    llvm.return %[[EXTRACTVALUE_2]] : i32
// CHECK-NEXT:  }
func.func @swap(%a: i32, %b: f32) -> (f32, i32) {
  return %b, %a : f32, i32
}
func.func @caller(%a: i32, %b: f32) -> i32 {
  %first, %result = call @swap(%a, %b) : (i32, f32) -> (f32, i32)
  return %result : i32
}
