"""Conversion patterns from the vector dialect to the LLVM dialect."""

from collections.abc import Sequence
from itertools import product, takewhile
from typing import Any

from pyopt.conversion.llvm_common.alignment import get_natural_alignment, set_scalar_alignment
from pyopt.conversion.llvm_common.builder import LLVMBuilder
from pyopt.conversion.llvm_common.options import LLVMConversionOptions
from pyopt.conversion.llvm_common.type_converter import has_emulated_floats
from pyopt.conversion.scf_to_cf import lower_scf
from pyopt.dialects import llvm, memref, vector
from pyopt.dialects.function_like import FunctionLike
from pyopt.dialects.indexing_utils import get_static_indices
from pyopt.dialects.vector.common import get_vector_type
from pyopt.interfaces.llvm_conversion import ConvertToLLVMPatternInterface
from pyopt.ir import (
    DenseElementsAttr,
    FloatType,
    IntegerAttr,
    IntegerType,
    IntOrValue,
    Op,
    ShapedType,
    TransformError,
    Type,
    Value,
    VectorType,
    get_bit_width,
    get_element_type_or_self,
    get_shape,
    i8,
    i16,
    i64,
)
from pyopt.rewrite import Rewriter
from pyopt.rewrite.greedy import apply_patterns
from pyopt.transforms.vector.lower_to_1d import get_1d_lowering_patterns
lazy from pyopt.conversion.affine_to_standard import lower_affine
lazy from pyopt.conversion.llvm_common import descriptors
lazy from pyopt.conversion.llvm_common.descriptors import get_element_address
lazy from pyopt.transforms.memref.stack_frames import lower_alloca_scope
lazy from pyopt.transforms.vector.scalar_accesses import has_linear_addresses
lazy from pyopt.transforms.vector.transfer_utils import has_array_layout, has_sub_byte_elements


def lower_vector_ops_to_1d(root: Op, rewriter: Rewriter, options: LLVMConversionOptions) -> set[Op]:
    """Rewrite the vector ops under `root` to those that have a conversion pattern; return the new ops."""
    original_ops = set(root.walk())
    patterns = get_1d_lowering_patterns(
        options.contraction_strategy, options.transpose_strategy, options.use_32bit_mask_indices
    )
    apply_patterns(root, patterns, rewriter)
    # Pipelines lower affine and scf earlier, so lower the ops of those dialects that the patterns created.
    new_ops = [op for op in root.walk_post_order() if op not in original_ops]
    if not any(op.dialect in ("affine", "scf") for op in new_ops):
        return set(new_ops)
    for op in new_ops:
        if op.dialect == "affine":
            lower_affine(op, rewriter)
        elif op.dialect == "scf":
            alloca_scopes = list(
                takewhile(lambda ancestor: isinstance(ancestor, memref.AllocaScopeOp), op.iter_ancestors())
            )
            if isinstance([op, *alloca_scopes][-1].parent, FunctionLike):
                for scope in alloca_scopes:
                    lower_alloca_scope(scope, rewriter)
                lower_scf(op, rewriter)
    return set(root.walk()) - original_ops


def _get_row_type(builder: LLVMBuilder, vector_type: Type) -> VectorType:
    """Return the LLVM type of one innermost row of `vector_type`."""
    assert isinstance(vector_type, VectorType)
    return VectorType(
        vector_type.shape[-1:] or (1,),
        builder.convert_type(vector_type.element_type),
        vector_type.scalable[-1:],
    )


def _split_position(
    source: Value, position: Sequence[IntOrValue]
) -> tuple[list[int] | None, IntOrValue | None]:
    """Split `position` into the position of a row (`None` if dynamic) and a lane (`None` for a row)."""
    rank = get_vector_type(source).rank
    if len(position) < rank:
        return get_static_indices(position), None
    return get_static_indices(position[:-1]), position[-1] if position else 0


def _extract_element(builder: LLVMBuilder, source: Value, position: Sequence[int]) -> Value:
    return builder.create_value(
        llvm.ExtractElementOp, builder.extract_value(source, *position[:-1]), position[-1] if position else 0
    )


@ConvertToLLVMPatternInterface.register(vector.ExtractOp)
def _convert_extract(op: vector.ExtractOp, builder: LLVMBuilder) -> Value | None:
    row_position, lane = _split_position(op.source, op.position)
    if row_position is None:
        return None
    subvector = builder.extract_value(op.source, *row_position)
    element = subvector if lane is None else builder.create_value(llvm.ExtractElementOp, subvector, lane)
    return (
        element if element.type is builder.convert_type(op.result.type) else builder.create_splat(element, 1)
    )


@ConvertToLLVMPatternInterface.register(vector.InsertOp)
def _convert_insert(op: vector.InsertOp, builder: LLVMBuilder) -> Value | None:
    row_position, lane = _split_position(op.dest, op.position)
    if row_position is None:
        return None
    value = op.value_to_store
    if lane is not None:
        value = builder.create_value(
            llvm.InsertElementOp, builder.extract_value(op.dest, *row_position), value, lane
        )
    return builder.insert_value(op.dest, value, row_position)


@ConvertToLLVMPatternInterface.register(vector.BroadcastOp)
def _convert_broadcast(op: vector.BroadcastOp, builder: LLVMBuilder) -> Value | None:
    length, is_scalable = (
        _get_row_type(builder, op.result.type).shape[0],
        get_vector_type(op.result).is_scalable,
    )
    if not isinstance(op.source.type, VectorType):
        row_vector = builder.create_splat(op.source, length, is_scalable=is_scalable)
        return builder.create_nd_vector(op.result.type, lambda _: row_vector)
    if is_scalable:
        return None
    shape = op.source.type.shape

    def create_row(position: tuple[int, ...]) -> Value:
        source_position = [index if size > 1 else 0 for index, size in zip(position[::-1], shape[-2::-1])][
            ::-1
        ]
        row_vector = builder.extract_value(op.source, *source_position)
        return (
            row_vector
            if _get_row_type(builder, row_vector.type).shape[0] == length
            else builder.create_value(llvm.ShuffleVectorOp, row_vector, row_vector, mask=(0,) * length)
        )

    return builder.create_nd_vector(op.result.type, create_row)


@ConvertToLLVMPatternInterface.register(vector.FMAOp)
def _convert_fma(op: vector.FMAOp, builder: LLVMBuilder) -> Value | None:
    if has_emulated_floats(op):
        return None
    return builder.create_nd_vector(
        op.result.type,
        lambda position: builder.create_intrinsic(
            "fmuladd", *[builder.extract_value(operand, *position) for operand in op.operands]
        ),
    )


@ConvertToLLVMPatternInterface.register(vector.BitCastOp)
def _convert_bitcast(op: vector.BitCastOp, builder: LLVMBuilder) -> Value:
    row_type, source_type = _get_row_type(builder, op.result.type), _get_row_type(builder, op.source.type)
    source_bits, result_bits = [
        vector_type.element_count * get_bit_width(vector_type) for vector_type in (source_type, row_type)
    ]
    if source_bits != result_bits:
        raise TransformError(
            f"expected result rows of {source_bits} bits with this index width, but got {result_bits}",
            op.location,
        )
    return builder.create_nd_vector(
        op.result.type,
        lambda row_position: builder.create_value(
            llvm.BitcastOp, builder.extract_value(op.source, *row_position), result=row_type
        ),
    )


@ConvertToLLVMPatternInterface.register(vector.ShapeCastOp)
def _convert_shape_cast(op: vector.ShapeCastOp, builder: LLVMBuilder) -> Value | None:
    return (
        builder.convert_operand(op.source)
        if builder.convert_type(op.source.type) is builder.convert_type(op.result.type)
        else None
    )


@ConvertToLLVMPatternInterface.register(vector.ShuffleOp)
def _convert_shuffle(op: vector.ShuffleOp, builder: LLVMBuilder) -> Value:
    result_type = get_vector_type(op.result)
    if result_type.rank == 1 and builder.convert_type(op.v1.type) is builder.convert_type(op.v2.type):
        return builder.create_value(llvm.ShuffleVectorOp, op.v1, op.v2, mask=op.mask)
    sources = [
        (operand, index)
        for operand in op.operands
        for index in range((get_vector_type(operand).shape or (1,))[0])
    ]
    selected_sources = [sources[mask_index] for mask_index in op.mask]
    if result_type.rank == 1:
        return _create_row(
            builder,
            result_type,
            [_extract_element(builder, operand, [index]) for operand, index in selected_sources],
        )
    return builder.create_aggregate(
        builder.convert_type(result_type),
        [
            ((result_index,), builder.extract_value(operand, index))
            for result_index, (operand, index) in enumerate(selected_sources)
        ],
    )


def _create_row(builder: LLVMBuilder, vector_type: Type, elements: Sequence[Value]) -> Value:
    return builder.create_1d_vector(_get_row_type(builder, vector_type), elements)


@ConvertToLLVMPatternInterface.register(vector.FromElementsOp)
def _convert_from_elements(op: vector.FromElementsOp, builder: LLVMBuilder) -> Value:
    remaining_elements, length = iter(op.elements), _get_row_type(builder, op.result.type).shape[0]
    return builder.create_nd_vector(
        op.result.type,
        lambda _: _create_row(builder, op.result.type, [next(remaining_elements) for _ in range(length)]),
    )


@ConvertToLLVMPatternInterface.register(vector.ToElementsOp)
def _convert_to_elements(op: vector.ToElementsOp, builder: LLVMBuilder) -> Sequence[Value] | None:
    if get_vector_type(op.source).is_scalable:
        return None
    return [
        _extract_element(builder, op.source, position)
        for position in product(*map(range, get_vector_type(op.source).shape))
    ]


@ConvertToLLVMPatternInterface.register(vector.VScaleOp)
def _convert_vscale(op: vector.VScaleOp, builder: LLVMBuilder) -> Value:
    return builder.create_intrinsic("vscale", result=builder.index_type)


@ConvertToLLVMPatternInterface.register(vector.StepOp)
def _convert_step(op: vector.StepOp, builder: LLVMBuilder) -> Value:
    row_type = _get_row_type(builder, op.result.type)
    if row_type.is_scalable:
        return builder.create_intrinsic("stepvector", result=row_type)
    return builder.create_constant(
        DenseElementsAttr.from_scalars(
            row_type, [IntegerAttr(lane, row_type.element_type) for lane in range(row_type.shape[0])]
        ),
        row_type,
    )


_REDUCTIONS: dict[str, tuple[str, type[Op] | str]] = {
    "add": ("add", llvm.AddOp),
    "mul": ("mul", llvm.MulOp),
    "and": ("and", llvm.AndOp),
    "or": ("or", llvm.OrOp),
    "xor": ("xor", llvm.XOrOp),
    "minsi": ("smin", "smin"),
    "maxsi": ("smax", "smax"),
    "minui": ("umin", "umin"),
    "maxui": ("umax", "umax"),
    "minnumf": ("fmin", "minnum"),
    "maxnumf": ("fmax", "maxnum"),
    "minimumf": ("fminimum", "minimum"),
    "maximumf": ("fmaximum", "maximum"),
}
"""For each kind: the reduction intrinsic, and the op or intrinsic that adds the accumulator."""


@ConvertToLLVMPatternInterface.register(vector.ReductionOp)
def _convert_reduction(op: vector.ReductionOp, builder: LLVMBuilder) -> Value | None:
    result_type = builder.convert_type(op.result.type)
    if op.masking_op is not None or has_emulated_floats(op):
        return None
    if isinstance(result_type, FloatType) and op.kind in ("add", "mul"):
        accumulator = op.acc or builder.create_constant(-0.0 if op.kind == "add" else 1.0, result_type)
        fastmath = op.fastmath | {"reassoc"} if builder.options.reassociate_fp_reductions else op.fastmath
        return builder.create_intrinsic(
            f"vector.reduce.f{op.kind}", accumulator, op.vector, fastmath=fastmath
        )
    name, combiner = _REDUCTIONS[op.kind]
    reduced_value = builder.create_intrinsic(f"vector.reduce.{name}", op.vector, result=result_type)
    if op.acc is None:
        return reduced_value
    return (
        builder.create_intrinsic(combiner, op.acc, reduced_value)
        if isinstance(combiner, str)
        else builder.create_value(combiner, op.acc, reduced_value)
    )


def _get_alignment(builder: LLVMBuilder, op: Op, base: Value) -> int:
    """Return the `alignment` of the access `op`, by default that of one scalar element of `base`.

    With the option `use_vector_alignment`, the default of a contiguous access is that of one row.
    """
    scalar_type = builder.convert_element_type(get_element_type_or_self(base.type))
    bit_count = get_bit_width(scalar_type)
    if builder.options.use_vector_alignment and not isinstance(op, vector.GatherOp | vector.ScatterOp):
        accessed_vector = next(
            value for value in (*op.results, *op.operands) if isinstance(value.type, VectorType)
        )
        bit_count *= _get_row_type(builder, accessed_vector.type).element_count
    return op.properties.get("alignment") or get_natural_alignment(bit_count)


def _has_packed_memory_layout(vector_value: Value, base: Value) -> bool:
    """Return whether one LLVM access, of `_get_memory_type`, can load or store `vector_value` in `base`.

    LLVM packs the bits of a vector's elements, whereas a memref pads each to a power of two of bytes.
    """
    width = 8 if has_sub_byte_elements(base) else get_bit_width(vector_value.type)
    has_vector_elements = isinstance(get_element_type_or_self(base.type), VectorType)
    return has_vector_elements or (
        get_vector_type(vector_value).rank <= 1 and width >= 8 and width.bit_count() == 1
    )


def _get_memory_type(builder: LLVMBuilder, vector_value: Value, base: Value) -> Type:
    """Return the LLVM type that `vector_value` has in `base`: a vector of bytes for sub-byte integers."""
    if has_sub_byte_elements(base):
        return _get_row_type(builder, vector_value.type).with_element_type(i8)
    return builder.convert_type(vector_value.type)


def _cast_to_memory_type(builder: LLVMBuilder, vector_value: Value, base: Value) -> Value:
    return builder.create_integer_cast(
        vector_value, _get_memory_type(builder, vector_value, base), signed=False
    )


def _cast_to_result_type(builder: LLVMBuilder, loaded_value: Value, op: Op) -> Value:
    return builder.create_integer_cast(loaded_value, builder.convert_type(op.result_types[0]), signed=False)


def _get_lane_addresses(op: vector.LoadOp | vector.StoreOp, row: Value, builder: LLVMBuilder) -> list[Value]:
    base_address, element_type = (
        get_element_address(builder, op.base, op.indices),
        builder.convert_element_type(row.type),
    )
    return [
        builder.create_gep(base_address, element_type, lane)
        for lane in range(_get_row_type(builder, row.type).shape[0])
    ]


@ConvertToLLVMPatternInterface.register(vector.LoadOp)
def _convert_load(op: vector.LoadOp, builder: LLVMBuilder) -> Value | None:
    if _has_packed_memory_layout(op.result, op.base):
        fields = {
            "alignment": _get_alignment(builder, op, op.base),
            "nontemporal": op.nontemporal,
            "result": _get_memory_type(builder, op.result, op.base),
        }
        address = get_element_address(builder, op.base, op.indices)
        return _cast_to_result_type(builder, builder.create_value(llvm.LoadOp, address, **fields), op)
    if get_vector_type(op.result).rank > 1 or get_vector_type(op.result).is_scalable:
        return None
    element_type = builder.convert_element_type(op.result.type)
    elements = [
        builder.create_value(llvm.LoadOp, address, result=element_type)
        for address in _get_lane_addresses(op, op.result, builder)
    ]
    return _create_row(builder, op.result.type, elements)


@ConvertToLLVMPatternInterface.register(vector.StoreOp)
def _convert_store(op: vector.StoreOp, builder: LLVMBuilder) -> Sequence[Value] | None:
    value = op.value_to_store
    if _has_packed_memory_layout(value, op.base):
        address = get_element_address(builder, op.base, op.indices)
        return builder.create_op(
            llvm.StoreOp,
            _cast_to_memory_type(builder, value, op.base),
            address,
            alignment=_get_alignment(builder, op, op.base),
            nontemporal=op.nontemporal,
        ).results
    if get_vector_type(value).rank > 1 or get_vector_type(value).is_scalable:
        return None
    for lane, address in enumerate(_get_lane_addresses(op, value, builder)):
        builder.create_op(llvm.StoreOp, _extract_element(builder, value, [lane]), address)
    return ()


_MASKED_INTRINSICS: dict[type[Op], type[Op]] = {
    vector.MaskedLoadOp: llvm.MaskedLoadOp,
    vector.MaskedStoreOp: llvm.MaskedStoreOp,
    vector.ExpandLoadOp: llvm.ExpandLoadOp,
    vector.CompressStoreOp: llvm.CompressStoreOp,
    vector.GatherOp: llvm.MaskedGatherOp,
    vector.ScatterOp: llvm.MaskedScatterOp,
}


@ConvertToLLVMPatternInterface.register(*_MASKED_INTRINSICS)
def _convert_masked_access(op: Op, builder: LLVMBuilder) -> Sequence[Value] | None:
    base, *indices, mask, data = op.operands
    if get_vector_type(data).rank > 1 or not has_linear_addresses(op):
        return None
    if isinstance(op, vector.GatherOp | vector.ScatterOp):
        base_address, index_vector = (
            get_element_address(builder, base, op.offsets),
            builder.convert_operand(op.indices),
        )
        pointer_vector_type = get_vector_type(data).with_element_type(base_address.type)
        element_type = builder.convert_element_type(base.type)
        address = builder.rewriter.value(
            llvm.GEPOp(base_address, [index_vector], elem_type=element_type, result=pointer_vector_type)
        )
    else:
        address = get_element_address(builder, base, indices)
    target_class = _MASKED_INTRINSICS[type(op)]
    fields: dict[str, Any] = (
        {"alignment": _get_alignment(builder, op, base)}
        if "alignment" in target_class.declaration.fields
        else {}
    )
    # The type converter does not handle a vector of pointers, so `address` bypasses it.
    if op.results:
        operands = [address, builder.convert_operand(mask), _cast_to_memory_type(builder, data, base)]
    else:
        operands = [_cast_to_memory_type(builder, data, base), address, builder.convert_operand(mask)]
    access = builder.rewriter.insert(target_class(*operands, **fields))
    return [_cast_to_result_type(builder, result, op) for result in access.results]


@ConvertToLLVMPatternInterface.register(vector.TypeCastOp)
def _convert_type_cast(op: vector.TypeCastOp, builder: LLVMBuilder) -> Value | None:
    source_element, result_element = [
        get_element_type_or_self(value.type) for value in (op.memref, op.result)
    ]
    if get_shape(source_element)[-1:] != get_shape(result_element)[-1:]:
        if not all(
            has_array_layout(element_type)
            for element_type in (source_element, result_element)
            if isinstance(element_type, VectorType)
        ):
            return None
        set_scalar_alignment(builder, op.result)
    pointers, sizes = (
        descriptors.extract_pointers(builder, op.memref),
        op.result.type_as(ShapedType).static_shape,
    )
    return descriptors.create_contiguous_descriptor(builder, op.result.type, pointers, sizes)


_PUNCTUATION_FUNCTIONS = {
    "newline": "printNewline",
    "comma": "printComma",
    "open": "printOpen",
    "close": "printClose",
}


@ConvertToLLVMPatternInterface.register(vector.PrintOp)
def _convert_print(op: vector.PrintOp, builder: LLVMBuilder) -> Sequence[Value] | None:
    if op.source is not None:
        if isinstance(op.source.type, VectorType) and op.source.type.is_scalable:
            return None
        if get_bit_width(op.source.type) > 64 or has_emulated_floats(op):
            return None
        _print_value(builder, op.source, ())
    if op.string_literal is not None:
        return builder.call_runtime_function("printString", [builder.create_global_string(op.string_literal)])
    return (
        builder.call_runtime_function(_PUNCTUATION_FUNCTIONS[op.punctuation], [])
        if op.punctuation in _PUNCTUATION_FUNCTIONS
        else ()
    )


def _print_value(builder: LLVMBuilder, value: Value, position: tuple[int, ...]) -> None:
    value_type = value.type
    if not isinstance(value_type, VectorType):
        _print_scalar(builder, value, value_type)
    elif len(position) == max(value_type.rank, 1):
        _print_scalar(builder, _extract_element(builder, value, position), value_type.element_type)
    else:
        for index in range((value_type.shape or (1,))[len(position)]):
            builder.call_runtime_function("printComma" if index else "printOpen", [])
            _print_value(builder, value, (*position, index))
        builder.call_runtime_function("printClose", [])


def _print_scalar(builder: LLVMBuilder, value: Value, source_type: Type) -> None:
    if isinstance(source_type, FloatType):
        argument = (
            builder.create_value(llvm.BitcastOp, value, result=i16) if source_type.width == 16 else value
        )
        builder.call_runtime_function(f"print{source_type.name.upper()}", [argument])
        return
    is_unsigned = not isinstance(source_type, IntegerType) or source_type.signedness == "u"
    extended_value = builder.create_integer_cast(
        value, i64, signed=not is_unsigned and get_bit_width(source_type) > 1
    )
    builder.call_runtime_function("printU64" if is_unsigned else "printI64", [extended_value])
