// RUN: pyopt %s --scf-forall-to-for | filecheck %s
// RUN: pyopt %s --scf-forall-to-parallel --verify-diagnostics

// CHECK: scf.for %[[I:.*]] = {{.*}} iter_args(%[[OUTER:.*]] = %arg0)
// CHECK-NEXT: scf.for %[[J:.*]] = {{.*}} iter_args(%[[INNER:.*]] = %[[OUTER]])
// CHECK-NEXT: %[[NEW:.*]] = tensor.insert_slice %arg1 into %[[INNER]][%[[I]], %[[J]]]
// CHECK-NEXT: scf.yield %[[NEW]]
func.func @on_tensors(%t: tensor<2x3xf32>, %x: tensor<f32>) -> tensor<2x3xf32> {
  // expected-error @+1 {{bufferize the loop first}}
  %0 = scf.forall (%i, %j) in (2, 3) shared_outs(%o = %t) -> tensor<2x3xf32> {
    scf.forall.in_parallel {
      tensor.parallel_insert_slice %x into %o[%i, %j] [1, 1] [1, 1] : tensor<f32> into tensor<2x3xf32>
    }
  }
  return %0 : tensor<2x3xf32>
}

// A thread reads the initial value outside the slice that it inserts.
// CHECK-LABEL: @reverse
// CHECK: iter_args(%[[OUTPUT:.*]] = %arg0)
// CHECK: tensor.extract_slice %arg0
// CHECK-NEXT: tensor.extract_slice %[[OUTPUT]]
func.func @reverse(%t: tensor<4xi32>) -> tensor<4xi32> {
  %0 = scf.forall (%i) in (4) shared_outs(%o = %t) -> tensor<4xi32> {
    %j = affine.apply affine_map<(i) -> (3 - i)>(%i)
    %other = tensor.extract_slice %o[%j] [1] [1] : tensor<4xi32> to tensor<1xi32>
    %own = tensor.extract_slice %o[%i] [1] [1] : tensor<4xi32> to tensor<1xi32>
    %sum = arith.addi %own, %other : tensor<1xi32>
    scf.forall.in_parallel {
      tensor.parallel_insert_slice %sum into %o[%i] [1] [1] : tensor<1xi32> into tensor<4xi32>
    }
  }
  return %0 : tensor<4xi32>
}
