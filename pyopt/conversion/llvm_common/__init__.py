"""What the conversions to the LLVM dialect share: release 22's data layout and calling convention.

An `unrealized_conversion_cast` connects a converted op to one that is not converted yet, until
`reconcile-unrealized-casts` removes it.
"""

from pyopt.conversion.llvm_common.builder import LLVMBuilder

__all__ = ["LLVMBuilder"]
