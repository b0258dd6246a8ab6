// RUN: pyopt %s --scf-for-loop-canonicalization | filecheck %s

func.func private @use(index)

// CHECK-LABEL: @tiles
func.func @tiles(%n: index) {
  %c0 = arith.constant 0 : index
  %c4 = arith.constant 4 : index
  %c10 = arith.constant 10 : index
  %end = affine.apply affine_map<()[n] -> (n * 12)>()[%n]
  // CHECK: scf.for
  // CHECK-NEXT: call @use(%c4)
  scf.for %i = %c0 to %end step %c4 {
    %0 = affine.min affine_map<(i)[n] -> (n - i, 4)>(%i)[%end]
    func.call @use(%0) : (index) -> ()
  }
  // CHECK: scf.for
  // CHECK-NEXT: affine.min
  scf.for %i = %c0 to %c10 step %c4 {
    %0 = affine.min affine_map<(i) -> (10 - i, 4)>(%i)
    func.call @use(%0) : (index) -> ()
  }
  // CHECK: scf.forall
  // CHECK-NEXT: call @use(%c4)
  scf.forall (%i) in (3) {
    %0 = affine.min affine_map<(i) -> (12 - i * 4, 4)>(%i)
    func.call @use(%0) : (index) -> ()
  }
  return
}
