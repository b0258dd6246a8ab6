// RUN: pyopt %s --finalize-memref-to-llvm --mlir-print-local-scope | filecheck %s

// The address is the aligned pointer plus i * 5 + j elements.
// CHECK-LABEL: func.func @load(%arg0: memref<3x5xf32>, %arg1: index, %arg2: index) -> f32 {
// CHECK-NEXT:    %[[UNREALIZED_CONVERSION_CAST:.+]] = builtin.unrealized_conversion_cast %arg1 : index to i64
// CHECK-NEXT:    %[[CONSTANT:.+]] = llvm.mlir.constant(5 : i64) : i64
// CHECK-NEXT:    %[[MUL:.+]] = llvm.mul %[[UNREALIZED_CONVERSION_CAST]], %[[CONSTANT]] : i64
// CHECK-NEXT:    %[[UNREALIZED_CONVERSION_CAST_2:.+]] = builtin.unrealized_conversion_cast %arg2 : index to i64
// CHECK-NEXT:    %[[ADD:.+]] = llvm.add %[[MUL]], %[[UNREALIZED_CONVERSION_CAST_2]] : i64
// CHECK-NEXT:    %[[UNREALIZED_CONVERSION_CAST_3:.+]] = builtin.unrealized_conversion_cast %arg0 : memref<3x5xf32> to !llvm.struct<(ptr, ptr, i64, array<2 x i64>, array<2 x i64>)>
// CHECK-NEXT:    %[[EXTRACTVALUE:.+]] = llvm.extractvalue %[[UNREALIZED_CONVERSION_CAST_3]][1] : !llvm.struct<(ptr, ptr, i64, array<2 x i64>, array<2 x i64>)>
// CHECK-NEXT:    %[[GETELEMENTPTR:.+]] = llvm.getelementptr %[[EXTRACTVALUE]][%[[ADD]]] : (!llvm.ptr, i64) -> !llvm.ptr, f32
// CHECK-NEXT:    %[[LOAD:.+]] = llvm.load %[[GETELEMENTPTR]] : !llvm.ptr -> f32
// CHECK-NEXT:    return %[[LOAD]] : f32
// CHECK-NEXT:  }
func.func @load(%buffer: memref<3x5xf32>, %i: index, %j: index) -> f32 {
  %result = memref.load %buffer[%i, %j] : memref<3x5xf32>
  return %result : f32
}
