// RUN: pyopt %s --split-input-file --verify-diagnostics

func.func @narrowing_extension(%x: i32) {
  // expected-error@+1 {{expected a result type wider than i32, but got i16}}
  %0 = arith.extsi %x : i32 to i16
  return
}

// -----

func.func @cast_without_index(%x: i32) {
  // expected-error@+1 {{between index and an integer}}
  %0 = arith.index_cast %x : i32 to i64
  return
}

// -----

// expected-error@+1 {{expected a signless integer result type, but got ui8}}
%0 = arith.constant 1 : ui8

// -----

func.func @too_few_segments(%x: i32) {
  // expected-error@+1 {{case_operand_segments}}
  "cf.switch"(%x)[^a, ^a] <{case_operand_segments = array<i32>, operandSegmentSizes = array<i32: 1, 0, 0>}> : (i32) -> ()
^a:
  return
}
