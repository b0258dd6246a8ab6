// RUN: pyopt --load-pass-plugin=%S/plugin_pass.py --multiply-to-shift=largest=8 --verify-semantics %s | filecheck %s

// CHECK: %[[THREE:.*]] = arith.constant 3 : i32
// CHECK: %[[A:.*]] = arith.shli %arg0, %[[THREE]]
// CHECK: arith.muli %[[A]], %c16_i32
func.func @scale(%x: i32) -> i32 {
  %c8 = arith.constant 8 : i32
  %c16 = arith.constant 16 : i32
  %a = arith.muli %x, %c8 : i32
  %b = arith.muli %a, %c16 : i32
  return %b : i32
}
