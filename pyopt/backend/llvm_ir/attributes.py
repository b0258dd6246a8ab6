"""Calling conventions and the attributes of functions, parameters and results, in the syntax of LLVM IR."""

import re
from collections.abc import Mapping

from pyopt.backend.llvm_ir.literals import format_string, format_symbol, format_type
from pyopt.ir import ArrayAttr, Attribute, IntegerAttr, Op, PyoptError, StringAttr, SymbolRefAttr, Type

_IRREGULAR_CONVENTIONS = {
    "aarch64_sve_vectorcallcc": "aarch64_sve_vector_pcs",
    "aarch64_vectorcallcc": "aarch64_vector_pcs",
    "avr_builtincc": "cc 86",
    "m68k_intrcc": "cc 101",
    "msp430_builtincc": "cc 94",
    "wasm_emscripten_invokecc": "cc 99",
}
_PARAMETER_FLAGS = {
    "inreg", "nest", "noalias", "nonnull", "noundef", "readnone", "readonly", "returned", "signext",
    "writeonly", "zeroext",
}  # fmt: skip
_PARAMETER_TYPES = ("byref", "byval", "elementtype", "inalloca", "preallocated", "sret")
_PARAMETER_INTEGERS = ("align", "alignstack", "dereferenceable")
_FUNCTION_FLAGS = {
    "always_inline": "alwaysinline",
    "arm_in_za": '"aarch64_in_za"',
    "arm_inout_za": '"aarch64_inout_za"',
    "arm_locally_streaming": '"aarch64_pstate_sm_body"',
    "arm_new_za": '"aarch64_new_za"',
    "arm_out_za": '"aarch64_out_za"',
    "arm_preserves_za": '"aarch64_preserves_za"',
    "arm_streaming": '"aarch64_pstate_sm_enabled"',
    "arm_streaming_compatible": '"aarch64_pstate_sm_compatible"',
    "convergent": "convergent",
    "no_inline": "noinline",
    "no_unwind": "nounwind",
    "optimize_none": "optnone",
}
_FUNCTION_STRING_KEYS = ("denormal_fp_math", "denormal_fp_math_f32", "target_cpu")
_FUNCTION_KEYWORDS = {
    "alwaysinline", "builtin", "cold", "convergent", "disable_sanitizer_instrumentation",
    "fn_ret_thunk_extern", "hot", "inlinehint", "jumptable", "minsize", "mustprogress", "naked",
    "nobuiltin", "nocallback", "nocf_check", "noduplicate", "nofree", "noimplicitfloat", "noinline",
    "nomerge", "nonlazybind", "noprofile", "norecurse", "noredzone", "noreturn", "nosanitize_bounds",
    "nosanitize_coverage", "nosync", "nounwind", "null_pointer_is_valid", "optdebug", "optforfuzzing",
    "optnone", "optsize", "presplitcoroutine", "returns_twice", "safestack", "sanitize_address",
    "sanitize_hwaddress", "sanitize_memory", "sanitize_memtag", "sanitize_thread", "shadowcallstack",
    "skipprofile", "speculatable", "speculative_load_hardening", "ssp", "sspreq", "sspstrong", "strictfp",
    "uwtable", "willreturn",
}  # fmt: skip
"""The function attributes that LLVM defines. In quotes, they would be string attributes without effect."""


def format_calling_convention(name: str | None) -> str:
    """Return LLVM's keyword, followed by a space, for the dialect's calling convention `name`."""
    if name in (None, "ccc"):
        return ""
    if name.startswith(("ptx", "spir", "amdgpu")):
        return f"{name.removesuffix('cc')} "
    return f"{_IRREGULAR_CONVENTIONS.get(name) or name.replace('cc_', 'cc ')} "


def _format_value_attributes(attributes: Mapping[str, Attribute]) -> list[str]:
    tokens = []
    for key, value in attributes.items():
        dialect, _, name = key.partition(".")
        if dialect != "llvm":
            continue
        if name in _PARAMETER_FLAGS:
            tokens.append(name)
        elif name in _PARAMETER_TYPES and isinstance(value, Type):
            tokens.append(f"{name}({format_type(value)})")
        elif name in _PARAMETER_INTEGERS and isinstance(value, IntegerAttr):
            tokens.append(f"{name}({value.value})")
    return tokens


def format_parameter(parameter_type: Type, attributes: Mapping[str, Attribute]) -> str:
    """Return `parameter_type` followed by the `llvm.*` entries of `attributes`."""
    return " ".join([format_type(parameter_type), *_format_value_attributes(attributes)])


def format_result_attributes(attributes: Mapping[str, Attribute]) -> str:
    """Return the `llvm.*` entries of a result's `attributes`, each followed by a space."""
    return "".join([f"{token} " for token in _format_value_attributes(attributes)])


def format_function_flags(op: Op) -> str:
    """Return the flags, such as `nounwind`, of the function or call `op`, each after a space."""
    return "".join([f" {keyword}" for key, keyword in _FUNCTION_FLAGS.items() if key in op.attributes])


def _format_passthrough(attribute: Attribute) -> str:
    match attribute:
        case StringAttr(name):
            return name if name in _FUNCTION_KEYWORDS else format_string(name)
        case ArrayAttr((StringAttr("alignstack"), StringAttr(value))) if re.fullmatch("[0-9]+", value):
            return f"alignstack({value})"
        case ArrayAttr((StringAttr(key), StringAttr(value))):
            return f"{format_string(key)}={format_string(value)}"
    raise PyoptError(f"expected a string or a pair of strings in 'passthrough', but got {attribute}")


def format_function_attributes(op: Op) -> str:
    """Return the text between the parameters and the body of the function `op`."""
    attributes, tokens = op.attributes, list[str]()
    if isinstance(passthrough := attributes.get("passthrough"), ArrayAttr):
        tokens += map(_format_passthrough, passthrough.elements)
    for key in _FUNCTION_STRING_KEYS:
        if isinstance(text := attributes.get(key), StringAttr):
            tokens.append(f'"{key.replace("_", "-")}"={format_string(text.value)}')
    if features := re.findall(r'"([^"]*)"', str(attributes.get("target_features", ""))):
        tokens.append(f'"target-features"={format_string(",".join(features))}')
    if isinstance(section := attributes.get("section"), StringAttr):
        tokens.append(f"section {format_string(section.value)}")
    if isinstance(alignment := attributes.get("alignment"), IntegerAttr):
        tokens.append(f"align {alignment.value}")
    if isinstance(collector := attributes.get("garbageCollector"), StringAttr):
        tokens.append(f"gc {format_string(collector.value)}")
    if isinstance(personality := attributes.get("personality"), SymbolRefAttr):
        tokens.append(f"personality ptr {format_symbol(personality.path[0])}")
    return " ".join([format_function_flags(op), *tokens])
