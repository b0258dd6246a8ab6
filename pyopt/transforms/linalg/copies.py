"""Conversions to and from `linalg.copy`."""

from pyopt.dialects import linalg, memref, tensor
from pyopt.ir import MemRefType, TransformError, get_element_type_or_self
from pyopt.rewrite import Rewriter
from pyopt.transforms.tensor.slices import get_insert_slice_rewriter


def materialize_slice_copy(op: tensor.InsertSliceLike, rewriter: Rewriter) -> linalg.CopyOp:
    """Return the `linalg.copy` that defines the source of `op`, and create it if there is none.

    insert_slice %a into %t[2] [4]
        ->    insert_slice (copy ins(%a) outs(extract_slice %t[2] [4])) into %t[2] [4]
    """
    if isinstance(op.source.op, linalg.CopyOp):
        return op.source.op
    builder = get_insert_slice_rewriter(rewriter, op)
    dest = builder.value(tensor.ExtractSliceOp(op.dest, *op.slice, result=op.source.type))
    copy_op = builder.insert(linalg.CopyOp([op.source], [dest]))
    rewriter.update(op, source=copy_op.results[0])
    return copy_op


def convert_copy_to_memref(op: linalg.CopyOp, rewriter: Rewriter) -> memref.CopyOp:
    """Rewrite `op`, `linalg.copy ins(%a) outs(%b)`, as `memref.copy %a, %b`, and return that."""
    source, dest = op.operands
    if not isinstance(source.type, MemRefType) or not isinstance(dest.type, MemRefType):
        raise TransformError(f"expected memref operands, but got {source.type} and {dest.type}")
    if (source_element := get_element_type_or_self(source.type)) is not dest.type.element_type:
        raise TransformError(
            f"expected equal element types, but got {source_element} and {dest.type.element_type}"
        )
    return rewriter.before(op).replace_with(op, memref.CopyOp(source, dest))
