"""The function through which Python calls compiled code.

It takes a frame of 64-bit words, with the arguments and then the results. A tensor or memref is its
descriptor. A scalar or vector is the address of a NumPy array.
"""

from collections.abc import Sequence
from itertools import product

from pyopt.backend.arrays import ElementFormat
from pyopt.backend.llvm_ir import format_symbol, format_type
from pyopt.backend.llvm_ir.attributes import format_calling_convention
from pyopt.backend.llvm_ir.literals import format_result_type
from pyopt.backend.local_symbols import LOCAL_SUFFIX
from pyopt.conversion.llvm_common.type_converter import LLVMTypeConverter, get_descriptor_positions
from pyopt.dialects import llvm
from pyopt.ir import (
    FunctionType,
    IntegerType,
    MemRefType,
    PyoptError,
    TensorType,
    Type,
    UnrankedMemRefType,
    UnrankedTensorType,
    VectorType,
)

ENTRY_POINT = "pyopt_entry_point"


def to_buffer_type(value_type: Type) -> Type:
    """Return the memref type that a tensor is passed as, or any other `value_type` itself."""
    if isinstance(value_type, TensorType):
        return MemRefType(value_type.shape, value_type.element_type)
    return (
        UnrankedMemRefType(value_type.element_type)
        if isinstance(value_type, UnrankedTensorType)
        else value_type
    )


def count_words(value_type: Type) -> int:
    """Return the number of words that `value_type` takes in the frame."""
    return len(get_descriptor_positions(to_buffer_type(value_type))) or 1


class _EntryWriter:
    def __init__(self) -> None:
        self.lines: list[str] = []
        self.word_count = 0

    def emit(self, instruction: str) -> str:
        self.lines.append(f"  %v{len(self.lines)} = {instruction}")
        return f"%v{len(self.lines) - 1}"

    def take_words(self, count: int = 1) -> str:
        """Return the address of the next `count` words of the frame."""
        self.word_count += count
        return self.emit(f"getelementptr i64, ptr %frame, i64 {self.word_count - count}")

    def get_rows(self, source_type: Type, llvm_type: Type) -> list[tuple[str, str, str, str]]:
        """For each row of a vector `source_type`, or a scalar: its position, address, type and NumPy type."""
        base_address = self.emit(f"load ptr, ptr {self.take_words()}")
        if not isinstance(source_type, VectorType):
            return [("", base_address, format_type(llvm_type), format_type(llvm_type))]
        outer_shape, size = source_type.shape[:-1], ElementFormat(source_type).storage_dtype.itemsize
        row_type = llvm.get_member_type(llvm_type, (0,) * len(outer_shape))
        assert isinstance(row_type, VectorType)
        is_integer = isinstance(row_type.element_type, IntegerType)
        stored_type = row_type.with_element_type(IntegerType(8 * size)) if is_integer else row_type
        return [
            (
                ", ".join(map(str, position)),
                self.emit(
                    f"getelementptr i8, ptr {base_address}, i64 {row_index * row_type.shape[0] * size}"
                ),
                format_type(row_type),
                format_type(stored_type),
            )
            for row_index, position in enumerate(product(*map(range, outer_shape)))
        ]

    def load_value(self, source_type: Type, llvm_type: Type) -> str:
        value = "poison"
        for position, address, row_type, stored_type in self.get_rows(source_type, llvm_type):
            row_value = self.emit(f"load {stored_type}, ptr {address}, align 1")
            if row_type != stored_type:
                row_value = self.emit(f"trunc {stored_type} {row_value} to {row_type}")
            if position:
                row_value = self.emit(
                    f"insertvalue {format_type(llvm_type)} {value}, {row_type} {row_value}, {position}"
                )
            value = row_value
        return value

    def store_value(self, value: str, source_type: Type, llvm_type: Type) -> None:
        for position, address, row_type, stored_type in self.get_rows(source_type, llvm_type):
            row_value = (
                self.emit(f"extractvalue {format_type(llvm_type)} {value}, {position}") if position else value
            )
            if row_type != stored_type:
                row_value = self.emit(f"zext {row_type} {row_value} to {stored_type}")
            self.lines.append(f"  store {stored_type} {row_value}, ptr {address}, align 1")


def _convert_types(types: Sequence[Type], function: llvm.FuncOp) -> list[Type]:
    converter = LLVMTypeConverter()
    for value_type in types:
        if not converter.can_convert([value_type]):
            raise PyoptError(
                f"expected LLVM-convertible argument and result types, but got {value_type}",
                function.location,
            )
    return list(map(converter.convert_type, types))


def write_entry_point(function: llvm.FuncOp, signature: FunctionType) -> str:
    """Return the LLVM IR of `ENTRY_POINT`, which calls `function`, the conversion of `signature`."""
    writer = _EntryWriter()
    inputs, results = [list(map(to_buffer_type, types)) for types in (signature.inputs, signature.results)]
    arguments: list[tuple[Type, str]] = []
    for source_type, llvm_type in zip(inputs, _convert_types(inputs, function)):
        positions = get_descriptor_positions(source_type)
        for position in positions:
            member_type = llvm.get_member_type(llvm_type, position)
            assert member_type is not None
            arguments.append(
                (member_type, writer.emit(f"load {format_type(member_type)}, ptr {writer.take_words()}"))
            )
        if not positions:
            arguments.append((llvm_type, writer.load_value(source_type, llvm_type)))
    result_types = _convert_types(results, function)
    packed_types = [llvm.StructType(result_types)] if len(results) > 1 else result_types
    expected = FunctionType([argument_type for argument_type, _ in arguments], packed_types)
    if function.function_type is not expected:
        name = function.sym_name.removesuffix(LOCAL_SUFFIX)
        message = f"expected @{name} to have the type {expected}, but got {function.function_type}"
        raise PyoptError(message, function.location)
    return_type = format_result_type(packed_types)
    call = (
        f"call {format_calling_convention(function.calling_convention)}{return_type}"
        f" {format_symbol(function.sym_name)}"
        f"({', '.join([f'{format_type(argument_type)} {name}' for argument_type, name in arguments])})"
    )
    writer.lines.append(f"  %result = {call}" if results else f"  {call}")
    for index, (source_type, llvm_type) in enumerate(zip(results, result_types)):
        value = writer.emit(f"extractvalue {return_type} %result, {index}") if len(results) > 1 else "%result"
        if get_descriptor_positions(source_type):
            address = writer.take_words(count_words(source_type))
            writer.lines.append(f"  store {format_type(llvm_type)} {value}, ptr {address}")
        else:
            writer.store_value(value, source_type, llvm_type)
    return "\n".join([f"define void @{ENTRY_POINT}(ptr %frame) {{", *writer.lines, "  ret void", "}", ""])
