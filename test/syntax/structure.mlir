// RUN: pyopt %s --allow-unregistered-dialect | filecheck %s
// RUN: pyopt %s --allow-unregistered-dialect --mlir-print-op-generic | pyopt --allow-unregistered-dialect | filecheck %s

// CHECK: #map = affine_map<(d0) -> (d0 + 1)>
// CHECK-NOT: #map1

// An argument's attribute uses an alias only if another use defines that alias.
// CHECK: @aliases(%arg0: i1 {x.a = #map, x.b = affine_map<(d0) -> (d0 * 2)>})
func.func @aliases(%a: i1 {x.a = affine_map<(i) -> (1 + i)>, x.b = affine_map<(i) -> (i + i)>}) {
  "x.use"() {map = affine_map<(i) -> (i + 1)>} : () -> ()
  return
}

// CHECK-LABEL: @use_before_definition
// CHECK: ^bb1: // pred: ^bb2
// CHECK-NEXT: return %0#1 : i8
// CHECK: %0:3 = "x.three"()
func.func @use_before_definition() -> i8 {
  cf.br ^define
^use:
  return %rest#0 : i8
^define:
  %first, %rest:2 = "x.three"() : () -> (i1, i8, i16)
  cf.br ^use
}

// An identical line parses to a different op if the next line continues it.
// CHECK-LABEL: @repeated_lines
// CHECK-NEXT: %0 = builtin.unrealized_conversion_cast to i1{{$}}
// CHECK-NEXT: %1 = builtin.unrealized_conversion_cast to i1 {x.y}
// CHECK-NEXT: %2 = builtin.unrealized_conversion_cast to i1{{$}}
func.func @repeated_lines() {
  %0 = builtin.unrealized_conversion_cast to i1
  %1 = builtin.unrealized_conversion_cast to i1
    {x.y}
  %2 = builtin.unrealized_conversion_cast to i1
  return
}
