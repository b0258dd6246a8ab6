"""The sequence of transforms that frees every buffer with `memref.dealloc`."""

from pyopt.dialects import func
from pyopt.ir import Op
from pyopt.ir.symbols import SymbolTableCollection
from pyopt.rewrite import Rewriter
from pyopt.transforms.bufferization.dealloc_lowering import lower_deallocations
from pyopt.transforms.bufferization.dealloc_simplification import simplify_deallocations
from pyopt.transforms.bufferization.ownership import insert_deallocations
from pyopt.transforms.canonicalize import canonicalize
from pyopt.transforms.cse import eliminate_common_subexpressions
from pyopt.transforms.memref.expand_realloc import expand_reallocs


def deallocate_buffers(root: Op, rewriter: Rewriter, *, dynamic_ownership: bool = False) -> None:
    """Free each heap buffer in `root` at the end of the last block that owns it.

        %m = memref.alloc(); use(%m); return    ->    %m = memref.alloc(); use(%m); memref.dealloc %m; return

    `dynamic_ownership` is as for `insert_deallocations`.
    """
    symbols = SymbolTableCollection()

    def returns_new_buffers(op: Op) -> bool:
        """Return whether `op` calls a function in which `insert_deallocations` cloned unowned results."""
        if dynamic_ownership or not isinstance(op, func.CallOp):
            return False
        callee = symbols.lookup(op, op.callee)
        if callee in aliasing_callees:
            return False
        return isinstance(callee, func.FuncOp) and not callee.is_declaration and root.contains(callee)

    expand_reallocs(root, rewriter, emit_deallocs=False)
    canonicalize(root, rewriter)
    aliasing_callees = insert_deallocations(root, rewriter, dynamic_ownership=dynamic_ownership)
    canonicalize(root, rewriter)
    simplify_deallocations(root, rewriter, returns_new_buffers)
    lower_deallocations(root, rewriter)
    eliminate_common_subexpressions(root, rewriter)
    canonicalize(root, rewriter)
