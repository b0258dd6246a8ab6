"""The `BufferizableOpInterface` models of the tensor dialect."""

from collections.abc import Callable, Sequence
from functools import reduce
from itertools import product

from pyopt.dialects import bufferization, memref, tensor
from pyopt.interfaces.bufferization import (
    NO_ACCESS,
    READ_ACCESS,
    BufferConverter,
    BufferizableOpInterface,
    DestinationStyleBufferizationModel,
    OperandAccess,
    RegionExecution,
    get_init_access,
)
from pyopt.ir import (
    Block,
    IntOrValue,
    MemRefType,
    Op,
    Region,
    TensorType,
    UnrankedMemRefType,
    Value,
    get_element_type_or_self,
    get_shape,
    i1,
)
from pyopt.ir.attributes import false
from pyopt.transforms.affine.builders import (
    get_or_create_index_values,
    make_composed_affine_apply,
    s0,
    s1,
    s2,
)
from pyopt.transforms.bufferization.utils import (
    get_insertion_anchor,
    get_memory_space,
)
from pyopt.transforms.utils.shapes import (
    create_folded_dim,
    create_verifiable_slice,
    get_mixed_sizes,
    reify_shape_expr,
)
lazy from pyopt.dialects import cf, linalg
lazy from pyopt.dialects.memref.layouts import infer_collapsed_type, infer_expanded_type, with_dynamic_layout
lazy from pyopt.interfaces.shapes import ShapeSum, ValueDim, get_shape_expr
lazy from pyopt.transforms.tensor.pad_regions import guard_padding_region
lazy from pyopt.transforms.tensor.splats import check_padding, has_negative_padding


def _allocate_result(op: Op, sizes: Sequence[IntOrValue], converter: BufferConverter) -> Value:
    result_type = op.results[0].type
    return converter.create_alloc(result_type, sizes, converter.get_default_memory_space(result_type))


def _reify_size_terms(
    result: Value, dim: int, get_size: Callable[[ValueDim], IntOrValue], converter: BufferConverter
) -> list[IntOrValue]:
    """Return the terms of dimension `dim` of `result` by its shape model. `get_size` sizes the operands."""
    expr = get_shape_expr(result, dim)
    assert expr is not None
    return [
        get_size(term) if isinstance(term, ValueDim) else reify_shape_expr(converter.rewriter, term)
        for term in (expr.terms if isinstance(expr, ShapeSum) else [expr])
    ]


def _make_contiguous(buffer: Value, converter: BufferConverter) -> Value:
    """Return `buffer` if it has the identity layout, and otherwise a contiguous copy."""
    if not isinstance(buffer.type, MemRefType) or buffer.type.layout is None:
        return buffer
    return converter.clone_buffer(buffer, buffer.type, buffer.type.memory_space)


def _fill_buffer(buffer: Value, generator: Region | Value, converter: BufferConverter) -> Value:
    """Set each element of `buffer` to the value `generator`, or to what that region yields for its indices.

    Return `buffer`, or a tensor if the dialect filter excludes linalg.
    """
    block = Block([get_element_type_or_self(buffer.type)])
    body_rewriter = converter.rewriter.at_end(block)
    if isinstance(generator, Region):
        converter.convert_region(generator)
        indices = [body_rewriter.value(linalg.IndexOp(dim=dim)) for dim in range(len(get_shape(buffer.type)))]
        [element] = body_rewriter.inline_body(generator.entry, indices)
    else:
        element = generator
    body_rewriter.insert(linalg.YieldOp([element]))
    if not converter.options.dialects or "linalg" in converter.options.dialects:
        converter.rewriter.insert(linalg.MapOp([], [buffer], outputs=[], body=Region(block)))
        return buffer
    init = converter.create_to_tensor(buffer, bufferization.get_tensor_type(buffer.type))
    return converter.rewriter.value(linalg.MapOp([], [init], outputs=[init.type], body=Region(block)))


@BufferizableOpInterface.register(tensor.EmptyOp)
class EmptyBufferizationModel(BufferizableOpInterface[tensor.EmptyOp]):
    is_allocation = True

    def bufferize(self, converter: BufferConverter) -> Value:
        return _allocate_result(self.op, self.op.sizes, converter)


@BufferizableOpInterface.register(tensor.DimOp, tensor.RankOp)
class ShapeQueryBufferizationModel(BufferizableOpInterface[tensor.DimOp | tensor.RankOp]):
    def get_operand_access(self, operand_index: int) -> OperandAccess:
        return NO_ACCESS

    def bufferize(self, converter: BufferConverter) -> Value:
        op_class = memref.DimOp if isinstance(self.op, tensor.DimOp) else memref.RankOp
        return converter.rewriter.value(op_class(*converter.get_buffers(self.op.operands)))


@BufferizableOpInterface.register(tensor.ExtractOp)
class ExtractBufferizationModel(BufferizableOpInterface[tensor.ExtractOp]):
    def get_operand_access(self, operand_index: int) -> OperandAccess:
        return READ_ACCESS

    def bufferize(self, converter: BufferConverter) -> Value:
        source, *indices = converter.get_buffers(self.op.operands)
        return converter.rewriter.value(memref.LoadOp(source, indices))


@BufferizableOpInterface.register(tensor.InsertOp)
class InsertBufferizationModel(DestinationStyleBufferizationModel[tensor.InsertOp]):
    def bufferize(self, converter: BufferConverter) -> Value:
        dest = converter.get_buffer(self.op.dest)
        converter.rewriter.insert(memref.StoreOp(self.op.scalar, dest, self.op.indices))
        return dest


@BufferizableOpInterface.register(tensor.CastOp)
class CastBufferizationModel(BufferizableOpInterface[tensor.CastOp]):
    def get_operand_access(self, operand_index: int) -> OperandAccess:
        return OperandAccess(aliases=self.op.results, is_equivalent=True)

    def bufferize(self, converter: BufferConverter) -> Value:
        source, result_type = converter.get_buffer(self.op.source), self.op.result.type
        element_type, memory_space = get_element_type_or_self(result_type), get_memory_space(source)
        if not isinstance(result_type, TensorType):
            return converter.cast_buffer(source, UnrankedMemRefType(element_type, memory_space))
        if isinstance(source.type, MemRefType):
            return converter.cast_buffer(source, source.type.with_shape(result_type.shape))
        identity_type = MemRefType(result_type.shape, element_type, None, memory_space)
        return converter.cast_buffer(source, with_dynamic_layout(identity_type))


@BufferizableOpInterface.register(tensor.ExtractSliceOp)
class ExtractSliceBufferizationModel(BufferizableOpInterface[tensor.ExtractSliceOp]):
    def get_operand_access(self, operand_index: int) -> OperandAccess:
        return OperandAccess(aliases=self.op.results)

    def bufferize(self, converter: BufferConverter) -> Value:
        op, source = self.op, converter.get_buffer(self.op.source)
        return converter.rewriter.value(memref.SubViewOp.build(source, *op.slice, dropped=op.dropped_dims))


@BufferizableOpInterface.register(tensor.InsertSliceLike)
class InsertSliceBufferizationModel(BufferizableOpInterface[tensor.InsertSliceLike]):
    """The model of `tensor.insert_slice`, and of `tensor.parallel_insert_slice`, which has no result."""

    def get_operand_access(self, operand_index: int) -> OperandAccess:
        op = self.op
        if operand_index == 0:
            return READ_ACCESS
        if not op.results:
            return OperandAccess(writes=True, must_be_in_place=True)
        overwrites_dest = op.has_unit_strides and tuple(op.sizes) == get_shape(op.dest.type)
        return get_init_access(op, reads=not overwrites_dest)

    def is_exempt_from_conflicts(self) -> bool:
        # Threads write to the shared output itself, which `scf.forall` has copied if necessary.
        return not self.op.results

    def bufferize(self, converter: BufferConverter) -> Sequence[Value]:
        op = self.op
        if not op.results:
            converter.rewriter = converter.rewriter.before(get_insertion_anchor(op))
        dest = converter.get_buffer(op.dest)
        view = converter.rewriter.value(memref.SubViewOp.build(dest, *op.slice, dropped=op.dropped_dims))
        converter.create_copy(converter.get_buffer(op.source), view)
        return [dest] * len(op.results)


def _get_reshape_source_access(op: Op) -> OperandAccess:
    # The source is read, because a non-contiguous buffer is copied first.
    return OperandAccess(reads=True, aliases=op.results, is_equivalent=True, may_change_layout=True)


@BufferizableOpInterface.register(tensor.CollapseShapeOp)
class CollapseShapeBufferizationModel(BufferizableOpInterface[tensor.CollapseShapeOp]):
    def get_operand_access(self, operand_index: int) -> OperandAccess:
        return _get_reshape_source_access(self.op)

    def bufferize(self, converter: BufferConverter) -> Value:
        source, reassociation = converter.get_buffer(self.op.src), self.op.reassociation
        if infer_collapsed_type(source.type_as(MemRefType), reassociation, strict=True) is None:
            source = _make_contiguous(source, converter)
        return converter.rewriter.value(memref.CollapseShapeOp.build(source, reassociation))


@BufferizableOpInterface.register(tensor.ExpandShapeOp)
class ExpandShapeBufferizationModel(BufferizableOpInterface[tensor.ExpandShapeOp]):
    def get_operand_access(self, operand_index: int) -> OperandAccess:
        return OperandAccess(aliases=self.op.results, is_equivalent=True)

    def bufferize(self, converter: BufferConverter) -> Value:
        op, source = self.op, converter.get_buffer(self.op.src)
        result_type = infer_expanded_type(
            source.type_as(MemRefType), op.reassociation, get_shape(op.result.type)
        )
        return converter.rewriter.value(
            memref.ExpandShapeOp(source, op.output_shape, reassociation=op.reassociation, result=result_type)
        )


@BufferizableOpInterface.register(tensor.ReshapeOp)
class ReshapeBufferizationModel(BufferizableOpInterface[tensor.ReshapeOp]):
    def get_operand_access(self, operand_index: int) -> OperandAccess:
        return _get_reshape_source_access(self.op) if operand_index == 0 else READ_ACCESS

    def bufferize(self, converter: BufferConverter) -> Value:
        source, shape = converter.get_buffers(self.op.operands)
        source, tensor_type = _make_contiguous(source, converter), self.op.result.type
        element_type, memory_space = get_element_type_or_self(tensor_type), get_memory_space(source)
        result_type = (
            MemRefType(tensor_type.shape, element_type, None, memory_space)
            if isinstance(tensor_type, TensorType)
            else UnrankedMemRefType(element_type, memory_space)
        )
        return converter.rewriter.value(memref.ReshapeOp(source, shape, result=result_type))


@BufferizableOpInterface.register(tensor.FromElementsOp)
class FromElementsBufferizationModel(BufferizableOpInterface[tensor.FromElementsOp]):
    def bufferize(self, converter: BufferConverter) -> Value:
        op, shape = self.op, self.op.result.type_as(TensorType).static_shape
        buffer = _allocate_result(op, shape, converter)
        constants = (
            get_or_create_index_values(converter.rewriter, range(max(shape, default=0)))
            if op.elements
            else []
        )
        for element, indices in zip(op.elements, product(*map(range, shape))):
            converter.rewriter.insert(
                memref.StoreOp(element, buffer, [constants[index] for index in indices])
            )
        return buffer


@BufferizableOpInterface.register(tensor.GenerateOp, tensor.SplatOp)
class GenerateBufferizationModel(BufferizableOpInterface[tensor.GenerateOp | tensor.SplatOp]):
    region_execution = RegionExecution.PARALLEL_LOOP

    def bufferize(self, converter: BufferConverter) -> Value:
        op = self.op
        generator = op.body if isinstance(op, tensor.GenerateOp) else op.input
        return _fill_buffer(_allocate_result(op, op.sizes, converter), generator, converter)


@BufferizableOpInterface.register(tensor.PadOp)
class PadBufferizationModel(BufferizableOpInterface[tensor.PadOp]):
    region_execution = RegionExecution.PARALLEL_LOOP

    def get_operand_access(self, operand_index: int) -> OperandAccess:
        return READ_ACCESS

    def verify_preconditions(self) -> None:
        check_padding(self.op, "bufferize")

    def bufferize(self, converter: BufferConverter) -> Value:
        op, rewriter, source = self.op, converter.rewriter, converter.get_buffer(self.op.source)
        source_sizes = get_mixed_sizes(rewriter, source)
        size_terms = [
            _reify_size_terms(op.result, dim, lambda term: source_sizes[term.dim], converter)
            for dim in range(len(source_sizes))
        ]
        padded_sizes = [
            make_composed_affine_apply(rewriter, s0 + s1 + s2, dim_terms) for dim_terms in size_terms
        ]
        allocation = converter.create_alloc(op.result.type, padded_sizes, get_memory_space(source))
        if has_negative_padding(op):
            is_valid = rewriter.create_constant(false, i1)
            rewriter.insert(cf.AssertOp(is_valid, msg="expected non-negative padding in 'tensor.pad'"))
            return allocation
        guard_padding_region(op, source, rewriter)
        buffer = converter.get_buffer(_fill_buffer(allocation, op.region, converter))
        interior = create_verifiable_slice(rewriter, buffer, op.low, source_sizes)
        converter.create_copy(source, rewriter.value(memref.SubViewOp.build(buffer, *interior)))
        return buffer


@BufferizableOpInterface.register(tensor.ConcatOp)
class ConcatBufferizationModel(BufferizableOpInterface[tensor.ConcatOp]):
    def get_operand_access(self, operand_index: int) -> OperandAccess:
        return READ_ACCESS

    def bufferize(self, converter: BufferConverter) -> Value:
        op, rewriter, source_buffers = self.op, converter.rewriter, converter.get_buffers(self.op.inputs)
        source_by_input = dict(zip(op.inputs, source_buffers))

        def add_indices(lhs: IntOrValue, rhs: IntOrValue) -> IntOrValue:
            return make_composed_affine_apply(rewriter, s0 + s1, [lhs, rhs])

        def get_source_size(term: ValueDim) -> IntOrValue:
            return create_folded_dim(rewriter, source_by_input[term.source], term.dim)

        result_sizes = [
            reduce(add_indices, _reify_size_terms(op.result, dim, get_source_size, converter))
            if size is None
            else size
            for dim, size in enumerate(get_shape(op.result.type))
        ]
        buffer = _allocate_result(op, result_sizes, converter)
        offset: IntOrValue = 0
        for source in source_buffers:
            sizes = get_mixed_sizes(rewriter, source)
            offsets = [offset if dim == op.dim else 0 for dim in range(len(sizes))]
            target_slice = create_verifiable_slice(rewriter, buffer, offsets, sizes)
            converter.create_copy(source, rewriter.value(memref.SubViewOp.build(buffer, *target_slice)))
            offset = add_indices(offset, sizes[op.dim])
        return buffer
