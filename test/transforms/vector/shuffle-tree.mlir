// RUN: pyopt %s --lower-vector-to-from-elements-to-shuffle-tree | filecheck %s

// The third source has no partner, so it is shuffled with itself.
// CHECK-LABEL: func.func @three_sources
// CHECK-NEXT:    %[[AB:.+]] = vector.shuffle %arg0, %arg1 [1, 2, -1, 0]
// CHECK-NEXT:    %[[C:.+]] = vector.shuffle %arg2, %arg2 [1, -1, -1, -1]
// CHECK-NEXT:    vector.shuffle %[[AB]], %[[C]] [0, 1, 4, 3]
func.func @three_sources(%a: vector<2xi8>, %b: vector<2xi8>, %c: vector<2xi8>) -> vector<4xi8> {
  %x:2 = vector.to_elements %a : vector<2xi8>
  %y:2 = vector.to_elements %b : vector<2xi8>
  %z:2 = vector.to_elements %c : vector<2xi8>
  %result = vector.from_elements %x#1, %y#0, %z#1, %x#0 : vector<4xi8>
  return %result : vector<4xi8>
}
