"""The enums that LLVM's functions, globals and calls write as keywords before their symbol."""

from collections.abc import Sequence

from pyopt.ir import ParseError
from pyopt.ir.properties import make_dialect_enum_codec, make_integer_enum_codec

LINKAGE = make_dialect_enum_codec(
    "#llvm.linkage<",
    "private internal available_externally linkonce weak common appending extern_weak linkonce_odr weak_odr"
    " external",
)
CALLING_CONVENTION = make_dialect_enum_codec(
    "#llvm.cconv<",
    "ccc fastcc coldcc cc_10 cc_11 anyregcc preserve_mostcc preserve_allcc swiftcc cxx_fast_tlscc tailcc"
    " cfguard_checkcc swifttailcc x86_stdcallcc x86_fastcallcc arm_apcscc arm_aapcscc arm_aapcs_vfpcc"
    " msp430_intrcc x86_thiscallcc ptx_kernelcc ptx_devicecc spir_funccc spir_kernelcc intel_ocl_bicc"
    " x86_64_sysvcc win64cc x86_vectorcallcc hhvmcc hhvm_ccc x86_intrcc avr_intrcc avr_signalcc"
    " avr_builtincc amdgpu_vscc amdgpu_gscc amdgpu_pscc amdgpu_cscc amdgpu_kernelcc x86_regcallcc"
    " amdgpu_hscc msp430_builtincc amdgpu_lscc amdgpu_escc aarch64_vectorcallcc aarch64_sve_vectorcallcc"
    " wasm_emscripten_invokecc amdgpu_gfxcc m68k_intrcc",
)
VISIBILITY = make_integer_enum_codec("default hidden protected")
UNNAMED_ADDRESS = make_integer_enum_codec("none local_unnamed_addr unnamed_addr")
TAIL_CALL_KIND = make_dialect_enum_codec("#llvm.tailcallkind<", "none tail musttail notail")


def classify_keywords(keywords: Sequence[str], *keyword_groups: Sequence[str]) -> list[str | None]:
    """Return, for each of `keyword_groups`, the one of `keywords` that is in it, or `None`.

    Raise `ParseError` for a keyword that is in no group, or is the second of its group.
    """
    matches: list[str | None] = [None] * len(keyword_groups)
    for keyword in keywords:
        group_index = next(
            (index for index, keyword_group in enumerate(keyword_groups) if keyword in keyword_group), None
        )
        if group_index is None:
            examples = ", ".join([repr(keyword_group[-1]) for keyword_group in keyword_groups])
            raise ParseError(f"expected a symbol or a keyword such as {examples}, but got {keyword!r}")
        if matches[group_index] is not None:
            raise ParseError(f"expected only one of {matches[group_index]!r} and {keyword!r}")
        matches[group_index] = keyword
    return matches


def format_keywords(*keywords: str | None) -> str:
    """Return those of `keywords` that are not a default, each followed by a space."""
    return "".join([f"{keyword} " for keyword in keywords if keyword not in (None, "default", "none", "ccc")])
