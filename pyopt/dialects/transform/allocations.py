"""Transform ops that move operands and results to new allocations, or change the size of those."""

from pyopt.dialects.scf.parallel import MAPPING
from pyopt.dialects.shaped import ALIGNMENT
from pyopt.dialects.transform.base import (
    TARGET_FORMAT,
    Handle,
    RewritingOp,
    TransformOp,
)
from pyopt.dialects.transform.structured import MATERIALIZE_OP_NAME
from pyopt.dialects.transform.types import VALUE_HANDLE, any_op, any_value
from pyopt.ir import Flag, OptionalProperty, Property, Result, Value
from pyopt.ir.properties import ATTRIBUTE, BOOL, I64, I64_ARRAY, STRING, make_array_codec
from pyopt.syntax.type_rules import is_memory_space

MEMORY_SPACE = ATTRIBUTE.with_predicate("a memory space", is_memory_space)


class PromoteOp(RewritingOp, name="transform.structured.promote"):
    """Make each structured op work on contiguous copies of its subview operands."""

    operands_to_promote = Property(I64_ARRAY, default=())
    use_full_tile_buffers = Property(make_array_codec(BOOL), default=())
    use_full_tiles_by_default = Flag()
    use_original_subview_size = Flag()
    use_alloca = Flag()
    memory_space = OptionalProperty(MEMORY_SPACE)
    mapping = OptionalProperty(MAPPING)
    alignment = OptionalProperty(ALIGNMENT)


class PromoteTensorOp(TransformOp, name="transform.structured.promote_tensor"):
    """Replace the uses of each tensor with a copy in `memory_space`."""

    tensor = Handle(VALUE_HANDLE)
    memory_space = OptionalProperty(MEMORY_SPACE)
    promoted = Result(like="tensor")
    format = "(`to` $memory_space^)? $tensor attr-dict `:` type($tensor)"


class BufferizeToAllocationOp(TransformOp, name="transform.structured.bufferize_to_allocation"):
    """Make each target op compute its result in a new buffer. Return the buffers and the new ops."""

    target = Handle()
    memory_space = OptionalProperty(MEMORY_SPACE)
    memcpy_op = Property(STRING, default=MATERIALIZE_OP_NAME)
    alloc_op = Property(STRING, default="memref.alloc")
    bufferize_destination_only = Flag()
    emit_dealloc = Flag()
    allocated_buffer = Result(any_value)
    new_ops = Result(any_op)
    format = TARGET_FORMAT

    def get_consumed_handles(self) -> list[Value]:
        return [] if self.bufferize_destination_only else [self.target]

    def verify(self) -> None:
        for name, op_names in (
            ("memcpy_op", [MATERIALIZE_OP_NAME, "memref.copy", "linalg.copy"]),
            ("alloc_op", ["memref.alloc", "memref.alloca"]),
        ):
            if (op_name := getattr(self, name)) not in op_names:
                raise self.error(f"expected '{name}' to be one of {op_names}, but got {op_name!r}")


class MakeLoopIndependentOp(RewritingOp, name="transform.tensor.make_loop_independent"):
    """Replace each pad or empty tensor with a slice of one whose size is the same in `num_loops` loops."""

    num_loops = Property(I64)
