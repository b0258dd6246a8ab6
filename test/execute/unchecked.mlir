// RUN: not pyopt --cse --verify-semantics %s 2>&1 | filecheck %s --check-prefix=STRICT
// RUN: pyopt --cse --verify-semantics=best-effort %s 2>&1 | filecheck %s --check-prefix=WARN
// RUN: pyopt --cse --verify-semantics=false %s 2>&1 | filecheck %s --check-prefix=OFF
// RUN: not pyopt --verify-semantics=maybe %s 2>&1 | filecheck %s --check-prefix=VALUE

// STRICT: error: @f is not checked after the pass 'cse': cannot call the external function @external
// STRICT: note: use --verify-semantics=best-effort
// WARN: warning: @f is not checked after the pass 'cse': cannot call the external function @external
// WARN: func.func @f
// OFF-NOT: not checked
// OFF: func.func @f
// VALUE: error: {{.*}}'maybe' is not one of
func.func private @external(i32) -> i32
func.func @f(%x: i32) -> i32 {
  %a = arith.addi %x, %x : i32
  %b = arith.addi %x, %x : i32
  %product = arith.muli %a, %b : i32
  %r = call @external(%product) : (i32) -> i32
  return %r : i32
}
