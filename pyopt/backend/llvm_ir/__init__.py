"""Writes the LLVM dialect as textual LLVM IR. It needs no LLVM library."""

from pyopt.backend.llvm_ir.instructions import FunctionWriter, register_translation
from pyopt.backend.llvm_ir.literals import format_symbol, format_type
from pyopt.backend.llvm_ir.module import translate_to_llvm_ir

__all__ = ["FunctionWriter", "format_symbol", "format_type", "register_translation", "translate_to_llvm_ir"]
