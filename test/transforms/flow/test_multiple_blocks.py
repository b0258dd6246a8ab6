"""Dispatch formation in a function with several blocks."""

import pytest

import pyopt
from pyopt import execute

PRODUCER_BLOCK = """^producer:
  %p = linalg.matmul ins(%a, %b : !t, !t) outs(%a : !t) -> !t
  %s = PRODUCER
  cf.br ^user
"""
USER_BLOCK = """^user:
  %m = linalg.matmul ins(%a, %b : !t, !t) outs(%s : !t) -> !t
  return %m, %s : !t, !t
"""


@pytest.mark.parametrize("blocks", [PRODUCER_BLOCK + USER_BLOCK, USER_BLOCK + PRODUCER_BLOCK])
@pytest.mark.parametrize(
    "producer",
    [
        "linalg.add ins(%p, %b : !t, !t) outs(%a : !t) -> !t",
        """linalg.generic {indexing_maps = [#id, #id], iterator_types = ["parallel", "parallel"]}
          ins(%p : !t) outs(%a : !t) {
        ^bb0(%x: f32, %y: f32):
          %n = arith.negf %x : f32
          linalg.yield %n : f32
        } -> !t""",
    ],
)
def test_init_producer_in_another_block_preserves_values(blocks, producer):
    text = f"""!t = tensor<4x4xf32>
    #id = affine_map<(i, j) -> (i, j)>
    func.func @f(%a: !t, %b: !t) -> (!t, !t) {{
      cf.br ^producer
    {blocks.replace("PRODUCER", producer)}}}"""
    module = pyopt.parse(text)
    pyopt.run_pipeline(module, "func.func(iree-flow-dispatch-linalg-on-tensors-pass)")
    assert not [op for op in module.walk() if op.dialect == "linalg" and op.parent.name == "func.func"]
    assert execute.compare(pyopt.parse(text), module, "f").status == "same"
