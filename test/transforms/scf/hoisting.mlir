// RUN: pyopt %s --loop-invariant-code-motion --loop-invariant-subset-hoisting | filecheck %s

func.func private @update(tensor<2xf32>) -> tensor<2xf32>

// The division may trap, and the loop may not run.
// CHECK-LABEL: @invariants
// CHECK-NEXT: arith.muli
// CHECK-NEXT: scf.for
// CHECK-NEXT: arith.divsi
// CHECK-NEXT: scf.for
// CHECK-NEXT: memref.store
func.func @invariants(%a: index, %b: index, %m: memref<index>) {
  scf.for %i = %a to %b step %a {
    %0 = arith.divsi %a, %b : index
    scf.for %j = %a to %0 step %a {
      %1 = arith.muli %a, %b : index
      memref.store %1, %m[] : memref<index>
    }
  }
  return
}

// CHECK-LABEL: @disjoint_from_the_rest
// CHECK: %[[PART:.*]] = tensor.extract_slice %arg0[0] [2] [1]
// CHECK: %[[R:.*]]:2 = scf.for {{.*}} iter_args(%{{.*}} = %arg0, %[[CARRIED:.*]] = %[[PART]])
// CHECK-NEXT: call @update(%[[CARRIED]])
// CHECK: tensor.insert_slice %[[R]]#1 into %[[R]]#0[0] [2] [1]
func.func @disjoint_from_the_rest(%t: tensor<16xf32>, %n: index) -> tensor<16xf32> {
  %c2 = arith.constant 2 : index
  %0 = scf.for %i = %c2 to %n step %c2 iter_args(%x = %t) -> tensor<16xf32> {
    %1 = tensor.extract_slice %x[0] [2] [1] : tensor<16xf32> to tensor<2xf32>
    %2 = func.call @update(%1) : (tensor<2xf32>) -> tensor<2xf32>
    %3 = tensor.insert_slice %2 into %x[0] [2] [1] : tensor<2xf32> into tensor<16xf32>
    %4 = tensor.insert_slice %2 into %3[%i] [2] [1] : tensor<2xf32> into tensor<16xf32>
    scf.yield %4 : tensor<16xf32>
  }
  return %0 : tensor<16xf32>
}

// CHECK-LABEL: @overlaps
// CHECK: scf.for
// CHECK-NEXT: tensor.extract_slice
func.func @overlaps(%t: tensor<16xf32>, %n: index) -> tensor<16xf32> {
  %c1 = arith.constant 1 : index
  %0 = scf.for %i = %c1 to %n step %c1 iter_args(%x = %t) -> tensor<16xf32> {
    %1 = tensor.extract_slice %x[0] [2] [1] : tensor<16xf32> to tensor<2xf32>
    %2 = func.call @update(%1) : (tensor<2xf32>) -> tensor<2xf32>
    %3 = tensor.insert_slice %2 into %x[0] [2] [1] : tensor<2xf32> into tensor<16xf32>
    %4 = tensor.insert_slice %2 into %3[%i] [2] [1] : tensor<2xf32> into tensor<16xf32>
    scf.yield %4 : tensor<16xf32>
  }
  return %0 : tensor<16xf32>
}

// The second vector ends outside the tensor, where each read returns the padding value.
// CHECK-LABEL: @transfers
// CHECK: %[[FIRST:.*]] = vector.transfer_read %arg0[%c0]
// CHECK: %[[R:.*]]:2 = scf.for {{.*}} iter_args(%[[T:.*]] = %arg0, %{{.*}} = %[[FIRST]])
// CHECK-NEXT: vector.transfer_read %[[T]][%c4]
// CHECK: scf.yield
// CHECK: vector.transfer_write %[[R]]#1, %[[R]]#0[%c0]
func.func @transfers(%t: tensor<6xf32>, %pad: f32, %n: index) -> tensor<6xf32> {
  %c0 = arith.constant 0 : index
  %c4 = arith.constant 4 : index
  %0 = scf.for %i = %c0 to %n step %c4 iter_args(%x = %t) -> tensor<6xf32> {
    %1 = vector.transfer_read %x[%c0], %pad : tensor<6xf32>, vector<4xf32>
    %2 = vector.transfer_read %x[%c4], %pad : tensor<6xf32>, vector<4xf32>
    %3 = arith.addf %1, %2 : vector<4xf32>
    %4 = vector.transfer_write %3, %x[%c0] : vector<4xf32>, tensor<6xf32>
    %5 = vector.transfer_write %3, %4[%c4] : vector<4xf32>, tensor<6xf32>
    scf.yield %5 : tensor<6xf32>
  }
  return %0 : tensor<6xf32>
}

// CHECK-LABEL: @vector_divisors
// CHECK: arith.divsi
// CHECK-NEXT: scf.for
// CHECK-NEXT: arith.divui
func.func @vector_divisors(%x: vector<2xi32>, %n: index) {
  %safe = arith.constant dense<[1, 2]> : vector<2xi32>
  %unsafe = arith.constant dense<[1, 0]> : vector<2xi32>
  scf.for %i = %n to %n step %n {
    %0 = arith.divui %x, %unsafe : vector<2xi32>
    %1 = arith.divsi %x, %safe : vector<2xi32>
  }
  return
}
