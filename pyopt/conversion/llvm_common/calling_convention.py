"""The calling convention and linkage of a function, derived from its attributes."""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from pyopt.conversion.llvm_common.builder import BARE_POINTER_ATTRIBUTE
from pyopt.conversion.llvm_common.type_converter import ALIGNED, LLVMTypeConverter, get_descriptor_positions
from pyopt.dialects import func, llvm
from pyopt.dialects.builtin import UnrealizedConversionCastOp
from pyopt.dialects.llvm.keywords import CALLING_CONVENTION, LINKAGE
from pyopt.ir import (
    Attribute,
    FunctionType,
    MemRefType,
    Op,
    OpaqueAttr,
    TransformError,
    Type,
    unit,
)
from pyopt.ir.properties import BOOL, PropertyCodec
from pyopt.ir.symbols import SymbolTableCollection
from pyopt.rewrite import Rewriter
lazy from pyopt.dialects.memref.layouts import try_get_strided_layout

C_INTERFACE_ATTRIBUTE = "llvm.emit_c_interface"
_VARARGS, _READNONE = "func.varargs", "llvm.readnone"
_CONVERTED_ATTRIBUTES = (_VARARGS, _READNONE, "llvm.linkage", "linkage", "CConv")
_NO_MEMORY_EFFECTS = OpaqueAttr(
    "#llvm.memory_effects<other = none, argMem = none, inaccessibleMem = none, errnoMem = none,"
    " targetMem0 = none, targetMem1 = none>"
)


class CallingConvention(NamedTuple):
    """The properties of a function that determine how its callers pass arguments."""

    has_bare_pointers: bool = False
    is_variadic: bool = False
    calling_convention: str | None = None

    def get_passed_members(self, source_type: Type) -> Sequence[tuple[int, ...]]:
        """Return the positions of the members of a converted `source_type` that become LLVM arguments."""
        if self.is_bare_pointer(source_type):
            return [(ALIGNED,)]
        return get_descriptor_positions(source_type) or [()]

    def is_bare_pointer(self, source_type: Type) -> bool:
        """Return whether a value of `source_type` is passed and returned as its aligned pointer only."""
        return self.has_bare_pointers and isinstance(source_type, MemRefType)


def get_convention(function: Op | None) -> CallingConvention:
    """Return the convention of `function`, converted or not, or the default one for `None`."""
    if function is None:
        return CallingConvention()
    has_bare_pointers = BARE_POINTER_ATTRIBUTE in function.attributes
    if isinstance(function, llvm.FuncOp):
        is_variadic = isinstance(function.function_type, llvm.VariadicSignature)
        return CallingConvention(has_bare_pointers, is_variadic, function.calling_convention)
    name = _decode_attribute(function, "CConv", CALLING_CONVENTION)
    is_variadic = bool(_decode_attribute(function, _VARARGS, BOOL))
    return CallingConvention(has_bare_pointers, is_variadic, None if name == "ccc" else name)


def request_c_wrapper(function: Op, rewriter: Rewriter) -> None:
    """Mark `function` so that its conversion adds the wrapper `_mlir_ciface_NAME`."""
    rewriter.set_attribute(function, C_INTERFACE_ATTRIBUTE, unit)


def request_bare_pointers(root: Op, rewriter: Rewriter) -> None:
    """Mark each function under `root` that takes or returns a memref with `llvm.bareptr`.

    Raise `TransformError`, before any edit, if a bare pointer cannot represent one of those memrefs.
    """
    functions = [
        op
        for op in root.walk_materialized()
        if isinstance(op, func.FuncOp)
        and any(map(get_descriptor_positions, op.function_type.inputs + op.function_type.results))
    ]
    for function in functions:
        _check_bare_pointers(function)
    _check_freed_pointers(root)
    for function in functions:
        rewriter.set_attribute(function, BARE_POINTER_ATTRIBUTE, unit)


def _check_freed_pointers(root: Op) -> None:
    """Raise `TransformError` if converted `root` may free a bare pointer into an over-aligned `malloc`."""
    call_ops = [op for op in root.walk_materialized() if isinstance(op, llvm.CallOp)]
    allocations = [call.results[0] for call in call_ops if call.callee == "malloc" and call.results]
    if not any(isinstance(user, llvm.PtrToIntOp) for address in allocations for user in address.users):
        return
    for call in call_ops:
        value = call.operands[0] if call.callee == "free" and call.operands else None
        while value is not None and isinstance(value.op, llvm.ExtractValueOp | UnrealizedConversionCastOp):
            value = next(iter(value.op.operands), None)
        if value is None or not isinstance(value.type, MemRefType):
            continue
        if isinstance(value.op, func.CallOp) or value.op is None:
            raise TransformError(
                "cannot free a bare pointer that may differ from the result of 'malloc';"
                " run 'finalize-memref-to-llvm' with the option 'use-aligned-alloc'",
                call.location,
            )


def get_linkage(function: func.FuncOp) -> str | None:
    """Return the linkage that the attributes of `function` specify, or `None` if it is external."""
    linkage = _decode_attribute(function, "llvm.linkage", LINKAGE) or _decode_attribute(
        function, "linkage", LINKAGE
    )
    return None if linkage == "external" else linkage


def _decode_attribute[T](function: Op, key: str, codec: PropertyCodec[T]) -> T | None:
    if key not in function.attributes:
        return None
    value = codec.decode(attribute := function.attributes[key])
    if value is None:
        raise TransformError(
            f"expected {key!r} to be {codec.description}, but got {attribute}", function.location
        )
    return value


def convert_function_attributes(function: func.FuncOp, *, is_wrapper: bool = False) -> dict[str, Attribute]:
    """Return the attributes of the `llvm.func` for `function`, or with `is_wrapper` for its C interface."""
    attributes = {
        key: value for key, value in function.attributes.items() if key not in _CONVERTED_ATTRIBUTES
    }
    if function.no_inline:
        attributes["no_inline"] = unit
    # The C interface reads descriptors from memory.
    if is_wrapper:
        attributes.pop("memory_effects", None)
    elif _READNONE in function.attributes:
        attributes["memory_effects"] = _NO_MEMORY_EFFECTS
    return attributes


def convert_parameter_attributes(
    type_converter: LLVMTypeConverter, attributes: Mapping[str, Attribute]
) -> dict[str, Attribute]:
    """Return the `llvm.*` entries of an argument's or result's `attributes`, with their types converted."""
    return {
        key: type_converter.convert_type(value)
        if isinstance(value, Type) and type_converter.can_convert([value])
        else value
        for key, value in attributes.items()
        if key.startswith("llvm.")
    }


def check_conventions(ops: Iterable[Op]) -> None:
    """Raise `TransformError` if a function among `ops` has attributes that the conversion cannot honor."""
    symbols = SymbolTableCollection()
    for op in ops:
        if isinstance(op, func.FuncOp):
            _check_function(op)
        elif isinstance(op, func.ConstantOp):
            convention = get_convention(symbols.lookup(op, op.function))
            signature = op.result.type_as(FunctionType)
            passes_bare_pointer = any(map(convention.is_bare_pointer, signature.inputs + signature.results))
            if passes_bare_pointer or convention.is_variadic or convention.calling_convention:
                raise TransformError(
                    f"cannot take the address of {op.function!r}: an indirect call does not honor"
                    f" {BARE_POINTER_ATTRIBUTE!r}, {_VARARGS!r} or 'CConv'",
                    op.location,
                )


def _check_function(function: func.FuncOp) -> None:
    convention, linkage = get_convention(function), get_linkage(function)
    if convention.is_variadic and C_INTERFACE_ATTRIBUTE in function.attributes:
        raise TransformError(
            f"a variadic function cannot have a C interface: @{function.sym_name}", function.location
        )
    if convention.is_variadic and convention.calling_convention:
        raise TransformError(
            f"expected the 'CConv' of a variadic function to be ccc, but got {convention.calling_convention}",
            function.location,
        )
    if function.is_declaration and linkage not in (None, "extern_weak"):
        raise TransformError(
            f"expected the linkage of a declaration to be external or extern_weak, but got {linkage}",
            function.location,
        )
    if not function.is_declaration and linkage in ("extern_weak", "common", "appending"):
        raise TransformError(
            f"expected a linkage that is valid for a function definition, but got {linkage}",
            function.location,
        )
    if convention.has_bare_pointers:
        _check_bare_pointers(function)


def _check_bare_pointers(function: func.FuncOp) -> None:
    signature = function.function_type
    for role, value_types in (("argument", signature.inputs), ("result", signature.results)):
        for index, value_type in enumerate(value_types):
            if get_descriptor_positions(value_type) and not _has_static_metadata(value_type):
                raise TransformError(
                    f"expected {role} #{index} of a function with {BARE_POINTER_ATTRIBUTE!r} to have a static"
                    f" shape, strides and offset, but got {value_type}",
                    function.location,
                )


def _has_static_metadata(value_type: Type) -> bool:
    if isinstance(value_type, MemRefType) and (layout := try_get_strided_layout(value_type)):
        return None not in (*value_type.shape, *layout.strides, layout.offset)
    return False
