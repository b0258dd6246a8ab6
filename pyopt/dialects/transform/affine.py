"""Affine transform ops."""

from pyopt.dialects.transform.base import TARGET_FORMAT, Consumed, TransformOp
from pyopt.dialects.transform.types import OP_HANDLE
from pyopt.ir import Operands, Property
from pyopt.ir.properties import DENSE_I64_ARRAY


class SimplifyBoundedAffineOpsOp(TransformOp, name="transform.affine.simplify_bounded_affine_ops"):
    """Simplify `affine.min` and `affine.max` ops, given `[lower, upper)` for the results of other ops."""

    target = Consumed()
    bounded_values = Operands(OP_HANDLE)
    lower_bounds = Property(DENSE_I64_ARRAY)
    upper_bounds = Property(DENSE_I64_ARRAY)
    format = """$target `with` `[` ($bounded_values^ `:` type($bounded_values))? `]`
        `within` $lower_bounds `and` $upper_bounds attr-dict `:` type($target)"""

    def verify(self) -> None:
        self.expect_count(self.lower_bounds, len(self.bounded_values), "lower bound")
        self.expect_count(self.upper_bounds, len(self.bounded_values), "upper bound")


class SimplifyMinMaxAffineOpsOp(TransformOp, name="transform.affine.simplify_min_max_affine_ops"):
    """Simplify `affine.min` and `affine.max` ops using the value bounds of their operands."""

    target = Consumed()
    format = TARGET_FORMAT
