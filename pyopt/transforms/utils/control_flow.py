"""Builders of `scf.for` and `scf.if` whose bodies are created by callbacks."""

from collections.abc import Callable, Sequence

from pyopt.dialects import scf
from pyopt.ir import Type, Value
from pyopt.rewrite import Rewriter


def create_for[BuilderT](
    rewriter: Rewriter,
    bounds: Sequence[Value],
    inits: Sequence[Value],
    build_body: Callable[[BuilderT, Value, list[Value]], Sequence[Value]],
    create_builder: Callable[[Rewriter], BuilderT],
) -> list[Value]:
    """Create an `scf.for` whose `bounds` are its lower bound, upper bound and step; return its results.

    `build_body` gets a builder from `create_builder`, the induction variable and the iter args. It returns
    the values to yield.
    """
    lower_bound, upper_bound, step = bounds
    loop = rewriter.insert(scf.ForOp.build(lower_bound, upper_bound, step, inits))
    terminator = loop.body.terminator
    builder = create_builder(rewriter.before(terminator))
    rewriter.set_operands(terminator, build_body(builder, loop.induction_variable, loop.iter_args))
    return loop.results


def create_if[BuilderT](
    rewriter: Rewriter,
    condition: Value,
    result_types: Sequence[Type],
    branches: Sequence[Callable[[BuilderT], Sequence[Value] | None]],
    create_builder: Callable[[Rewriter], BuilderT],
) -> list[Value]:
    """Create an `scf.if` and return its results.

    Each of the one or two `branches` gets a builder from `create_builder`, and returns the values to yield.
    """
    op = rewriter.insert(scf.IfOp.build(condition, result_types, with_else=len(branches) > 1))
    for region, build_branch in zip(op.regions, branches):
        branch_rewriter = rewriter.at_start(region.entry)
        yielded_values = build_branch(create_builder(branch_rewriter))
        if result_types:
            branch_rewriter.insert(scf.YieldOp(yielded_values))
    return op.results
