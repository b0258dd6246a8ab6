// RUN: pyopt %s --scf-for-loop-peeling --canonicalize --mlir-print-local-scope | filecheck %s
// RUN: pyopt %s --scf-for-loop-peeling=peel-front --mlir-print-local-scope | filecheck %s --check-prefix=FRONT

func.func private @use(index)

// A size is never negative, so the split point needs no clamp.
// CHECK-LABEL: @over_a_size
// CHECK: %[[SPLIT:.*]] = affine.apply affine_map<()[s0] -> ((s0 floordiv 4) * 4)>()[%dim]
// CHECK: scf.for %{{.*}} = %c0 to %[[SPLIT]] step %c4 {
// CHECK-NEXT: call @use(%c4)
// CHECK: scf.for %[[I:.*]] = %[[SPLIT]] to %dim step %c4 {
// CHECK-NEXT: affine.apply affine_map<(d0)[s0] -> (-d0 + s0)>(%[[I]])[%dim]
// FRONT-LABEL: @over_a_size
// FRONT: %[[SPLIT:.*]] = affine.min affine_map<()[s0] -> (4, s0)>()[%dim]
// FRONT: scf.for %{{.*}} = %c0 to %[[SPLIT]]
// FRONT: scf.for %{{.*}} = %[[SPLIT]] to %dim
func.func @over_a_size(%t: tensor<?xf32>) {
  %c0 = arith.constant 0 : index
  %c4 = arith.constant 4 : index
  %n = tensor.dim %t, %c0 : tensor<?xf32>
  scf.for %i = %c0 to %n step %c4 {
    %size = affine.min affine_map<(i)[n] -> (4, n - i)>(%i)[%n]
    func.call @use(%size) : (index) -> ()
  }
  return
}

// CHECK-LABEL: @range_may_be_empty
// CHECK: affine.max affine_map<()[s0, s1, s2] -> (s1 - (-s0 + s1) mod s2, s0)>()[%arg0, %arg1, %arg2]
func.func @range_may_be_empty(%from: index, %to: index, %step: index) {
  scf.for %i = %from to %to step %step { func.call @use(%i) : (index) -> () }
  return
}

// CHECK-LABEL: @whole_steps_only
// CHECK: scf.for
// CHECK-NOT: scf.for
func.func @whole_steps_only(%n: index) {
  %c0 = arith.constant 0 : index
  %c4 = arith.constant 4 : index
  %end = affine.apply affine_map<()[n] -> (n * 8)>()[%n]
  scf.for %i = %c0 to %end step %c4 { func.call @use(%i) : (index) -> () }
  return
}
