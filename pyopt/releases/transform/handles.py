"""Legacy versions of the transform ops that manipulate handles."""

from pyopt.dialects.transform.base import FUNCTIONAL_TYPE
from pyopt.dialects.transform.handles import SplitHandleOp
from pyopt.ir import Op, Property
from pyopt.ir.properties import I64
from pyopt.releases import LegacyOp, register_first_release
from pyopt.releases.legacy_op import convert_op
from pyopt.rewrite import Rewriter

register_first_release({19: "transform.select transform.num_associations transform.param.constant"})


class SplitHandles16(LegacyOp, SplitHandleOp, name="transform.split_handles", until=16):
    """The version with `num_result_handles`, and without the options for other payload sizes."""

    pass_through_empty_handle = fail_on_payload_too_small = overflow_result = None  # type: ignore[assignment]
    num_result_handles = Property(I64)
    format = f"$handle `in` `[` $num_result_handles `]` {FUNCTIONAL_TYPE}"

    def upgrade(self, rewriter: Rewriter) -> Op:
        self.expect_count(self.results, self.num_result_handles, "result")
        return convert_op(self, SplitHandleOp, num_result_handles=None)

    @classmethod
    def downgrade(cls, op: SplitHandleOp, rewriter: Rewriter) -> Op:
        return convert_op(op, cls, num_result_handles=len(op.results))
