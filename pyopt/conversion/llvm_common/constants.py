"""The conversion of the attributes of constants and globals to LLVM types."""

from pyopt.conversion.llvm_common.type_converter import LLVMTypeConverter
from pyopt.dialects import llvm
from pyopt.ir import (
    ArrayAttr,
    Attribute,
    DenseElementsAttr,
    FloatAttr,
    IntegerAttr,
    Type,
    VectorType,
    get_element_type_or_self,
    index,
)


def convert_constant_attribute(
    type_converter: LLVMTypeConverter, value: Attribute, source_type: Type
) -> Attribute:
    """Return the scalar or dense `value` with the LLVM element type of `source_type`."""
    element_type = type_converter.convert_type(get_element_type_or_self(source_type))
    if isinstance(value, DenseElementsAttr):
        is_complex = isinstance(element_type, llvm.StructType)
        if is_complex and not value.type.rank:
            return ArrayAttr(value.get_stored_scalars())
        shaped_type = value.type if is_complex else value.type.with_element_type(element_type)
        data = value.data
        if value.type.element_type is index and (size := type_converter.index_type.width // 8) < 8:
            data = b"".join(
                [data[byte_offset : byte_offset + size] for byte_offset in range(0, len(data), 8)]
            )
        return DenseElementsAttr(
            shaped_type.with_shape([1])
            if isinstance(shaped_type, VectorType) and not shaped_type.rank
            else shaped_type,
            data,
        )
    if isinstance(value, FloatAttr):
        return value if element_type is value.type else IntegerAttr(value.bits, element_type)
    return IntegerAttr(value.value, element_type) if isinstance(value, IntegerAttr) else value
