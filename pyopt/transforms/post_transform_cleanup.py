"""The cleanup that runs after each transform op of an `iree_linalg_transform` sequence."""

from pyopt.ir import Op
from pyopt.rewrite import Rewriter
from pyopt.transforms.canonicalize import CANONICAL, canonicalize
from pyopt.transforms.cse import eliminate_common_subexpressions
from pyopt.transforms.licm import hoist_all_invariants
from pyopt.transforms.scf.simplification import LOOP_CANONICALIZATION
from pyopt.transforms.subset_hoisting import hoist_subsets

_PATTERNS = CANONICAL + LOOP_CANONICALIZATION


def run_post_transform_cleanup(function: Op, rewriter: Rewriter) -> None:
    """Canonicalize `function`, promote its single-iteration loops, and hoist loop-invariant ops.

    scf.for %i = 0 to 16 step 32 { f(min(32, 16 - %i)) }    ->    f(16)
    """
    canonicalize(function, rewriter, _PATTERNS)
    eliminate_common_subexpressions(function, rewriter)
    hoist_all_invariants(function, rewriter)
    # Hoist only around vector accumulators: later transform ops expect other slices next to their users.
    ops = function.walk_post_order()
    write_ancestors = {
        loop for op in ops if op.name == "vector.transfer_write" for loop in op.iter_ancestors()
    }
    for loop in filter(write_ancestors.__contains__, ops):
        hoist_subsets(loop, rewriter)
    eliminate_common_subexpressions(function, rewriter)
    canonicalize(function, rewriter, _PATTERNS)
