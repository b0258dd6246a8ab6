"""A uniform description of the ops that access a memref at indices."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from pyopt.dialects import memref, vector
from pyopt.ir import IntOrValue, MemRefType, Op, Value, VectorType
from pyopt.rewrite import Rewriter
from pyopt.transforms.affine.builders import get_or_create_index_values
from pyopt.transforms.vector.transfer_utils import get_transfer_axes

SCALAR_ACCESS_OPS = (memref.LoadOp, memref.StoreOp)
TRANSFER_OPS = (vector.TransferReadOp, vector.TransferWriteOp)
VECTOR_ACCESS_OPS = (vector.LoadOp, vector.StoreOp, vector.MaskedLoadOp, vector.MaskedStoreOp)
ACCESS_OPS = (*SCALAR_ACCESS_OPS, *VECTOR_ACCESS_OPS, *TRANSFER_OPS)


class Access(NamedTuple):
    """An access of `op` to the memref `base`, which is in its field `base_field`."""

    op: Op
    base_field: str
    base: Value
    indices: Sequence[Value]
    spanned_dims: Sequence[int]
    """The dimensions of `base` along which the op may access more than one element."""

    def redirect(self, rewriter: Rewriter, base: Value, indices: Sequence[IntOrValue], **fields: Any) -> None:
        """Make the op access `base` at `indices`, and set its other `fields`."""
        values = get_or_create_index_values(rewriter, indices)
        rewriter.update(self.op, indices=values, **{self.base_field: base}, **fields)


def get_access(op: Any) -> Access | None:
    """Return the access of `op`, one of `ACCESS_OPS`, or `None` if it is on a tensor or regroups vectors."""
    if isinstance(op, SCALAR_ACCESS_OPS):
        return Access(op, "memref", op.memref, op.indices, ())
    base_type = op.base.type
    if not isinstance(base_type, MemRefType) or isinstance(base_type.element_type, VectorType):
        return None
    vector_type = (op.results or [op.value_to_store])[0].type_as(VectorType)
    axes = (
        get_transfer_axes(op)
        if isinstance(op, TRANSFER_OPS)
        else range(base_type.rank - vector_type.rank, base_type.rank)
    )
    spanned_dims = [
        axis
        for axis, size in zip(axes, vector_type.shape)
        if axis is not None and axis >= 0 and (size != 1 or vector_type.is_scalable)
    ]
    return Access(op, "base", op.base, op.indices, spanned_dims)


def get_access_rewriter(rewriter: Rewriter, op: Op) -> Rewriter:
    """Return a rewriter that inserts before `op`, or before the `vector.mask` that holds only `op`."""
    return rewriter.before(op.parent if isinstance(op.parent, vector.MaskOp) else op)
