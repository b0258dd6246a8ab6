"""The options of one-shot bufferization."""

from collections.abc import Collection
from typing import NamedTuple

from pyopt.ir import Op

INFER_LAYOUT = "infer-layout-map"
IDENTITY_LAYOUT = "identity-layout-map"
DYNAMIC_LAYOUT = "fully-dynamic-layout-map"
LAYOUT_OPTIONS = INFER_LAYOUT, IDENTITY_LAYOUT, DYNAMIC_LAYOUT


class BufferizationOptions(NamedTuple):
    """Configures the analysis and the conversion (`OneShotBufferizationOptions`)."""

    function_boundaries: bool = False
    boundary_layout: str = INFER_LAYOUT
    """The layout in function signatures. `INFER_LAYOUT` makes arguments dynamic and infers the results."""
    unknown_layout: str = DYNAMIC_LAYOUT
    """The layout of the buffer of a tensor whose defining op is not bufferized."""
    dialects: Collection[str] = ()
    """If not empty, only the ops of these dialects are bufferized."""
    allow_unknown_ops: bool = False
    allow_allocations_from_loops: bool = False
    allow_new_results: bool = True
    """Whether a function may return a buffer that it has allocated."""
    writable_attribute: str = "bufferization.writable"
    """The name of the argument attribute that says whether the argument may be overwritten."""
    layout_attribute: str = "bufferization.buffer_layout"
    """The name of the argument attribute that holds the argument's layout."""
    copy_before_write: bool = False
    unanalyzed_functions: Collection[str] = ()
    top_down: bool = False
    check_parallel_regions: bool = True
    must_infer_memory_space: bool = False
    encoding_is_memory_space: bool = False
    alignment: int = 64
    copy_op: str = "memref.copy"
    analysis_only: bool = False
    """Annotate each op with its in-place decisions instead of converting it."""

    def is_op_allowed(self, op: Op) -> bool:
        """Return whether `op` passes the `dialects` and `function_boundaries` filters."""
        if op.dialect == "func" and not self.function_boundaries:
            return False
        return not self.dialects or op.dialect in self.dialects
