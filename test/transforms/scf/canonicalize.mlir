// RUN: pyopt %s --canonicalize=test-convergence --mlir-print-local-scope | filecheck %s

func.func private @use(index)
func.func private @next(index) -> index
func.func private @reshape(tensor<?xf32>) -> tensor<?xf32>

// CHECK-LABEL: @compose
// CHECK-NEXT: affine.min affine_map<()[s0] -> (9, s0 * 3 + 6, s0 * 4)>()[%arg0]
func.func @compose(%n: index) -> index {
  %0 = affine.apply affine_map<(i) -> (i + 2)>(%n)
  %1 = affine.min affine_map<(i) -> (i * 3, 9)>(%0)
  %2 = affine.min affine_map<(i, j) -> (j * 4, i)>(%1, %n)
  return %2 : index
}

// A product of two dimensions is not affine, so it would not reparse.
// CHECK-LABEL: @stays_affine
// CHECK: affine.apply affine_map<()[s0] -> ((s0 + 1) * (s0 + 1))>
func.func @stays_affine(%n: index) {
  scf.forall (%i) in (%n) {
    %0 = affine.apply affine_map<(i) -> (i + 1)>(%i)
    %1 = affine.apply affine_map<()[s] -> (s * s)>()[%0]
    func.call @use(%1) : (index) -> ()
  }
  return
}

// CHECK-LABEL: @ranges_of_affine_loops
// CHECK: affine.load %arg0[%arg1, %arg2]
func.func @ranges_of_affine_loops(%m: memref<8x4xindex>) {
  affine.for %i = 0 to 8 {
    affine.for %j = 0 to 4 {
      %0 = affine.load %m[(%i * 4 + %j) floordiv 4, (%i * 4 + %j) mod 4] : memref<8x4xindex>
      func.call @use(%0) : (index) -> ()
    }
  }
  return
}

// CHECK-LABEL: @digits_cancel
// CHECK-NEXT: %[[D:.*]]:2 = affine.delinearize_index %arg1 into (2, 4)
// CHECK-NEXT: return %arg0, %[[D]]#0, %[[D]]#1
func.func @digits_cancel(%a: index, %b: index) -> (index, index, index) {
  %0 = affine.linearize_index disjoint [%a, %b] by (5, 8) : index
  %1:3 = affine.delinearize_index %0 into (5, 2, 4) : index, index, index
  return %1#0, %1#1, %1#2 : index, index, index
}

// CHECK-LABEL: @carried_values
// CHECK: %[[R:.*]] = scf.for {{.*}} iter_args(%{{.*}} = %arg0) -> (index) {
// CHECK: return %[[R]], %[[R]], %arg1
func.func @carried_values(%a: index, %b: index) -> (index, index, index) {
  %0:3 = scf.for %i = %a to %b step %a iter_args(%x = %a, %y = %a, %z = %b) -> (index, index, index) {
    %1 = func.call @next(%y) : (index) -> index
    scf.yield %1, %1, %z : index, index, index
  }
  return %0#0, %0#1, %0#2 : index, index, index
}

// As an unsigned number, -1 is 255.
// CHECK-LABEL: @unsigned_range
// CHECK: scf.for unsigned
func.func @unsigned_range(%n: index) {
  %zero = arith.constant 0 : i8
  %one = arith.constant 1 : i8
  %all = arith.constant -1 : i8
  scf.for unsigned %i = %zero to %all step %one : i8 { func.call @use(%n) : (index) -> () }
  return
}

// The callee may return a tensor of another size, so the loop cannot carry a tensor<4xf32>.
// CHECK-LABEL: @shape_may_change
// CHECK: scf.for {{.*}} -> (tensor<?xf32>)
func.func @shape_may_change(%t: tensor<4xf32>, %a: index, %b: index) -> tensor<?xf32> {
  %0 = tensor.cast %t : tensor<4xf32> to tensor<?xf32>
  %1 = scf.for %i = %a to %b step %a iter_args(%x = %0) -> tensor<?xf32> {
    %2 = func.call @reshape(%x) : (tensor<?xf32>) -> tensor<?xf32>
    scf.yield %2 : tensor<?xf32>
  }
  return %1 : tensor<?xf32>
}

// CHECK-LABEL: @shape_stays
// CHECK: %[[R:.*]] = scf.for {{.*}} -> (tensor<4xf32>)
// CHECK: tensor.cast %[[R]]
func.func @shape_stays(%t: tensor<4xf32>, %s: tensor<1xf32>, %a: index, %b: index) -> tensor<?xf32> {
  %0 = tensor.cast %t : tensor<4xf32> to tensor<?xf32>
  %1 = scf.for %i = %a to %b step %a iter_args(%x = %0) -> tensor<?xf32> {
    %2 = tensor.insert_slice %s into %x[%i] [1] [1] : tensor<1xf32> into tensor<?xf32>
    scf.yield %2 : tensor<?xf32>
  }
  return %1 : tensor<?xf32>
}

// CHECK-LABEL: @opposite_ifs
// CHECK-NEXT: scf.if %arg0 {
// CHECK-NEXT: call @use(%arg1)
// CHECK-NEXT: } else {
// CHECK-NEXT: call @use(%arg2)
func.func @opposite_ifs(%go: i1, %a: index, %b: index) {
  %true = arith.constant true
  %stop = arith.xori %go, %true : i1
  scf.if %go { func.call @use(%a) : (index) -> () }
  scf.if %stop { func.call @use(%b) : (index) -> () }
  return
}

// CHECK-LABEL: @nested_ifs
// CHECK-NEXT: %[[BOTH:.*]] = arith.andi %arg0, %arg1
// CHECK-NEXT: scf.if %[[BOTH]] -> (index) {
func.func @nested_ifs(%p: i1, %q: i1, %a: index) -> index {
  %0 = scf.if %p -> index {
    %1 = scf.if %q -> index {
      %2 = func.call @next(%a) : (index) -> index
      scf.yield %2 : index
    } else {
      scf.yield %a : index
    }
    scf.yield %1 : index
  } else {
    scf.yield %a : index
  }
  return %0 : index
}

// CHECK-LABEL: @guarded_while
// CHECK-NOT: scf.if
// CHECK: } do {
// CHECK: call @next
func.func @guarded_while(%a: index, %b: index) -> index {
  %0 = scf.while (%x = %a) : (index) -> index {
    %go = arith.cmpi slt, %x, %b : index
    %1 = scf.if %go -> index {
      %2 = func.call @next(%x) : (index) -> index
      scf.yield %2 : index
    } else {
      scf.yield %b : index
    }
    scf.condition(%go) %1 : index
  } do {
  ^bb0(%y: index):
    scf.yield %y : index
  }
  return %0 : index
}

// CHECK-LABEL: @region_with_branches
// CHECK-NOT: scf.execute_region
// CHECK: cf.cond_br %arg0
func.func @region_with_branches(%go: i1, %a: index) -> index {
  %0 = scf.execute_region -> index {
    cf.cond_br %go, ^left, ^right
  ^left:
    %1 = func.call @next(%a) : (index) -> index
    scf.yield %1 : index
  ^right:
    scf.yield %a : index
  }
  return %0 : index
}

// CHECK-LABEL: @parallel_nest
// CHECK: scf.parallel (%{{.*}}, %{{.*}}) = (%c0, %c0) to (%arg0, %arg0)
// CHECK-NEXT: call @use(%c0)
func.func @parallel_nest(%n: index) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  scf.parallel (%i, %once) = (%c0, %c0) to (%n, %c1) step (%c1, %c1) {
    scf.parallel (%j) = (%c0) to (%n) step (%c1) { func.call @use(%once) : (index) -> () }
  }
  return
}

// The cast of a stored value is part of its type.
// CHECK-LABEL: @stores_a_cast
// CHECK: affine.store %cast, %arg1[]
func.func @stores_a_cast(%m: memref<4xi8>, %cell: memref<memref<?xi8>>) {
  %0 = memref.cast %m : memref<4xi8> to memref<?xi8>
  affine.store %0, %cell[] : memref<memref<?xi8>>
  return
}

// CHECK-LABEL: @division_by_zero
// CHECK-NEXT: ub.poison : index
func.func @division_by_zero() -> index {
  %c0 = arith.constant 0 : index
  %0 = affine.apply affine_map<()[s] -> (7 floordiv s)>()[%c0]
  return %0 : index
}

// CHECK-LABEL: @loops_that_only_yield
// CHECK-NEXT: return %arg1, %arg0, %arg0
func.func @loops_that_only_yield(%a: index, %b: index, %n: index) -> (index, index, index) {
  %0:2 = affine.for %i = 0 to 1 iter_args(%x = %a, %y = %b) -> (index, index) {
    affine.yield %y, %x : index, index
  }
  %1 = affine.for %i = 0 to %n iter_args(%x = %a) -> index {
    affine.yield %x : index
  }
  return %0#0, %0#1, %1 : index, index, index
}

// CHECK-LABEL: @bounds_that_never_decide
// CHECK: affine.for %{{.*}} = affine_map<(d0) -> (d0)>(%{{.*}}) to min affine_map<(d0) -> (d0 + 4, 18)>
func.func @bounds_that_never_decide() {
  affine.for %i = 0 to 16 {
    affine.for %j = max affine_map<(i) -> (i, 0)>(%i) to min affine_map<(i) -> (i + 4, 18, 40 - i)>(%i) {
      func.call @use(%j) : (index) -> ()
    }
  }
  return
}

// CHECK-LABEL: @last_digit_of_a_dividend
// CHECK: affine.apply affine_map<(d0) -> (d0 floordiv 3)>
// CHECK: affine.apply affine_map<(d0, d1) -> ((d0 * 3 + d1) floordiv 12)>
func.func @last_digit_of_a_dividend() {
  affine.for %i = 0 to 16 {
    affine.for %j = 0 to 4 {
      %0 = affine.apply affine_map<(i, j) -> ((i * 4 + j) floordiv 12)>(%i, %j)
      %1 = affine.apply affine_map<(i, j) -> ((i * 3 + j) floordiv 12)>(%i, %j)
      func.call @use(%0) : (index) -> ()
      func.call @use(%1) : (index) -> ()
    }
  }
  return
}

memref.global "private" constant @table : memref<2x2xi32> = dense<[[1, 2], [3, 4]]>
memref.global "private" @variable : memref<2xi32> = dense<5>

// CHECK-LABEL: @load_of_constant_global
// CHECK: %[[VARIABLE:.*]] = affine.load
// CHECK-NEXT: return %c3_i32, %[[VARIABLE]]
func.func @load_of_constant_global() -> (i32, i32) {
  %table = memref.get_global @table : memref<2x2xi32>
  %variable = memref.get_global @variable : memref<2xi32>
  %0 = affine.load %table[1, 0] : memref<2x2xi32>
  %1 = affine.load %variable[0] : memref<2xi32>
  return %0, %1 : i32, i32
}

// CHECK-LABEL: @disjoint_bounds_the_outermost_digit
// CHECK: return %c0, %arg0, %arg1
func.func @disjoint_bounds_the_outermost_digit(%a: index, %b: index) -> (index, index, index) {
  %0 = affine.linearize_index disjoint [%a, %b] by (2, 8) : index
  %1:3 = affine.delinearize_index %0 into (2, 8) : index, index, index
  return %1#0, %1#1, %1#2 : index, index, index
}
