// RUN: pyopt %s | filecheck %s
// RUN: pyopt %s --mlir-print-op-generic | pyopt | filecheck %s

// CHECK-LABEL: @flags
func.func @flags(%i: i32, %f: f32, %mask: vector<2xi1>) {
  // CHECK-NEXT: %c-3_i32 = arith.constant -3 : i32
  %0 = arith.constant -3 : i32
  // CHECK-NEXT: arith.addi %arg0, %c-3_i32 overflow<nsw, nuw> : i32
  %1 = arith.addi %i, %0 overflow<nuw,nsw> : i32
  // CHECK-NEXT: arith.divsi %arg0, %c-3_i32 exact : i32
  %2 = arith.divsi %i, %0 exact : i32
  // CHECK-NEXT: arith.truncf %arg1 downward fastmath<fast> : f32 to f16
  %3 = arith.truncf %f downward fastmath<fast> : f32 to f16
  // CHECK-NEXT: arith.select %arg2, %arg2, %arg2 : vector<2xi1>, vector<2xi1>
  %4 = arith.select %mask, %mask, %mask : vector<2xi1>, vector<2xi1>
  // CHECK-NEXT: %sum, %overflow = arith.addui_extended %arg0, %arg0 : i32, i1
  %5:2 = arith.addui_extended %i, %i : i32, i1
  // CHECK-NEXT: math.clampf %arg1 to [%arg1, %arg1] : f32
  %6 = math.clampf %f to [%f, %f] : f32
  // CHECK-NEXT: ub.poison : f32
  %7 = ub.poison <#ub.poison> : f32
  return
}

// CHECK-LABEL: @branches
// CHECK-NEXT:    cf.switch %arg0 : i8, [
// CHECK-NEXT:      default: ^bb2(%arg0 : i8),
// CHECK-NEXT:      252: ^bb1
// CHECK-NEXT:    ]
// CHECK:         cf.cond_br %arg1 weights([1, 2]), ^bb1, ^bb2(%arg0 : i8)
func.func @branches(%i: i8, %c: i1) {
  cf.switch %i : i8, [default: ^exit(%i : i8), -4: ^spin]
^spin:
  cf.cond_br %c weights([1, 2]), ^spin, ^exit(%i : i8)
^exit(%r: i8):
  return
}
