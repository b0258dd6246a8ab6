"""Translates a module's functions and globals to LLVM IR."""

from pyopt.backend.llvm_ir.attributes import (
    format_calling_convention,
    format_function_attributes,
    format_parameter,
    format_result_attributes,
)
from pyopt.backend.llvm_ir.constant_exprs import format_constant_expr
from pyopt.backend.llvm_ir.instructions import FunctionWriter, make_untranslatable_error
from pyopt.backend.llvm_ir.literals import (
    format_constant,
    format_result_type,
    format_string,
    format_symbol,
    format_type,
)
from pyopt.dialects import llvm
from pyopt.ir import Op, PyoptError, StringAttr, SymbolRefAttr, i32

_METADATA_OPS = ("llvm.module_flags", "llvm.comdat")


def translate_to_llvm_ir(module: Op, *, triple: str | None = None, data_layout: str | None = None) -> str:
    """Return the LLVM IR for `module`, which must be in the LLVM dialect, apart from transform scripts.

    `triple` and `data_layout` override the module's `llvm.target_triple` and `llvm.data_layout`.
    """
    lines = []
    for keyword, text, key in (
        ("datalayout", data_layout, "data_layout"),
        ("triple", triple, "target_triple"),
    ):
        if text is None and isinstance(attribute := module.attributes.get(f"llvm.{key}"), StringAttr):
            text = attribute.value
        if text is not None:
            lines.append(f"target {keyword} = {format_string(text)}")
    for assembly in getattr(module.attributes.get("llvm.module_asm"), "elements", ()):
        if not isinstance(assembly, StringAttr):
            raise PyoptError(f"expected strings in 'llvm.module_asm', but got {assembly}", module.location)
        lines.append(f"module asm {format_string(assembly.value)}")
    # LLVM has one list of constructors and one of destructors, which several ops may extend.
    list_entries: dict[str, list[str]] = {}
    for op in module.regions[0].entry.ops:
        try:
            if isinstance(op, llvm.FuncOp):
                lines += _translate_function(op)
            elif isinstance(op, llvm.GlobalOp):
                lines.append(_translate_global(op))
            elif isinstance(op, llvm.GlobalCtorsOp):
                list_entries.setdefault(op.name.replace(".mlir", ""), []).extend(_format_list_entries(op))
            elif op.name not in _METADATA_OPS and not is_transform_script(op):
                raise make_untranslatable_error(op)
        except PyoptError as error:
            raise error.set_default_location(op.location) from None
    for name, entries in list_entries.items():
        lines.append(
            f"@{name} = appending global [{len(entries)} x {{i32, ptr, ptr}}] [{', '.join(entries)}]"
        )
    return "\n".join([*lines, ""])


def is_transform_script(op: Op) -> bool:
    """Return whether `op` is a schedule or a module of schedules, which is no part of the program."""
    if op.name == "builtin.module":
        return all(map(is_transform_script, op.get_child_ops()))
    return op.dialect in ("transform", "pdl", "iree_linalg_transform")


def _translate_function(op: llvm.FuncOp) -> list[str]:
    signature = op.function_type
    parameters = [
        format_parameter(input_type, op.get_argument_attributes(index))
        + ("" if op.is_declaration else f" %a{index}")
        for index, input_type in enumerate(signature.inputs)
    ]
    parameters += ["..."] * isinstance(signature, llvm.VariadicSignature)
    linkage = "" if op.linkage in (None, "external") else f"{op.linkage} "
    linkage += f"{visibility} " if (visibility := _format_visibility(op)) else ""
    result_attributes = format_result_attributes(op.res_attrs[0].entries if op.res_attrs else {})
    function_header = (
        f"{linkage}{format_calling_convention(op.calling_convention)}"
        f"{result_attributes}{format_result_type(signature.results)}"
        f" {format_symbol(op.sym_name)}({', '.join(parameters)}){format_function_attributes(op)}"
    )
    if op.is_declaration:
        return [f"declare {function_header}"]
    return ["", f"define {function_header} {{", *FunctionWriter(op.body).write_body(), "}"]


def _translate_global(op: llvm.GlobalOp) -> str:
    if op.value is not None:
        initializer = format_constant(op.value, op.global_type)
    elif op.initializer.blocks:
        initializer = format_constant_expr(op.initializer.entry.terminator.operands[0])
    elif op.linkage == "common":
        initializer = "zeroinitializer"
    else:
        initializer = "" if op.linkage in ("external", "extern_weak") else "undef"
    tokens = [
        "" if op.linkage == "external" and initializer else op.linkage,
        _format_visibility(op),
        "thread_local" if op.thread_local else "",
        f"addrspace({op.addr_space})" if op.addr_space else "",
        "externally_initialized" if "externally_initialized" in op.attributes else "",
        "constant" if op.constant else "global",
        format_type(op.global_type),
        initializer,
    ]
    alignment = f", align {op.alignment}" if op.alignment else ""
    section_name = op.attributes.get("section")
    section = f", section {format_string(section_name.value)}" if isinstance(section_name, StringAttr) else ""
    return f"{format_symbol(op.sym_name)} = {' '.join(filter(None, tokens))}{section}{alignment}"


def _format_list_entries(op: llvm.GlobalCtorsOp) -> list[str]:
    entries = []
    for function, priority, data in zip(op.functions.elements, op.priorities.elements, op.data.elements):
        addresses = [
            format_symbol(symbol.path[0]) if isinstance(symbol, SymbolRefAttr) else "null"
            for symbol in (function, data)
        ]
        members = f"i32 {format_constant(priority, i32)}, ptr {addresses[0]}, ptr {addresses[1]}"
        entries.append(f"{{i32, ptr, ptr}} {{{members}}}")
    return entries


def _format_visibility(op: llvm.FuncOp | llvm.GlobalOp) -> str:
    return "" if op.visibility == "default" or op.linkage in ("internal", "private") else op.visibility
