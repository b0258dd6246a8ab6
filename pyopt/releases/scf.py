"""Legacy ops of the scf dialect."""

from pyopt.dialects.loop_like import ParsedIterArgs, build_loop_fields, print_iter_args, print_loop_body
from pyopt.dialects.scf import ForallOp, ForOp, InParallelOp, ParallelOp, ReduceOp, YieldOp
from pyopt.ir import (
    AffineConstant,
    AffineDim,
    AffineMap,
    AffineSymbol,
    Body,
    IntegerAttr,
    IntOrValue,
    Op,
    Operand,
    Operands,
    Value,
    fold_to_int_or_value,
    index,
)
from pyopt.ir.traits import CONSTANT, ISOLATED, RECURSIVE_EFFECTS
from pyopt.releases.legacy_op import DowngradeError, LegacyOp, convert_op, register_first_release
from pyopt.rewrite import Rewriter
from pyopt.syntax import Fields, Printer, RegionText, builds, prints
lazy from pyopt.dialects.affine import AffineApplyOp

register_first_release({22: "scf.for:unsigned_cmp scf.execute_region:no_inline"})


class IndexOnlyFor(LegacyOp, ForOp, name="scf.for", until=16):
    """Rejects loops over integer types, which these releases do not support."""

    @classmethod
    def can_represent(cls, op: ForOp) -> bool:
        return op.step.type is not index

    @classmethod
    def downgrade(cls, op: ForOp, rewriter: Rewriter) -> Op:
        raise DowngradeError(op, f"expected an induction variable of type index, but got {op.step.type}")


class PerformConcurrently(LegacyOp, InParallelOp, name="scf.foreach_thread.perform_concurrently", until=16):
    @classmethod
    def can_represent(cls, op: Op) -> bool:
        """Return false for any `op`: the parent loop downgrades its own terminator."""
        return False


class ForeachThread(LegacyOp, ForallOp, name="scf.foreach_thread", until=16):
    """`scf.forall` with zero lower bounds, unit steps and SSA upper bounds."""

    lower_bounds = steps = static_lower_bound = static_upper_bound = static_step = None  # type: ignore[assignment]
    upper_bounds = Operands(index)  # type: ignore[assignment]
    region = Body(terminator=PerformConcurrently.name)
    format = "custom<scf_foreach_thread>"

    @property
    def rank(self) -> int:
        return self.segments[0]

    def upgrade(self, rewriter: Rewriter) -> Op:
        # An implicit terminator has not been upgraded yet.
        if self.region.blocks and isinstance(terminator := self.body.last, PerformConcurrently):
            rewriter.before(terminator).replace_with(terminator, convert_op(terminator, InParallelOp))
        return convert_op(self, ForallOp, lower_bounds=[0] * self.rank, steps=[1] * self.rank)

    @classmethod
    def downgrade(cls, op: ForallOp, rewriter: Rewriter) -> Op:
        trip_counts = [_normalize_dimension(op, dim, rewriter) for dim in range(op.rank)]
        terminator = op.in_parallel
        rewriter.before(terminator).replace_with(terminator, convert_op(terminator, PerformConcurrently))
        return convert_op(op, cls, upper_bounds=trip_counts, lower_bounds=None, steps=None)


def _get_or_create_constant(number: int, user: Op, rewriter: Rewriter) -> Value:
    """Return the index constant `number` from the start of the function of `user`; create it if absent."""
    top_level_op = next(
        op for op in (user, *user.iter_ancestors()) if op.parent is None or op.parent.traits & ISOLATED
    )
    assert top_level_op.block is not None
    attribute, op = IntegerAttr(number, index), top_level_op.block.first
    while op is not None and op.traits & CONSTANT:
        if op.results[0].constant is attribute:
            return op.results[0]
        op = op.next
    return rewriter.at_start(top_level_op.block).create_constant(attribute, index)


def _normalize_dimension(op: ForallOp, dim: int, rewriter: Rewriter) -> Value:
    """Normalize dimension `dim` of `op` to lower bound 0 and step 1, and return its trip count."""
    bounds = lower_bound, upper_bound, step = op.lower_bounds[dim], op.upper_bounds[dim], op.steps[dim]
    trip_count: IntOrValue = upper_bound
    if fold_to_int_or_value(lower_bound) != 0 or fold_to_int_or_value(step) != 1:
        induction_variable = op.body.arguments[dim]
        symbols = [bound for bound in bounds if isinstance(bound, Value)]
        lower_expr, upper_expr, step_expr = [
            AffineSymbol(symbols.index(bound)) if isinstance(bound, Value) else AffineConstant(bound)
            for bound in bounds
        ]
        apply_op = AffineApplyOp.build(
            AffineMap(1, len(symbols), [AffineDim(0) * step_expr + lower_expr]),
            [induction_variable, *symbols],
        )
        rewriter.replace_uses(
            induction_variable, rewriter.at_start(op.body).value(apply_op), lambda user: user is not apply_op
        )
        trip_count_expr = (upper_expr - lower_expr).ceildiv(step_expr)
        if isinstance(trip_count_expr, AffineConstant):
            trip_count = trip_count_expr.value
        else:
            trip_count = rewriter.value(
                AffineApplyOp.build(AffineMap(0, len(symbols), [trip_count_expr]), symbols)
            )
    return _get_or_create_constant(trip_count, op, rewriter) if isinstance(trip_count, int) else trip_count


@builds("scf_foreach_thread")
def _build_foreach_thread(
    induction_variables: list[str],
    trip_counts: list[str],
    shared_outs: ParsedIterArgs | None,
    region: RegionText,
    attributes: object,
) -> Fields:
    fields = build_loop_fields(induction_variables, shared_outs, "shared_outs")
    return fields | {"upper_bounds": trip_counts, "region": region, "attributes": attributes}


@prints("scf_foreach_thread")
def _print_foreach_thread(printer: Printer, op: ForeachThread) -> str:
    text = f"({printer.format_values(op.induction_variables)}) in ({printer.format_values(op.upper_bounds)})"
    body = print_loop_body(printer, op, terminator=bool(op.results))
    return f"{text}{print_iter_args(printer, op, 'shared_outs')}{body}"


class SingleReduce(LegacyOp, name="scf.reduce", until=17):
    """A single reduction, anywhere in the body of a loop that ends with `scf.yield`."""

    current = ReduceOp
    traits = RECURSIVE_EFFECTS
    value = Operand()
    reduction = Body()
    format = "`(` $value `)` ` ` attr-dict ` ` `:` type($value) $reduction"

    @classmethod
    def can_represent(cls, op: Op) -> bool:
        """Return false for any `op`: the parent loop downgrades its own reductions."""
        return False

    def upgrade(self, rewriter: Rewriter) -> Op:
        if not isinstance(loop := self.parent, ParallelOp):
            raise self.error("must be directly inside 'scf.parallel'")
        loop.source_version_class = YieldingParallel
        return _move_to_terminator(self, loop, rewriter)


def _move_to_terminator(reduce_op: Op, loop: ParallelOp, rewriter: Rewriter) -> Op:
    terminator = loop.body.terminator
    if not isinstance(terminator, ReduceOp) or terminator is reduce_op:
        raise loop.error(f"expected the body to end with 'scf.yield', but got '{terminator.name}'")
    regions = [region.take_body() for region in (*terminator.regions, *reduce_op.regions)]
    merged_op = ReduceOp(
        terminator.operands + reduce_op.operands, reductions=regions, location=reduce_op.location
    )
    return rewriter.before(terminator).replace_with(terminator, merged_op)


class YieldingParallel(LegacyOp, ParallelOp, name="scf.parallel", until=17):
    region = Body(terminator="scf.yield")
    preferred_for_generic_form = True

    def has_current_form(self) -> bool:
        return bool(self.region.blocks) and isinstance(self.region.entry.last, ReduceOp)

    def upgrade(self, rewriter: Rewriter) -> Op:
        loop = convert_op(self, ParallelOp)
        loop.finalize_parsed_op()
        for op in loop.body.ops[:-1] if loop.region.blocks else ():
            if isinstance(op, ReduceOp):
                _move_to_terminator(op, loop, rewriter)
                rewriter.erase(op)
        return loop

    @classmethod
    def downgrade(cls, op: ParallelOp, rewriter: Rewriter) -> Op:
        terminator = op.body.terminator
        body_rewriter = rewriter.before(terminator)
        for value, region in zip(terminator.operands, terminator.regions):
            body_rewriter.insert(SingleReduce(value, reduction=region.take_body()))
        body_rewriter.replace_with(terminator, YieldOp())
        return convert_op(op, cls)
