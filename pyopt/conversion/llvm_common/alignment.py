"""The alignment of buffers of vectors. An LLVM access without `alignment` assumes that of its type."""

from pyopt.conversion.llvm_common.builder import LLVMBuilder
from pyopt.dialects import memref
from pyopt.ir import MemRefType, Type, Value, VectorType, get_bit_width, get_element_type_or_self


def get_natural_alignment(bit_count: int) -> int:
    """Return the size in bytes of a value of `bit_count` bits, rounded up to a power of two."""
    return 1 << ((bit_count + 7) // 8 - 1).bit_length()


def get_buffer_alignment(memref_type: Type, alignment: int | None) -> int | None:
    """Return `alignment`, raised to that of one row if `memref_type` has vector elements."""
    element_type = get_element_type_or_self(memref_type)
    if not isinstance(element_type, VectorType):
        return alignment
    row_length = (element_type.shape[-1:] or (1,))[0]
    return max(alignment or 1, get_natural_alignment(row_length * get_bit_width(element_type)))


def set_scalar_alignment(builder: LLVMBuilder, view: Value) -> None:
    """Give the loads and stores of vectors through `view`, a buffer of scalars, the alignment of a scalar."""
    element_type = get_element_type_or_self(view.type)
    if not isinstance(element_type, VectorType):
        return
    alignment = get_natural_alignment(get_bit_width(builder.convert_element_type(element_type)))
    aliases, visited_users = [view], set()
    for alias in aliases:
        for user in [user for user in alias.users if user not in visited_users]:
            visited_users.add(user)
            if isinstance(user, memref.LoadOp | memref.StoreOp) and user.memref is alias:
                builder.rewriter.update(user, alignment=user.alignment or alignment)
            aliases += [result for result in user.results if isinstance(result.type, MemRefType)]
