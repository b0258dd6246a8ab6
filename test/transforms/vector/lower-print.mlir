// RUN: pyopt %s --convert-vector-to-scf | filecheck %s

// CHECK-LABEL: func.func @print(
// CHECK:       vector.print punctuation <open>
// CHECK-NEXT:  scf.for %[[I:.*]] = %c0 to %c3
// CHECK-NEXT:    %[[X:.*]] = vector.extract %arg0[%[[I]]]
// CHECK-NEXT:    vector.print %[[X]] : i32 punctuation <no_punctuation>
// CHECK:         vector.print punctuation <comma>
// CHECK:       vector.print punctuation <close>
func.func @print(%v: vector<3xi32>) {
  vector.print %v : vector<3xi32>
  return
}
