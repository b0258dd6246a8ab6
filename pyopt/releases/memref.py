"""Legacy ops of the memref dialect."""

from collections.abc import Callable
from typing import Any

from pyopt.dialects import bufferization, memref
from pyopt.dialects.shaped import get_static_sizes
from pyopt.ir import MemRefType, Op, Operand, Property, StridedLayout
from pyopt.ir.constraints import MEMREF, TENSOR
from pyopt.ir.field_checks import check_fields
from pyopt.releases.atomic_kinds import KIND_16, KIND_19, RenumberedKindsOp
from pyopt.releases.legacy_op import LegacyOp, convert_op, register_first_release
from pyopt.releases.reshapes import ExpandWithoutShape
from pyopt.rewrite import Rewriter
lazy from pyopt.dialects.memref.layouts import get_strided_layout, has_offset_only_since_17

register_first_release(
    {
        17: "memref.memory_space_cast memref.load:nontemporal memref.store:nontemporal",
        22: "memref.distinct_objects memref.load:alignment memref.store:alignment",
    }
)


class ExpandShape(ExpandWithoutShape, name="memref.expand_shape", until=18):
    current = memref.ExpandShapeOp
    result_name = "expand_shape"


class _RenumberedAtomicRMW(RenumberedKindsOp):
    @staticmethod
    def map_kinds(op: memref.AtomicRMWOp, convert_kind: Callable[[str], str]) -> dict[str, Any]:
        return {"kind": convert_kind(op.kind)}


class AtomicRMW19(_RenumberedAtomicRMW, memref.AtomicRMWOp, name="memref.atomic_rmw", until=19):
    """`memref.atomic_rmw` with a different numbering of the kinds."""

    kind_codec = KIND_19
    kind = Property(KIND_19)


class AtomicRMW16(_RenumberedAtomicRMW, memref.AtomicRMWOp, name="memref.atomic_rmw", until=17):
    """`memref.atomic_rmw` with the numbering of release 19, and the kinds `maxf` and `minf`."""

    kind_codec = KIND_16
    kind = Property(KIND_16)
    preferred_for_generic_form = True


class AssumeAlignment(LegacyOp, memref.AssumeAlignmentOp, name="memref.assume_alignment", until=20):
    """`memref.assume_alignment` without a result: the assumption applies to the operand."""

    result = None  # type: ignore[assignment]

    @classmethod
    def downgrade(cls, op: memref.AssumeAlignmentOp, rewriter: Rewriter) -> Op:
        rewriter.replace_uses(op.result, op.memref)
        return convert_op(op, cls, result=None)


def _replace_offset(memref_type: MemRefType, offset: int | None) -> MemRefType:
    return memref_type.with_layout(StridedLayout(get_strided_layout(memref_type).strides, offset))


class SubView16(LegacyOp, memref.SubViewOp, name="memref.subview", until=16):
    """`memref.subview` whose offset is dynamic if any stride is. A `memref.cast` reconciles the types."""

    preferred_for_generic_form = True

    def has_current_form(self) -> bool:
        check_fields(self)
        return (
            self.can_represent(self)
            and get_strided_layout(self.result.type_as(MemRefType)).offset is not None
        )

    def upgrade(self, rewriter: Rewriter) -> Op:
        declared_type = self.result.type_as(MemRefType)
        if get_strided_layout(declared_type).offset is not None or not self.can_represent(self):
            return convert_op(self, memref.SubViewOp)
        inferred_type = _replace_offset(
            declared_type, get_strided_layout(self.infer_result_types()[0]).offset
        )
        return memref.CastOp(
            rewriter.value(convert_op(self, memref.SubViewOp, result=inferred_type)), result=declared_type
        )

    @classmethod
    def can_represent(cls, op: Op) -> bool:
        return isinstance(op, memref.SubViewOp) and has_offset_only_since_17(
            op.source.type_as(MemRefType), tuple(get_static_sizes(op.offsets))
        )

    @classmethod
    def downgrade(cls, op: memref.SubViewOp, rewriter: Rewriter) -> Op:
        legacy_op = rewriter.insert(
            convert_op(op, cls, result=_replace_offset(op.result.type_as(MemRefType), None))
        )
        for user in op.result.users:
            if isinstance(user, memref.CastOp) and user.result.type is legacy_op.result.type:
                rewriter.replace(user, legacy_op.results)
        return memref.CastOp(legacy_op.result, result=op.result.type) if op.result.uses else legacy_op


class TensorStore(LegacyOp, name="memref.tensor_store", until=17):
    current = bufferization.MaterializeInDestinationOp
    source = Operand(TENSOR, like="dest", via=bufferization.get_tensor_type)
    dest = Operand(MEMREF, access="write")
    format = "$source `,` $dest attr-dict `:` type($dest)"

    def upgrade(self, rewriter: Rewriter) -> Op:
        return convert_op(self, self.current, writable=True)

    @classmethod
    def can_represent(cls, op: bufferization.MaterializeInDestinationOp) -> bool:
        return op.source.type is bufferization.get_tensor_type(op.dest.type) and not op.results

    @classmethod
    def downgrade(cls, op: Op, rewriter: Rewriter) -> Op:
        return convert_op(op, cls, writable=None, restrict=None, result=None)
