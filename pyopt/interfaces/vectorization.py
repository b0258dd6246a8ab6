"""The interface of ops that `transform.structured.vectorize` can replace with vector code."""

from collections.abc import Sequence
from typing import ClassVar, NamedTuple

from pyopt.interfaces.shapes import ValueDim
from pyopt.ir import Op, OpInterface, Value
from pyopt.rewrite import Rewriter


class VectorizeOptions(NamedTuple):
    """The options of `transform.structured.vectorize`."""

    dims: Sequence[tuple[int, bool]] = ()
    """The vector size of each loop, and whether it is scalable. Defaults to the op's static sizes.

    Lanes past a size are masked. If a dynamic size exceeds its vector size at run time, the original op runs.
    """
    nd_extract: bool = False
    """Allow `tensor.extract` from tensors of any rank in the body."""
    flatten_depthwise: bool = False
    """Collapse the width and the channels of a depthwise convolution into one dimension."""
    assume_full_vectors: bool = False
    """Assume that each dynamic size equals its vector size, so that it needs no mask."""
    named_contraction: bool = False
    """Convert a named contraction directly to `vector.contract`."""


class VectorizationInterface[OpT: Op = Op](OpInterface[OpT], module="vectorize"):
    """Creates the vector code for an op. The caller replaces the op."""

    is_tensor_copy: ClassVar[bool] = False
    """Whether the op only copies tensor elements. `vectorize_children` can be told to skip such ops."""

    def vectorize(self, rewriter: Rewriter, options: VectorizeOptions) -> list[Value]:
        """Insert the vector code with `rewriter`, before the op, and return the replacements of its results.

        Raise `TransformError`, before creating any op, if the op cannot be vectorized with `options`.
        """
        raise NotImplementedError

    def get_bounded_sizes(self, options: VectorizeOptions) -> Sequence[Sequence[ValueDim]]:
        """Return, for each of `options.dims`, the equal operand or result sizes that must not exceed it.

        Unless that bound is provable, the caller checks it at run time and keeps the op as a fallback.
        Return an empty list if the vector code is correct for all sizes.
        """
        raise NotImplementedError

    def get_nonempty_dims(self) -> Sequence[ValueDim]:
        """Return the operand dimensions that the vector code accesses even if the op accesses no element.

        Unless they are provably not empty, the caller checks that at run time too.
        """
        return ()
