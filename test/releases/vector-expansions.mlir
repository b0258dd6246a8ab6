// RUN: pyopt %s --emit-release=16 | filecheck %s

// CHECK:      %[[ELEMENT:.+]] = vector.extract %arg0[1] : vector<2xf32>
// CHECK-NEXT: %[[SPLAT:.+]] = vector.broadcast %[[ELEMENT]] : f32 to vector<2xf32>
// CHECK-NEXT: %[[SWAPPED:.+]] = vector.insert %{{.+}}, %[[SPLAT]] [1]
// CHECK-NEXT: vector.shuffle %arg0, %[[SWAPPED]] [0, 2, 1, 3]
func.func @newer_ops(%source: vector<2xf32>) -> vector<4xf32> {
  %elements:2 = vector.to_elements %source : vector<2xf32>
  %swapped = vector.from_elements %elements#1, %elements#0 : vector<2xf32>
  %result = vector.interleave %source, %swapped : vector<2xf32> -> vector<4xf32>
  return %result : vector<4xf32>
}
