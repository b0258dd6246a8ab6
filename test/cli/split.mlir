// RUN: pyopt %s --split-input-file --verify-diagnostics | filecheck %s
// RUN: not pyopt %s --split-input-file 2>&1 | filecheck %s --check-prefix=PLAIN
// RUN: sed 's/needs 1 returned/wants 1 returned/' %s | not pyopt --split-input-file --verify-diagnostics 2>&1 \
// RUN:   | filecheck %s --check-prefix=UNMET

// CHECK: func.func private @first
func.func private @first()

// -----

// PLAIN: split.mlir:16:3: error: 'func.return' op
// UNMET: <stdin>:16:3: error: unexpected error
// UNMET: <stdin>:15:6: error: the expected error {{.*}} was not produced
func.func @second() -> i32 {
  // expected-error @below {{needs 1 returned value}}
  return
}

// -----

// CHECK: func.func private @third
func.func private @third()
