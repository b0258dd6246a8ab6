// RUN: pyopt %s --reconcile-unrealized-casts --mlir-print-local-scope | filecheck %s

// A round trip of casts is removed. A cast without an inverse stays.
// CHECK-LABEL: func.func @round_trip(%arg0: i64) -> (i64, i32) {
// CHECK-NEXT:    %[[UNREALIZED_CONVERSION_CAST:.+]] = builtin.unrealized_conversion_cast %arg0 : i64 to i32
// CHECK-NEXT:    return %arg0, %[[UNREALIZED_CONVERSION_CAST]] : i64, i32
// CHECK-NEXT:  }
func.func @round_trip(%x: i64) -> (i64, i32) {
  %index = builtin.unrealized_conversion_cast %x : i64 to index
  %same = builtin.unrealized_conversion_cast %index : index to i64
  %narrow = builtin.unrealized_conversion_cast %x : i64 to i32
  return %same, %narrow : i64, i32
}
