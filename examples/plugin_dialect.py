"""A dialect plug-in: an op with its syntax, verifier and semantics, a pattern, and a transform op.

pyopt --load-dialect-plugin=examples/plugin_dialect.py --canonicalize examples/plugin_dialect.mlir
"""

import numpy as np

from pyopt.dialects import arith
from pyopt.dialects.transform.base import FUNCTIONAL_TYPE, Consumed, Produced, TransformOp
from pyopt.execute import Array, executes
from pyopt.ir import Op, Operand, Property, Result, i32
from pyopt.ir.properties import I32
from pyopt.ir.traits import PURE
from pyopt.rewrite import canonical
from pyopt.schedule import applies_to_each


class ClipOp(Op, name="demo.clip"):
    traits = PURE
    input = Operand(i32)
    low = Property(I32)
    high = Property(I32)
    result = Result(i32)
    format = "$input `from` $low `to` $high attr-dict"

    def verify(self):
        if self.low > self.high:
            raise self.error(f"has an empty range, from {self.low} to {self.high}")


@executes(ClipOp)
def run_clip(machine, op):
    return Array(np.clip(machine.defined(machine.contents(op.input)), op.low, op.high))


@canonical(ClipOp)
def merge_clips(op, rewriter):
    """`clip(clip(x))` becomes one `clip(x)`."""
    producer = op.input.op
    if not isinstance(producer, ClipOp):
        return False
    low, high = (min(max(bound, op.low), op.high) for bound in (producer.low, producer.high))
    rewriter.update(op, input=producer.input, low=low, high=high)
    return True


class ExpandClipOp(TransformOp, name="transform.demo.expand_clip"):
    target = Consumed()
    minimum = Produced()
    format = f"$target {FUNCTIONAL_TYPE}"


@applies_to_each(ExpandClipOp, ClipOp)
def expand_clip(step, op, site):
    """`demo.clip %x from 0 to 9` becomes `minsi(maxsi(%x, 0), 9)`."""
    rewriter = site.rewriter.before(op)
    low, high = (rewriter.value(arith.ConstantOp.build(bound, i32)) for bound in (op.low, op.high))
    return rewriter.replace_with(op, arith.MinSIOp(rewriter.value(arith.MaxSIOp(op.input, low)), high))
