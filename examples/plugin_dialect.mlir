// RUN: pyopt --load-dialect-plugin=%S/plugin_dialect.py --canonicalize --verify-semantics %s 2>&1 | filecheck %s
// RUN: pyopt --load-dialect-plugin=%S/plugin_dialect.py --transform-interpreter --verify-semantics %s \
// RUN:   | filecheck %s --check-prefix=EXPANDED

// CHECK-NOT: not checked
// CHECK: %[[CLIPPED:.*]] = demo.clip %arg0 from 0 to 5
// CHECK-NEXT: return %[[CLIPPED]]
// EXPANDED-COUNT-2: arith.minsi
func.func @activation(%x: i32) -> i32 {
  %a = demo.clip %x from -3 to 5
  %b = demo.clip %a from 0 to 9
  return %b : i32
}

module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op {transform.readonly}) {
    %clips = transform.structured.match ops{["demo.clip"]} in %root : (!transform.any_op) -> !transform.any_op
    %minima = transform.demo.expand_clip %clips : (!transform.any_op) -> !transform.any_op
    transform.yield
  }
}
