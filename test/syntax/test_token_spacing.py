"""White space and comments may stand between any two of MLIR's tokens. `~` marks where they are inserted."""

import pytest
from support.tools import run_mlir_opt

import pyopt

TEMPLATE = """
shard.grid @g(shape = 2~x~?~x~3)
func.func private @types(tensor<~2~x~?~x~f32>, vector<2~x~[~4~]~x~f32>, memref<*~x~f32>,
                         memref<4xf32, strided<[-~1], offset: -~3>>)
func.func @f(%a: i32) -> (i32, i32) attributes {a = array<i32: 1, 2, -~3>, b = -~0x10, c = -~1.5e-3} {
  %0 = arith.constant -~1 : i32
  %1 = arith.constant dense<[1.0, 2.0, -~3.0]> : tensor<3xf32>
  %2 = arith.constant dense<[-~0x1, -~2, -3]> : tensor<3xi8>
  %r~:~2 = func.call @f(%a~#0) : (i32) -> (i32, i32)
  %3 = arith.addi %r~#1~,~%r~#0 : i32
  vector.print %r~#1~: i32
  return %r~#1~,~%a~#0 : i32, i32
}
"""
SEPARATORS = [" ", "\t", "\n", " // 2 x ?, %b #1\n  "]


@pytest.mark.parametrize("separator", SEPARATORS)
def test_separators_do_not_change_ir(separator):
    assert str(pyopt.parse(TEMPLATE.replace("~", separator))) == str(pyopt.parse(TEMPLATE.replace("~", "")))


@pytest.mark.parametrize("separator", SEPARATORS)
def test_mlir_opt_accepts_same_separators(separator):
    assert run_mlir_opt(TEMPLATE.replace("~", separator)) == run_mlir_opt(TEMPLATE.replace("~", ""))
