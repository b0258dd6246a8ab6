"""Legacy versions of the transform ops that match or navigate to payload ops."""

from pyopt.dialects.transform.navigation import GetParentOp, MatchOp
from pyopt.ir import Op
from pyopt.releases import DowngradeError, LegacyOp, register_first_release
from pyopt.releases.legacy_op import convert_op
from pyopt.releases.transform.untyped import UntypedLegacyOp
from pyopt.rewrite import Rewriter

register_first_release(
    {
        19: "transform.get_parent_op transform.get_defining_op transform.get_operand transform.get_result"
        " transform.get_type transform.match.operation_empty transform.match.operation_name"
        " transform.match.param.cmpi"
    }
)


class Match16(UntypedLegacyOp, MatchOp, name="transform.structured.match", until=16):
    """The untyped version, without operand type filters."""

    @classmethod
    def create_legacy_op(cls, op: MatchOp) -> Op:
        if op.filter_operand_types is not None or op.interface == "LoopLikeInterface":
            raise DowngradeError(
                op,
                "that release supports neither 'filter_operand_types' nor 'LoopLikeInterface'"
                f", but got '{op.interface if op.filter_operand_types is None else 'filter_operand_types'}'",
            )
        return convert_op(op, cls)


class GetClosestIsolatedParent16(
    LegacyOp, GetParentOp, name="transform.get_closest_isolated_parent", until=16
):
    """The predecessor of `transform.get_parent_op` with `isolated_from_above`."""

    def upgrade(self, rewriter: Rewriter) -> Op:
        return convert_op(self, GetParentOp, isolated_from_above=True, deduplicate=True)

    @classmethod
    def can_represent(cls, op: GetParentOp) -> bool:
        return op.properties.keys() == {"isolated_from_above", "deduplicate"}

    @classmethod
    def downgrade(cls, op: GetParentOp, rewriter: Rewriter) -> Op:
        return convert_op(op, cls, isolated_from_above=False, deduplicate=False)
