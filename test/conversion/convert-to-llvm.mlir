// RUN: pyopt %s --allow-unregistered-dialect --convert-to-llvm | filecheck %s

// Only the users that stay unconverted get a cast of a value that is converted in place.
// CHECK-LABEL: llvm.func @unconverted_users
// CHECK:         %[[ONE:.*]] = llvm.mlir.constant(1 : i64) : i64
// CHECK-NEXT:    %[[ONE_CAST:.*]] = builtin.unrealized_conversion_cast %[[ONE]] : i64 to index
// CHECK-NEXT:    llvm.br ^bb1(%[[ONE]] : i64) {test.kept}
// CHECK-NEXT:  ^bb1(%[[INDEX:.*]]: i64):
// CHECK-NEXT:    %[[INDEX_CAST:.*]] = builtin.unrealized_conversion_cast %[[INDEX]] : i64 to index
// CHECK-NEXT:    %[[SUM:.*]] = llvm.add %[[INDEX]], %[[ONE]] overflow<nsw> : i64
// CHECK-NEXT:    %[[SUM_CAST:.*]] = builtin.unrealized_conversion_cast %[[SUM]] : i64 to index
// CHECK:         %[[ADDRESS:.*]] = llvm.getelementptr %{{.*}}[%[[SUM]]]
// CHECK-NEXT:    llvm.load %[[ADDRESS]] {alignment = 8 : i64, nontemporal} : !llvm.ptr -> f32
// CHECK-NEXT:    %[[TENSOR:.*]] = "test.use"(%[[INDEX_CAST]], %[[SUM_CAST]])
// CHECK-NEXT:    cf.br ^bb2(%[[ONE_CAST]], %[[TENSOR]] : index, tensor<f32>)
func.func @unconverted_users(%buffer: memref<8xf32>) {
  %one = arith.constant 1 : index
  cf.br ^next(%one : index) {test.kept}
^next(%index: index):
  %sum = arith.addi %index, %one overflow<nsw> {test.dropped} : index
  %element = memref.load %buffer[%sum] {alignment = 8 : i64, nontemporal = true} : memref<8xf32>
  %tensor = "test.use"(%index, %sum) : (index, index) -> tensor<f32>
  cf.br ^exit(%one, %tensor : index, tensor<f32>)
^exit(%unconverted_index: index, %unconverted_tensor: tensor<f32>):
  return
}

// CHECK-LABEL: llvm.func @use_before_definition
// CHECK:       ^bb1:
// CHECK-NEXT:    %[[SQUARE:.*]] = llvm.mul %1, %1 : i64
// CHECK-NEXT:    llvm.return %[[SQUARE]] : i64
// CHECK-NEXT:  ^bb2:
// CHECK-NEXT:    %1 = llvm.mlir.constant(2 : i64) : i64
// CHECK-NEXT:    llvm.br ^bb1
func.func @use_before_definition() -> index {
  cf.br ^definition
^use:
  %square = arith.muli %two, %two : index
  return %square : index
^definition:
  %two = arith.constant 2 : index
  cf.br ^use
}
