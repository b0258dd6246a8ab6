// RUN: pyopt %s --convert-arith-to-llvm --mlir-print-local-scope | filecheck %s

// The arith ops are converted, and the function is not.
// CHECK-LABEL: func.func @integer_ops(%arg0: i32, %arg1: i32) -> i64 {
// CHECK-NEXT:    %[[UDIV:.+]] = llvm.udiv %arg0, %arg1 : i32
// CHECK-NEXT:    %[[ICMP:.+]] = llvm.icmp "slt" %arg0, %arg1 : i32
// CHECK-NEXT:    %[[SELECT:.+]] = llvm.select %[[ICMP]], %[[UDIV]], %arg1 : i1, i32
// CHECK-NEXT:    %[[SEXT:.+]] = llvm.sext %[[SELECT]] : i32 to i64
// CHECK-NEXT:    return %[[SEXT]] : i64
// CHECK-NEXT:  }
func.func @integer_ops(%a: i32, %b: i32) -> i64 {
  %quotient = arith.divui %a, %b : i32
  %is_less = arith.cmpi slt, %a, %b : i32
  %selected = arith.select %is_less, %quotient, %b : i32
  %result = arith.extsi %selected : i32 to i64
  return %result : i64
}

// A cast of a memref keeps its descriptor, which is correct only if the elements keep their width.
// CHECK-LABEL: func.func @memref_casts
// CHECK-NOT:     llvm.bitcast
// CHECK-NOT:     memref<4xi64> to memref<4xindex>
// CHECK:         arith.index_cast %{{.+}} : memref<4xi32> to memref<4xindex>
func.func @memref_casts(%a: memref<4xf32>, %b: memref<4xi64>) -> (memref<4xindex>, memref<4xindex>) {
  %bits = arith.bitcast %a : memref<4xf32> to memref<4xi32>
  %same_width = arith.index_cast %b : memref<4xi64> to memref<4xindex>
  %wider = arith.index_cast %bits : memref<4xi32> to memref<4xindex>
  return %same_width, %wider : memref<4xindex>, memref<4xindex>
}
