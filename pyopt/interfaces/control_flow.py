"""Interfaces of loops, of ops that branch between their regions, and of calls and their callees."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from pyopt.ir import Block, Op, OpInterface, Region, SymbolRefAttr, Value
from pyopt.rewrite import Rewriter
lazy from pyopt.interfaces.value_bounds import RangeExpr

type ConstantLookup = Callable[[Value], int | None]
"""Returns an integer that is known to be constant, as in `IntegerAttr.value`, or else `None`."""


class LoopLikeOpInterface[OpT: Op = Op](OpInterface[OpT], module="control_flow"):
    """An op that may execute its regions repeatedly. Each default is the conservative result.

    Iter arg `i` is initialized by init `i`, and its final value is result `i`.
    """

    def get_ranges(self) -> Sequence[RangeExpr] | None:
        """Return the range of each `index` induction variable, or `None` if the ranges are unknown.

        The induction variables are the leading block arguments.
        """
        return None

    def get_trip_count(self) -> int | None:
        """Return the number of iterations, or `None` if it is not a known constant."""
        return None

    def get_iter_args(self) -> Sequence[Value]:
        """Return the block arguments of the loop-carried values."""
        return ()

    def get_iter_arg(self, index: int) -> Value:
        """Return the iter arg at `index`. An override can avoid building the list of all iter args."""
        return self.get_iter_args()[index]

    def get_inits(self) -> Sequence[Value]:
        """Return the initial values of the iter args, which are the trailing operands."""
        return self.op.operands[len(self.op.operands) - len(self.get_iter_args()) :]

    def get_yield_op(self) -> Op | None:
        """Return the terminator whose operands are the next iteration's iter args, if there is one."""
        return None

    def has_shared_outputs(self) -> bool:
        """Return whether the iterations only insert into the iter args, which thus keep their shapes."""
        return False

    def add_iter_args(self, inits: Sequence[Value], rewriter: Rewriter) -> Sequence[Value]:
        """Append iter args for `inits`, yielded unchanged, and return them. Required with `get_yield_op`."""
        raise NotImplementedError

    def create_zero_trip_guard(self, rewriter: Rewriter) -> bool:
        """Move the loop into a branch that is taken only if it iterates. Return whether that succeeded."""
        return False

    def get_iter_arg_index(self, value: Value) -> int | None:
        """Return the index of the iter arg that `value` is, or is the final value of; otherwise `None`."""
        iter_args = self.get_iter_args()
        if not iter_args or (value.op is not self.op and value.block is not iter_args[0].block):
            return None
        iter_arg_index = value.index - (0 if value.op else iter_args[0].index)
        return iter_arg_index if 0 <= iter_arg_index < len(iter_args) else None


class RegionEdgeGroup(NamedTuple):
    """Control-flow edges whose successor operands and successor inputs correspond by index."""

    predecessors: Sequence[tuple[Op, int]]
    """Each branching op, with the index of its first forwarded operand."""
    successors: Sequence[tuple[Op | Block, int]]
    """Each op or block, with the index of its first result or argument that is a successor input."""

    @property
    def tied_values(self) -> list[tuple[tuple[Value, ...], tuple[Value, ...]]]:
        """For each index, the successor operands and the successor inputs that they are forwarded to."""
        operand_tuples = zip(*[op.operands[start_index:] for op, start_index in self.predecessors])
        input_lists = [
            (owner.results if isinstance(owner, Op) else owner.arguments)[start_index:]
            for owner, start_index in self.successors
        ]
        return list(zip(operand_tuples, zip(*input_lists)))


class RegionBranchOpInterface[OpT: Op = Op](
    OpInterface[OpT], module="control_flow", method="get_edge_groups"
):
    """An op that forwards values between its operands, its regions and its results."""

    def get_edge_groups(self) -> Sequence[RegionEdgeGroup]:
        """Return the edges that forward values. Each successor input is in exactly one group."""
        raise NotImplementedError


class CallOpInterface[OpT: Op = Op](OpInterface[OpT], module="control_flow"):
    """An op that calls the symbol of an op that implements `CallableOpInterface`."""

    def get_callee(self) -> str | SymbolRefAttr:
        """Return the reference to the called symbol."""
        raise NotImplementedError

    def get_arguments(self) -> Sequence[Value]:
        """Return the operands that are passed to the callee."""
        return self.op.operands

    def is_inlinable(self) -> bool:
        """Return whether the call may be replaced by the body of its callee."""
        return False


class CallableOpInterface[OpT: Op = Op](OpInterface[OpT], module="control_flow"):
    """A symbol whose only region is a function body, which is empty in a declaration."""

    def get_body(self) -> Region:
        """Return the function body."""
        return self.op.regions[0]

    def is_inlinable(self) -> bool:
        """Return whether the body may replace a call. If so, the two methods below are required."""
        return False

    def is_return(self, terminator: Op | None) -> bool:
        """Return whether `terminator` returns its operands to the caller."""
        return False

    def build_branch(self, operands: Sequence[Value], successor: Block) -> Op:
        """Return a detached branch that passes `operands` to `successor`, to replace an inlined return."""
        raise NotImplementedError


class RegionSuccessorInterface[OpT: Op = Op](
    OpInterface[OpT], module="control_flow", method="get_successors"
):
    """An op with `RegionBranchOpInterface` that states which of its edges can be taken."""

    def get_successors(self, predecessor: Op, get_constant: ConstantLookup) -> Sequence[Op | Block]:
        """Return the entry blocks that can run after `predecessor`, and the op itself if it can exit.

        `predecessor` is the op, on entry, or a terminator that leaves one of its regions.
        """
        raise NotImplementedError


def is_conditional(op: Op) -> bool:
    """Return whether `op` has known control flow and runs each of its regions at most once."""
    return RegionBranchOpInterface.is_implemented_by(op) and not LoopLikeOpInterface.is_implemented_by(op)
