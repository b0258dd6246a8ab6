"""The dialect conversion from tensors to memrefs, in which every operand is bufferized in place.

A converted tensor is materialized as a `bufferization.to_tensor` of its buffer. These ops remain only where
an unconverted op uses them.
"""

from collections.abc import Iterable, Sequence

from pyopt.dialects import bufferization, memref
from pyopt.interfaces.bufferization import BufferizableOpInterface, BufferizationState, is_tensor
from pyopt.interfaces.bufferization_options import IDENTITY_LAYOUT, BufferizationOptions
from pyopt.ir import (
    Attribute,
    Block,
    IntOrValue,
    MemRefType,
    Op,
    Region,
    TensorType,
    TransformError,
    Type,
    UnrankedMemRefType,
    Value,
    get_element_type_or_self,
    get_shape,
)
from pyopt.ir.dominance import sort_blocks
from pyopt.rewrite import Rewriter
from pyopt.rewrite.conversion import ConversionDriver, ConversionResult, ConversionTarget, TypeConverter
from pyopt.transforms.affine.builders import get_or_create_index_values
from pyopt.transforms.bufferization.utils import has_tensor_semantics
from pyopt.transforms.utils.shapes import get_mixed_sizes
lazy from pyopt.dialects import linalg
lazy from pyopt.dialects.memref.layouts import (
    is_guaranteed_cast,
    with_dynamic_layout,
)
lazy from pyopt.transforms.tensor.casts import recreate_op


class BufferizationDriver(ConversionDriver, TypeConverter):
    """Applies `BufferizableOpInterface.bufferize`. `BufferConverter` documents the methods for models."""

    def __init__(self, options: BufferizationOptions, rewriter: Rewriter) -> None:
        super().__init__(ConversionTarget(self.is_illegal), rewriter)
        self.options = options
        self.state = BufferizationState()
        self.converted_functions: set[Op] = set()
        """The conversion of the enclosing module skips these."""

    def is_illegal(self, op: Op) -> bool:
        return (
            BufferizableOpInterface.is_implemented_by(op)
            and has_tensor_semantics(op)
            and self.options.is_op_allowed(op)
        )

    # ConversionDriver

    def get_type_converter(self, op: Op) -> TypeConverter:
        return self

    def get_block_order(self, region: Region) -> Iterable[Block]:
        return sort_blocks(region)

    def convert_regions(self, op: Op) -> None:
        if op not in self.converted_functions:
            super().convert_regions(op)

    def apply_pattern(self, op: Op) -> ConversionResult:
        model = BufferizableOpInterface.get(op)
        assert model is not None
        if model.is_allocation and op.is_unused:
            self.rewriter.erase(op)
            return None
        try:
            return model.bufferize(self)
        except TransformError as error:
            raise error.set_default_location(op.location) from None

    def replace_op(self, op: Op, values: Sequence[Value]) -> None:
        producers = [value.op for value in dict.fromkeys(op.operands)]
        super().replace_op(op, values)
        self.erase_unused_materializations(producers, self.rewriter)

    # TypeConverter

    def convert_type(self, source_type: Type) -> Type:
        return self.get_buffer_type(source_type, self.options.unknown_layout)

    def materialize_source(self, value: Value, source_type: Type, rewriter: Rewriter) -> Value:
        return rewriter.value(bufferization.ToTensorOp.create([value], (source_type,), {}, {}))

    def materialize_target(self, value: Value, rewriter: Rewriter) -> Value:
        if isinstance(value.op, bufferization.ToTensorOp):
            return value.op.buffer
        buffer_type = self.convert_type(value.type)
        return rewriter.after_value(value).value(bufferization.ToBufferOp(value, result=buffer_type))

    def is_materialization(self, op: Op) -> bool:
        return isinstance(op, bufferization.ToTensorOp)

    # BufferConverter

    def get_buffer(self, value: Value) -> Value:
        return self.materialize_target(value, self.rewriter) if is_tensor(value) else value

    def get_buffers(self, values: Sequence[Value]) -> list[Value]:
        return [self.get_buffer(value) for value in values]

    def create_to_tensor(self, buffer: Value, tensor_type: Type) -> Value:
        if buffer.type is tensor_type:
            return buffer
        return self.materialize_source(buffer, tensor_type, self.rewriter)

    def set_buffer_types(self, values: Sequence[Value], buffer_types: Sequence[Type]) -> None:
        for value, buffer_type in zip(values, buffer_types):
            self.retype_value(value, buffer_type, self.rewriter)

    def get_default_memory_space(self, tensor_type: Type) -> Attribute | None:
        if self.options.must_infer_memory_space:
            raise TransformError(
                f"cannot bufferize: could not infer the memory space of {tensor_type}", self.rewriter.location
            )
        if self.options.encoding_is_memory_space and isinstance(tensor_type, TensorType):
            return tensor_type.encoding
        return None

    def get_buffer_type(self, tensor_type: Type, layout_option: str) -> Type:
        memory_space = self.get_default_memory_space(tensor_type)
        if not isinstance(tensor_type, TensorType):
            return UnrankedMemRefType(get_element_type_or_self(tensor_type), memory_space)
        identity_type = MemRefType(tensor_type.shape, tensor_type.element_type, None, memory_space)
        return identity_type if layout_option == IDENTITY_LAYOUT else with_dynamic_layout(identity_type)

    def create_alloc(
        self, shaped_type: Type, sizes: Sequence[IntOrValue], memory_space: Attribute | None
    ) -> Value:
        shape = get_shape(shaped_type)
        dynamic_sizes = get_or_create_index_values(
            self.rewriter, [size for size, static_size in zip(sizes, shape) if static_size is None]
        )
        buffer_type = MemRefType(shape, get_element_type_or_self(shaped_type), None, memory_space)
        return self.rewriter.value(
            memref.AllocOp(dynamic_sizes, alignment=self.options.alignment or None, result=buffer_type)
        )

    def create_copy(self, source: Value, target: Value) -> None:
        is_linalg = self.options.copy_op == "linalg.copy"
        self.rewriter.insert(
            linalg.CopyOp([source], [target]) if is_linalg else memref.CopyOp(source, target)
        )

    def clone_buffer(self, buffer: Value, shaped_type: Type, memory_space: Attribute | None) -> Value:
        new_buffer = self.create_alloc(shaped_type, get_mixed_sizes(self.rewriter, buffer), memory_space)
        self.create_copy(buffer, new_buffer)
        return new_buffer

    def cast_buffer(self, buffer: Value, target_type: Type) -> Value:
        if buffer.type is target_type:
            return buffer
        return self.rewriter.value(memref.CastOp(buffer, result=target_type))

    def cast_or_copy_buffer(self, buffer: Value, target_type: Type) -> Value:
        if buffer.type is target_type or is_guaranteed_cast(buffer.type, target_type):
            return self.cast_buffer(buffer, target_type)
        assert isinstance(target_type, MemRefType), "an unranked memref type accepts every layout"
        if not is_guaranteed_cast(target_type.with_layout(None), target_type):
            raise TransformError(
                f"cannot bufferize: expected a buffer that can be cast or copied to {target_type},"
                f" but got {buffer.type}",
                self.rewriter.location,
            )
        return self.cast_buffer(self.clone_buffer(buffer, target_type, target_type.memory_space), target_type)

    def create_op_on_buffers(self, op: Op) -> Op:
        return self.rewriter.insert(recreate_op(op, [], self.get_buffers(op.operands)))
