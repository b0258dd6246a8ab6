"""The `BufferizableOpInterface` models of the func dialect."""

from pyopt.dialects import func, memref
from pyopt.dialects.function_like import create_attribute_dictionaries
from pyopt.interfaces.bufferization import (
    READ_ACCESS,
    BufferConverter,
    BufferizableOpInterface,
    OperandAccess,
)
from pyopt.interfaces.bufferization_options import INFER_LAYOUT, BufferizationOptions
from pyopt.ir import (
    AffineMap,
    Attribute,
    FunctionType,
    IntegerAttr,
    MemRefType,
    StridedLayout,
    TensorType,
    TransformError,
    Type,
    Value,
)
from pyopt.ir.constraints import TENSOR
from pyopt.transforms.bufferization.utils import (
    convert_trailing_operands,
    erase_static_layout,
    unify_terminator_types,
)


@BufferizableOpInterface.register(func.FuncOp)
class FuncBufferizationModel(BufferizableOpInterface[func.FuncOp]):
    imports_buffer = True

    def is_writable(self, value: Value, options: BufferizationOptions) -> bool:
        if value.block is not self.op.body.entry:
            return True
        attribute = self.op.get_argument_attributes(value.index).get(options.writable_attribute)
        return not isinstance(attribute, IntegerAttr) or bool(attribute.value)

    def may_fail_conversion(self) -> bool:
        # An argument attribute may specify a layout that a caller's buffer cannot have.
        return bool(self.op.arg_attrs)

    def verify_preconditions(self) -> None:
        if self.op.get_parent_of_type(func.FuncOp):
            raise TransformError(
                f"cannot bufferize a function inside another function: @{self.op.sym_name}", self.op.location
            )
        for index, input_type in enumerate(self.op.function_type.inputs):
            for key, layout in self.op.get_argument_attributes(index).items():
                if key.endswith(".buffer_layout") and not _has_layout_rank(layout, input_type):
                    raise TransformError(
                        f"expected '{key}' of argument #{index} to be a layout for {input_type}, "
                        f"but got {layout}",
                        self.op.location,
                    )

    def bufferize(self, converter: BufferConverter) -> None:
        converter.convert_regions(self.op)


def _has_layout_rank(layout: Attribute, tensor_type: Type) -> bool:
    """Return whether `layout` has the rank of `tensor_type`. Other types ignore their layout."""
    if not isinstance(tensor_type, TensorType):
        return True
    if isinstance(layout, StridedLayout):
        return len(layout.strides) == tensor_type.rank
    return isinstance(layout, AffineMap) and layout.dim_count == tensor_type.rank


@BufferizableOpInterface.register(func.ReturnOp)
class ReturnBufferizationModel(BufferizableOpInterface[func.ReturnOp]):
    def get_operand_access(self, operand_index: int) -> OperandAccess:
        return READ_ACCESS

    def bufferize(self, converter: BufferConverter) -> None:
        """Replace the operands with buffers from `converter`. `bufferize_function_body` then casts them."""
        converter.rewriter.set_operands(self.op, converter.get_buffers(self.op.operands))


@BufferizableOpInterface.register(func.CallOp)
class CallBufferizationModel(BufferizableOpInterface[func.CallOp]):
    """The analysis takes the operand accesses of a call from the callee's `FuncAnalysisState`."""

    def bufferize(self, converter: BufferConverter) -> None:
        op = self.op
        callee = converter.state.symbol_tables.lookup(op, op.callee)
        assert isinstance(callee, func.FuncOp)
        convert_trailing_operands(op, callee.function_type.inputs, converter)
        converter.set_buffer_types(op.results, callee.function_type.results)


def _get_boundary_type(value_type: Type, layout: Attribute | None, converter: BufferConverter) -> Type:
    """Return the converted type of an argument or result. `layout` overrides the default layout."""
    if not TENSOR.accepts(value_type):
        return value_type
    buffer_type = converter.get_buffer_type(value_type, converter.options.boundary_layout)
    if layout is None or not isinstance(buffer_type, MemRefType):
        return buffer_type
    return buffer_type.with_layout(None if getattr(layout, "is_identity", False) else layout)


def bufferize_function_signature(function: func.FuncOp, converter: BufferConverter) -> None:
    """Convert the type of `function`. This precedes all bodies, so that any call can be converted."""
    converter.rewriter = converter.rewriter.before(function)
    options, function_type = converter.options, function.function_type
    argument_attributes = [
        function.get_argument_attributes(index) for index in range(len(function_type.inputs))
    ]
    input_types = [
        _get_boundary_type(input_type, attributes.get(options.layout_attribute), converter)
        for input_type, attributes in zip(function_type.inputs, argument_attributes)
    ]
    result_types = [_get_boundary_type(result_type, None, converter) for result_type in function_type.results]
    consumed_names = options.writable_attribute, options.layout_attribute
    remaining_attributes = [
        {name: value for name, value in attributes.items() if name not in consumed_names}
        for attributes in argument_attributes
    ]
    converter.rewriter.update(
        function,
        function_type=FunctionType(input_types, result_types),
        arg_attrs=create_attribute_dictionaries(remaining_attributes),
    )
    if not function.is_declaration:
        converter.set_buffer_types(function.body.entry.arguments, input_types)


def bufferize_function_body(function: func.FuncOp, converter: BufferConverter, *, is_recursive: bool) -> None:
    """Convert the ops in `function`. With `INFER_LAYOUT`, infer its result types unless `is_recursive`."""
    converter.convert_regions(function)
    return_ops, function_type = function.returns, function.function_type
    if return_ops and converter.options.boundary_layout == INFER_LAYOUT and not is_recursive:
        for return_op in return_ops:
            converter.rewriter.set_operands(
                return_op, map(_strip_layout_cast, return_op.operands, function_type.results)
            )
        result_types = unify_terminator_types(return_ops, function, converter)
        converter.rewriter.update(function, function_type=FunctionType(function_type.inputs, result_types))
    else:
        for return_op in return_ops:
            convert_trailing_operands(return_op, function_type.results, converter)


def _strip_layout_cast(value: Value, result_type: Type) -> Value:
    """Return the source of `value` if `value` is a cast to `result_type` that only erases the layout."""
    source = value.op.source if isinstance(value.op, memref.CastOp) else value
    return source if erase_static_layout(source.type) is result_type else value
