// RUN: pyopt %s --convert-scf-to-cf | filecheck %s

// CHECK-LABEL: func @sum
// CHECK:         cf.br ^[[HEAD:.*]](%arg0, %arg3 : index, f32)
// CHECK:       ^[[HEAD]](%[[I:.*]]: index, %[[SUM:.*]]: f32):
// CHECK:         %[[GOES_ON:.*]] = arith.cmpi slt, %[[I]], %arg1
// CHECK:         cf.cond_br %[[GOES_ON]], ^[[BODY:.*]], ^[[END:bb[0-9]+]]
// CHECK:       ^[[BODY]]:
// CHECK:         %[[MORE:.*]] = arith.addf %[[SUM]], %arg3
// CHECK:         %[[NEXT:.*]] = arith.addi %[[I]], %arg2
// CHECK:         cf.br ^[[HEAD]](%[[NEXT]], %[[MORE]] : index, f32)
// CHECK:       ^[[END]]:
// CHECK:         return %[[SUM]]
func.func @sum(%from: index, %to: index, %step: index, %x: f32) -> f32 {
  %r = scf.for %i = %from to %to step %step iter_args(%sum = %x) -> f32 {
    %more = arith.addf %sum, %x : f32
    scf.yield %more : f32
  }
  return %r : f32
}

// CHECK-LABEL: func @choice
// CHECK:         cf.cond_br %arg0, ^[[THEN:.*]], ^[[ELSE:bb[0-9]+]]
// CHECK:       ^[[THEN]]:
// CHECK:         cf.br ^[[JOIN:.*]](%arg1 : i32)
// CHECK:       ^[[ELSE]]:
// CHECK:         cf.br ^[[JOIN]](%arg2 : i32)
// CHECK:       ^[[JOIN]](%[[R:.*]]: i32):
// CHECK:         return %[[R]]
func.func @choice(%c: i1, %a: i32, %b: i32) -> i32 {
  %r = scf.if %c -> i32 {
    scf.yield %a : i32
  } else {
    scf.yield %b : i32
  }
  return %r : i32
}

// CHECK-LABEL: func @doubling
// CHECK:         cf.br ^[[TEST:.*]](%arg0 : i32)
// CHECK:       ^[[TEST]](%[[X:.*]]: i32):
// CHECK:         cf.cond_br %{{.*}}, ^[[BODY:.*]](%[[X]] : i32), ^
// CHECK:       ^[[BODY]](%[[Y:.*]]: i32):
// CHECK:         %[[TWICE:.*]] = arith.addi %[[Y]], %[[Y]]
// CHECK:         cf.br ^[[TEST]](%[[TWICE]] : i32)
// CHECK:         return %[[X]]
func.func @doubling(%start: i32, %limit: i32) -> i32 {
  %r = scf.while (%x = %start) : (i32) -> i32 {
    %is_small = arith.cmpi slt, %x, %limit : i32
    scf.condition(%is_small) %x : i32
  } do {
  ^bb0(%y: i32):
    %twice = arith.addi %y, %y : i32
    scf.yield %twice : i32
  }
  return %r : i32
}
