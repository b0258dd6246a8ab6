// RUN: pyopt -cse -canonicalize=top-down=false -dump-pass-pipeline -mlir-disable-threading %s 2>&1 | filecheck %s --check-prefix=ORDER
// ORDER: builtin.module(cse,canonicalize{top-down=false})

// RUN: pyopt - --pass-pipeline='builtin.module(func.func(cse, canonicalize{max-iterations=3}))' < %s | filecheck %s --check-prefix=DONE
// RUN: pyopt %s --pass-pipeline='builtin.func(canonicalize)' --verify-each=false --verify-roundtrip | filecheck %s --check-prefix=DONE
// DONE: return %arg0

// RUN: not pyopt %s --canonicalise 2>&1 | filecheck %s --check-prefix=PASS-NAME
// RUN: not pyopt %s --pass-pipeline='builtin.module(canonicalise)' 2>&1 | filecheck %s --check-prefix=PASS-NAME
// PASS-NAME: error: unknown pass {{.*}}'canonicalise'; did you mean 'canonicalize'?

// RUN: not pyopt %s --canonicalize=topdown 2>&1 | filecheck %s --check-prefix=OPTION-NAME
// OPTION-NAME: has no option 'topdown'; did you mean 'top-down'?

// RUN: not pyopt %s --canonicalize=max-iterations=many 2>&1 | filecheck %s --check-prefix=OPTION-VALUE
// OPTION-VALUE: 'max-iterations' of 'canonicalize' requires an integer

// RUN: not pyopt %s --pass-pipeline='builtin.module(func.func(cse)' 2>&1 | filecheck %s --check-prefix=UNBALANCED
// UNBALANCED: error: expected ')'

// RUN: pyopt --list-passes | filecheck %s --check-prefix=LIST
// LIST: --canonicalize
// LIST: top-down=true
// LIST: --transform-interpreter

// RUN: pyopt --show-dialects | filecheck %s --check-prefix=DIALECTS
// DIALECTS: Available Dialects: affine,arith,

// RUN: pyopt %s --cse --canonicalize --mlir-print-ir-after-change --mlir-print-ir-before=cse -o %t 2>&1 | filecheck %s --check-prefix=DUMPS
// DUMPS: IR Dump Before cse
// DUMPS: arith.addi
// DUMPS-NOT: IR Dump After cse
// DUMPS: IR Dump After canonicalize
// DUMPS-NOT: arith.addi

// RUN: not pyopt %s --cse --transform-interpreter --mlir-print-ir-after-failure 2>&1 | filecheck %s --check-prefix=FAILURE
// FAILURE-NOT: After cse
// FAILURE: IR Dump After transform-interpreter Failed

// RUN: pyopt %s --canonicalize --print-ir-diff --mlir-timing -o %t 2>&1 | filecheck %s --check-prefix=DIFF
// DIFF: IR Diff After canonicalize
// DIFF: {{^}}- %0 = arith.addi
// DIFF: {{^}}+ return %arg0
// DIFF: %) Parser
// DIFF-NEXT: %) canonicalize

// RUN: pyopt %s --view-op-graph -o %t 2>&1 | filecheck %s --check-prefix=GRAPH
// GRAPH: digraph G {
// GRAPH: [[ADD:n[0-9]+]] [label="arith.addi\ni32\noverflowFlags: #arith.overflow<none>"];
// GRAPH-NEXT: [[RETURN:n[0-9]+]] [label="func.return"];
// GRAPH: [[ADD]] -> [[RETURN]];

// RUN: pyopt %s --print-op-stats --canonicalize --print-ir=label=clean --print-op-stats=json -o %t 2>&1 \
// RUN:   | filecheck %s --check-prefix=STATS --strict-whitespace
// STATS: {{^}}    arith.addi     , 1
// STATS-NEXT: {{^}}    arith.constant , 1
// STATS-NEXT: {{^}}  builtin.module   , 1
// STATS: IR Dump clean //
// STATS: return %arg0
// STATS: {{^}}  "builtin.module" : 1,

func.func @f(%a: i32) -> i32 {
  %zero = arith.constant 0 : i32
  %b = arith.addi %a, %zero : i32
  return %b : i32
}
