"""Legacy ops of the affine dialect."""

from collections.abc import Callable
from typing import Any

from pyopt.dialects.affine import AffineDelinearizeIndexOp, AffineForOp, AffineIfOp, AffineParallelOp
from pyopt.ir import IntegerAttr, Op, Operand, Operands, Property, Results, Value, index
from pyopt.ir.properties import AFFINE_MAP, make_array_codec
from pyopt.ir.traits import PURE
from pyopt.releases.atomic_kinds import KIND_16, KIND_19, RenumberedKindsOp
from pyopt.releases.legacy_op import LegacyOp, convert_op, register_first_release
from pyopt.rewrite import Rewriter

register_first_release({22: "affine.linearize_index"})


class UnsegmentedFor(LegacyOp, AffineForOp, name="affine.for", until=17):
    """`affine.for` without segment sizes: the bound maps determine the operand counts."""

    lower_bound_operands = Operands()
    lower_bound_map = Property(AFFINE_MAP, key="lower_bound")
    upper_bound_map = Property(AFFINE_MAP, key="upper_bound")
    prints_segment_sizes = False

    @classmethod
    def infer_segments(cls, operand_count: int) -> tuple[int, ...]:
        return operand_count, 0, 0

    def upgrade(self, rewriter: Rewriter) -> Op:
        lower_count, upper_count = [
            bound_map.dim_count + bound_map.symbol_count
            for bound_map in (self.lower_bound_map, self.upper_bound_map)
        ]
        self.segments = lower_count, upper_count, len(self.operands) - lower_count - upper_count
        return super().upgrade(rewriter)


class DelinearizeByValues(LegacyOp, name="affine.delinearize_index", until=19):
    """`affine.delinearize_index` with an SSA value for every basis element."""

    current = AffineDelinearizeIndexOp
    traits = PURE
    linear_index = Operand(index)
    basis = Operands(index)
    multi_index = Results(index)
    format = "$linear_index `into` ` ` `(` $basis `)` attr-dict `:` type($multi_index)"

    @classmethod
    def downgrade(cls, op: AffineDelinearizeIndexOp, rewriter: Rewriter) -> Op:
        # These releases ignore the outermost basis element.
        sizes = [2**63 - 1 if size is None else size for size in op.padded_basis]
        basis = [
            size if isinstance(size, Value) else rewriter.create_constant(IntegerAttr(size, index), index)
            for size in sizes
        ]
        return convert_op(op, cls, basis=basis)


class _RenumberedParallel(RenumberedKindsOp):
    @staticmethod
    def map_kinds(op: AffineParallelOp, convert_kind: Callable[[str], str]) -> dict[str, Any]:
        return {"reductions": list(map(convert_kind, op.reductions))}


class Parallel19(_RenumberedParallel, AffineParallelOp, name="affine.parallel", until=19):
    """`affine.parallel` with a different numbering of the reduction kinds."""

    kind_codec = KIND_19
    reductions = Property(make_array_codec(KIND_19))


class Parallel16(_RenumberedParallel, AffineParallelOp, name="affine.parallel", until=17):
    kind_codec = KIND_16
    reductions = Property(make_array_codec(KIND_16))
    preferred_for_generic_form = True


class IfWithoutProperties(LegacyOp, AffineIfOp, name="affine.if", until=19):
    prints_properties = False
