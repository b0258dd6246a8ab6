// RUN: pyopt %s --split-input-file --verify-diagnostics

func.func @yield_type(%n: index, %x: f32) {
  // expected-error @+1 {{expected yielded value #0 to have type f32, but got index}}
  %0 = scf.for %i = %n to %n step %n iter_args(%a = %x) -> f32 { scf.yield %i : index }
  return
}

// -----

func.func @no_else(%go: i1) {
  // expected-error @+1 {{expected an else region}}
  %0 = scf.if %go -> i1 { scf.yield %go : i1 }
  return
}

// -----

func.func @foreign_insert(%t: tensor<4xf32>) {
  %0 = scf.forall (%i) in (1) shared_outs(%o = %t) -> tensor<4xf32> {
    scf.forall.in_parallel {
      // expected-error @+1 {{expected 'dest' to be a 'shared_outs' block argument of the loop}}
      tensor.parallel_insert_slice %t into %t[0] [4] [1] : tensor<4xf32> into tensor<4xf32>
    }
  }
  return
}

// -----

func.func @ranks_differ() {
  // expected-error @+1 {{needs 2 upper bounds, but has 1}}
  scf.forall (%i, %j) in (4) {}
  return
}

// -----

func.func @same_case(%n: index) {
  // expected-error @+1 {{expected unique case values, but got [1, 1]}}
  scf.index_switch %n case 1 {} case 1 {} default {}
  return
}

// -----

func.func @varying_symbol(%n: index) {
  scf.for %i = %n to %n step %n {
    // expected-error @+1 {{expected operand s0 to be a valid affine symbol}}
    affine.for %j = 0 to %i {}
  }
  return
}

// -----

func.func @counter_as_symbol() {
  affine.for %i = 0 to 4 {
    // expected-error @+1 {{expected valid symbol operands, but got a value that is only valid as a dimension}}
    %0 = affine.apply affine_map<()[s] -> (s + 1)>()[%i]
  }
  return
}

// -----

func.func @set_as_map(%n: index) {
  // expected-error @+1 {{expected 'map' to be an affine map, but got affine_set<(d0) : (d0 >= 0)>}}
  %0 = affine.apply affine_set<(i) : (i >= 0)>(%n)
  return
}
