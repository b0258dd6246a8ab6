// RUN: pyopt %s --emit-bytecode -o %t.bc
// RUN: pyopt %t.bc --split-input-file | filecheck %s --check-prefixes=TEXT,BLOB
// RUN: pyopt %s --emit-bytecode --emit-bytecode-version=1 | pyopt | filecheck %s --check-prefixes=TEXT,BLOB
// RUN: pyopt %s --emit-bytecode --elide-resource-data-from-bytecode | pyopt | filecheck %s --check-prefixes=TEXT,ELIDED
// RUN: pyopt %s --mlir-elide-resource-strings-if-larger=19 | filecheck %s --check-prefixes=TEXT,ELIDED
// RUN: pyopt %s --mlir-elide-resource-strings-if-larger=20 | filecheck %s --check-prefixes=TEXT,BLOB
// RUN: pyopt %s --mlir-print-op-generic --mlir-print-op-generic=false | filecheck %s --check-prefix=TEXT
// TEXT: arith.addi %arg0, %c0_i32
// BLOB: blob: "0x0400000007000000"
// ELIDED-NOT: dialect_resources

// RUN: echo "-p 'builtin.module(func.func(canonicalize))'" > %t.inner
// RUN: echo "--cse=  @%t.inner" > %t.late
// RUN: echo "@%t.inner --cse" > %t.outer
// RUN: pyopt %s @%t.outer | filecheck %s --check-prefix=FOLDED
// RUN: pyopt %s -p 'Pass Manager with 1 passes: builtin.module(canonicalize{  top-down=true})' | filecheck %s --check-prefix=FOLDED
// RUN: pyopt %s --canonicalize --mlir-generate-reproducer=%t.repro -o %t
// RUN: pyopt %t.repro | filecheck %s --check-prefix=TEXT
// RUN: pyopt %t.repro --run-reproducer | filecheck %s --check-prefix=FOLDED
// FOLDED: return %arg0
// FOLDED-NOT: mlir_reproducer
// RUN: not pyopt %s @%t.late 2>&1 | filecheck %s --check-prefix=ORDER
// ORDER: must follow it
// RUN: echo "@%t.self" > %t.self
// RUN: not pyopt %s @%t.self 2>&1 | filecheck %s --check-prefix=CYCLE
// CYCLE: includes itself

// RUN: not pyopt %s -p 'func.func(csee)' --scf-for-loop-hoisting --one-shot-buferize 2>&1 | filecheck %s --check-prefix=UNKNOWN
// UNKNOWN: error: unknown pass 'csee'; did you mean 'cse'?
// UNKNOWN-NEXT: error: unknown pass or option 'scf-for-loop-hoisting'{{$}}
// UNKNOWN-NEXT: did you mean 'one-shot-bufferize'?

// RUN: pyopt %s --one-shot-bufferize=print-conflicts=false -o %t
// RUN: not pyopt %s --one-shot-bufferize=print-conflicts 2>&1 | filecheck %s --check-prefix=FIXED
// FIXED: supports only print-conflicts=false, but got 'true'

// RUN: pyopt %s --no-implicit-module -p 'func.func(canonicalize)' | filecheck %s --check-prefix=ROOT
// ROOT-NOT: module
// ROOT: return %arg0
// RUN: echo "module {} module {}" | not pyopt --no-implicit-module 2>&1 | filecheck %s --check-prefix=TWO
// TWO: <stdin>:1:11: error: expected one top-level op

// RUN: echo "module {} CUT module {}" | pyopt --split-input-file=CUT --output-split-marker=NEXT | filecheck %s --check-prefix=MARKER
// MARKER: {{^NEXT$}}

// RUN: echo "oops" | pyopt --verify-diagnostics=only-expected
// RUN: echo "oops" | not pyopt --verify-diagnostics=all

// RUN: pyopt %s -p 'func.func(cse)' --mlir-print-ir-after-all --mlir-print-ir-module-scope -o %t 2>&1 | filecheck %s --check-prefix=SCOPE
// SCOPE: IR Dump After cse ('func.func' operation: @f)
// SCOPE-NEXT: module {
// RUN: rm -rf %t.tree
// RUN: pyopt %s -p 'cse,func.func(cse,canonicalize)' --mlir-print-ir-after-all --mlir-print-ir-tree-dir=%t.tree -o %t
// RUN: cat %t.tree/builtin_module_no-symbol-name/func_func_f/0_1_canonicalize.mlir | filecheck %s --check-prefix=FOLDED

// RUN: pyopt %s --mlir-print-value-users --mlir-use-nameloc-as-prefix --mlir-print-elementsattrs-with-hex-if-larger=1 | filecheck %s --check-prefix=USERS
// USERS: // %arg0 is used by %sum
// USERS: dense<"0x0102"> : tensor<2xi8> // unused
// USERS: %sum = arith.addi %arg0, %c0_i32 : i32 // user: %1
// USERS: return %sum : i32 // id: %1
// RUN: pyopt %s --mlir-print-debuginfo --mlir-pretty-debuginfo | filecheck %s --check-prefix=PRETTY
// PRETTY: : i32 "sum"(f.py:1:2)
// RUN: pyopt %s --mlir-print-skip-regions | filecheck %s --check-prefix=SKIP
// SKIP: module {...}
// RUN: echo "func.func @f(i1) { ^a(%%a: i1): return } func.func @g(i1) { ^a(%%a: i1): return }" | pyopt --mlir-print-unique-ssa-ids | filecheck %s --check-prefix=UNIQUE
// UNIQUE: @f(%arg1: i1)
// UNIQUE: @g(%arg0: i1)

// RUN: echo "func.func @f() -> i1 { return }" | not pyopt --mlir-print-op-on-diagnostic --mlir-print-stacktrace-on-diagnostic 2>&1 | filecheck %s --check-prefix=NOTES
// NOTES: note: see current operation: "func.return"() : () -> ()
// NOTES: note: diagnostic emitted with trace:

func.func @f(%a: i32) -> i32 {
  %zero = arith.constant 0 : i32
  %pair = arith.constant dense<[1, 2]> : tensor<2xi8>
  %weight = arith.constant dense_resource<blob> : tensor<1xi32>
  %sum = arith.addi %a, %zero : i32 loc("sum"("f.py":1:2))
  return %sum : i32
}
{-# dialect_resources: {builtin: {blob: "0x0400000007000000"}} #-}

// RUN: pyopt %s --mlir-print-debug-counter 2>&1 | filecheck %s --check-prefix=COUNTERS
// COUNTERS: DebugCounter counters:
