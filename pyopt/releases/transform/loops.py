"""Legacy versions of the loop transform ops."""

from typing import ClassVar

from pyopt.dialects.transform.base import FUNCTIONAL_TYPE, POSITIVE_I64, Handle, Produced
from pyopt.dialects.transform.loops import LoopOutlineOp, LoopPeelOp
from pyopt.dialects.transform.navigation import GetParentOp
from pyopt.dialects.transform.types import any_op
from pyopt.ir import Op, Property, Value
from pyopt.ir.properties import BOOL
from pyopt.releases.legacy_op import DowngradeError, LegacyOp, convert_op, register_first_release
from pyopt.rewrite import Rewriter

register_first_release(
    {
        19: """transform.apply_licm transform.apply_patterns.scf.for_loop_canonicalization
            transform.loop.forall_to_for transform.loop.forall_to_parallel
            transform.loop.hoist_loop_invariant_subsets transform.loop.promote_if_one_iteration
            transform.loop.fuse_sibling transform.loop.unroll_and_jam transform.scf.take_assumed_branch""",
        22: "transform.loop.parallel_for_to_nested_fors",
    }
)


class _MissingResultOp(LegacyOp):
    """A legacy op that lacks the result `missing_result_name` of the current op."""

    missing_result_name: ClassVar[str]
    preferred_for_generic_form = True

    def upgrade(self, rewriter: Rewriter) -> Op:
        op = convert_op(self, self.current, **{self.missing_result_name: any_op})
        # The two ops must have the same results for one to replace the other.
        self.results.insert(self.current.declaration.fields[self.missing_result_name].index, Value(any_op))
        return op

    @classmethod
    def downgrade(cls, op: Op, rewriter: Rewriter) -> Op:
        if (result := getattr(op, cls.missing_result_name)).uses:
            raise DowngradeError(
                op, f"that release has no '{cls.missing_result_name}' result, but it is used"
            )
        legacy_op = convert_op(op, cls, **{cls.missing_result_name: None})
        op.results.remove(result)
        return legacy_op


class Peel16(_MissingResultOp, LoopPeelOp, name="transform.loop.peel", until=16):
    """The version without the `peeled_loop` result and without `peel_front`."""

    missing_result_name = "peeled_loop"
    peeled_loop = peel_front = None  # type: ignore[assignment]


class Outline16(_MissingResultOp, LoopOutlineOp, name="transform.loop.outline", until=16):
    """The version without the `call` result."""

    missing_result_name = "call"
    call = None  # type: ignore[assignment]


class GetParentFor(LegacyOp, name="transform.loop.get_parent_for", until=17):
    """Return the loop `num_loops` levels up: an `scf.for`, or with `affine` an `affine.for`."""

    current = GetParentOp
    target = Handle()
    num_loops = Property(POSITIVE_I64, default=1)
    affine = Property(BOOL, default=False)
    loop = Produced()
    format = f"$target {FUNCTIONAL_TYPE}"

    def upgrade(self, rewriter: Rewriter) -> Op:
        op = GetParentOp.create(
            [self.target], self.result_types, {}, dict(self.attributes), location=self.location
        )
        op.set_fields(
            op_name="affine.for" if self.affine else "scf.for", nth_parent=self.num_loops, deduplicate=True
        )
        return op

    @classmethod
    def can_represent(cls, op: GetParentOp) -> bool:
        has_only_loop_filters = op.properties.keys() <= {"op_name", "nth_parent", "deduplicate"}
        return has_only_loop_filters and op.op_name in ("scf.for", "affine.for")

    @classmethod
    def downgrade(cls, op: GetParentOp, rewriter: Rewriter) -> Op:
        is_affine = op.op_name == "affine.for"
        return cls(
            op.target,
            num_loops=op.nth_parent,
            affine=is_affine,
            loop=op.results[0].type,
            attributes=op.attributes,
        )
