"""`scf.forall` and `scf.parallel`, with their terminators."""

from collections.abc import Sequence
from typing import Any, Self

from pyopt.dialects.loop_like import (
    CountedLoop,
    ParsedIterArgs,
    build_loop_fields,
    build_single_block_region,
    print_iter_args,
    print_loop_body,
)
from pyopt.ir import (
    ArrayAttr,
    Attribute,
    Block,
    Bodies,
    Body,
    IndexList,
    IntOrValue,
    Op,
    Operand,
    Operands,
    OptionalProperty,
    Property,
    Type,
    Value,
    fold_to_int_or_value,
    index,
)
from pyopt.ir.constraints import RANKED_TENSOR
from pyopt.ir.properties import ARRAY, STATIC_INDICES
from pyopt.ir.traits import CONCURRENT_REGIONS, NO_TERMINATOR, PURE, RECURSIVE_EFFECTS, TERMINATOR
from pyopt.syntax import Fields, Printer, RegionText, builds, prints

MAPPING = ARRAY.with_predicate(
    "an array of device mappings, such as #gpu.thread<x>",
    lambda array: all(str(element).startswith("#") for element in array.elements),
)


class InParallelOp(Op, name="scf.forall.in_parallel"):
    """Terminate `scf.forall` with the parallel inserts into its shared outputs."""

    traits = PURE | TERMINATOR | NO_TERMINATOR
    allowed_parents = ("scf.forall",)
    region = Body()
    format = "$region attr-dict"

    @property
    def body(self) -> Block:
        return self.region.entry

    def finalize_parsed_op(self) -> None:
        if not self.region.blocks:
            self.region.insert(Block())

    def verify_regions(self) -> None:
        assert self.block is not None and isinstance(self.parent, CountedLoop)
        shared_outputs = set(self.parent.iter_args)
        for op in self.body.ops:
            if not op.name.endswith(".parallel_insert_slice"):
                raise self.error(f"expected only parallel insert ops, but got '{op.name}'")
            if op.operands[1] not in shared_outputs:
                raise op.error("expected 'dest' to be a 'shared_outs' block argument of the loop")


class ForallOp(CountedLoop, name="scf.forall"):
    """A multi-dimensional parallel loop whose iterations insert slices into `shared_outs`."""

    traits = CountedLoop.traits | CONCURRENT_REGIONS
    lower_bounds = IndexList("static_lower_bound")
    upper_bounds = IndexList("static_upper_bound")
    steps = IndexList("static_step")
    shared_outs = Operands(RANKED_TENSOR)
    static_lower_bound = Property(STATIC_INDICES, key="staticLowerBound")
    static_upper_bound = Property(STATIC_INDICES, key="staticUpperBound")
    static_step = Property(STATIC_INDICES, key="staticStep")
    mapping = OptionalProperty(MAPPING)
    region = Body(terminator="scf.forall.in_parallel")
    format = "custom<scf_forall>"

    @classmethod
    def build(
        cls,
        upper_bounds: Sequence[IntOrValue],
        inits: Sequence[Value] = (),
        *,
        lower_bounds: Sequence[IntOrValue] | None = None,
        steps: Sequence[IntOrValue] | None = None,
        mapping: Sequence[Attribute] | ArrayAttr | None = None,
    ) -> Self:
        """Build an empty loop over `inits`. Insert body ops before `in_parallel`, parallel inserts in it."""
        rank, init_types = len(upper_bounds), [value.type for value in inits]
        return cls(
            lower_bounds or [0] * rank,
            upper_bounds,
            steps or [1] * rank,
            inits,
            outputs=init_types,
            mapping=mapping if mapping is None or isinstance(mapping, ArrayAttr) else ArrayAttr(mapping),
            region=build_single_block_region(
                InParallelOp(region=build_single_block_region(None)), [index] * rank + init_types
            ),
        )

    @property
    def rank(self) -> int:
        return len(self.static_step)

    @property
    def in_parallel(self) -> InParallelOp:
        terminator = self.body.terminator
        assert isinstance(terminator, InParallelOp)
        return terminator

    @property
    def is_normalized(self) -> bool:
        """Whether all lower bounds are 0 and all steps are 1."""
        return set(map(fold_to_int_or_value, self.lower_bounds)) <= {0} and set(
            map(fold_to_int_or_value, self.steps)
        ) <= {1}

    def get_parallel_inserts(self, shared: Value) -> list[Op]:
        """Return the parallel inserts whose destination is the block argument `shared`."""
        block = self.in_parallel.body
        return [user for user, operand_index in shared.uses if operand_index == 1 and user.block is block]

    def verify(self) -> None:
        self.expect_count(self.static_lower_bound, self.rank, "lower bound")
        self.expect_count(self.static_upper_bound, self.rank, "upper bound")
        self.verify_arguments(self.shared_outs)
        if self.mapping and self.mapping.elements:
            masks = [
                mapping_attr
                for mapping_attr in self.mapping.elements
                if str(mapping_attr).startswith("#gpu.mask<")
            ]
            if len(masks) > 1:
                raise self.error(f"expected at most one mask in 'mapping', but got {len(masks)}")
            dimensions = [mapping_attr for mapping_attr in self.mapping.elements if mapping_attr not in masks]
            self.expect_count(dimensions, self.rank, "mapped dimension")


@builds("scf_forall")
def build_forall_fields(
    induction_variables: list[str],
    ranges: list[Any],
    iter_args: ParsedIterArgs | None,
    region: RegionText,
    attributes: object,
) -> Fields:
    if len(ranges) == 1:
        ranges = [[0] * len(induction_variables), ranges[0], [1] * len(induction_variables)]
    fields = build_loop_fields(induction_variables, iter_args, "shared_outs")
    fields.update(zip(("lower_bounds", "upper_bounds", "steps"), ranges))
    return fields | {"region": region, "attributes": attributes}


def _print_ranges(printer: Printer, op: ForallOp | ParallelOp) -> str:
    lower, upper, steps = map(printer.format_indices, (op.lower_bounds, op.upper_bounds, op.steps))
    return f"({printer.format_values(op.induction_variables)}) = ({lower}) to ({upper}) step ({steps})"


@prints("scf_forall")
def _print_forall(printer: Printer, op: ForallOp) -> str:
    if op.is_normalized:
        upper_bounds = printer.format_indices(op.upper_bounds)
        text = f"({printer.format_values(op.induction_variables)}) in ({upper_bounds})"
    else:
        text = _print_ranges(printer, op)
    elided_attributes = ("static_lower_bound", "static_upper_bound", "static_step")
    body = print_loop_body(printer, op, *elided_attributes, terminator=bool(op.results))
    return f"{text}{print_iter_args(printer, op, 'shared_outs')}{body}"


class ReduceReturnOp(Op, name="scf.reduce.return"):
    """Yield the combined value from a region of `scf.reduce`."""

    traits = PURE | TERMINATOR
    allowed_parents = ("scf.reduce",)
    value = Operand()
    format = "$value attr-dict `:` type($value)"

    def verify(self) -> None:
        assert self.block is not None
        self.expect_types(self.operand_types, self.block.argument_types[:1], "returned value")


class ReduceOp(Op, name="scf.reduce"):
    """Terminate `scf.parallel`, combining each of `values` with its reduction region."""

    traits = TERMINATOR | RECURSIVE_EFFECTS
    allowed_parents = ("scf.parallel",)
    values = Operands()
    reductions = Bodies()
    format = "(`(` $values^ `:` type($values) `)`)? $reductions attr-dict"

    def verify(self) -> None:
        self.expect_count(self.regions, len(self.operands), "region")
        for region, operand_type in zip(self.regions, self.operand_types):
            self.expect_types(region.entry.argument_types, [operand_type, operand_type], "block argument")
            self.expect_terminator(region.entry, ReduceReturnOp, "each region")


class ParallelOp(CountedLoop, name="scf.parallel"):
    """A multi-dimensional parallel loop with optional reductions."""

    traits = CountedLoop.traits | CONCURRENT_REGIONS
    lower_bounds = Operands(index)
    upper_bounds = Operands(index)
    steps = Operands(index)
    init_vals = Operands()
    region = Body(terminator="scf.reduce")
    format = "custom<scf_parallel>"

    @classmethod
    def build(
        cls, lower_bounds: Sequence[Value], upper_bounds: Sequence[Value], steps: Sequence[Value]
    ) -> Self:
        """Build a loop to `upper_bounds` without reductions. Insert body ops before `body.terminator`."""
        region = build_single_block_region(ReduceOp(), [index] * len(steps))
        return cls(lower_bounds, upper_bounds, steps, outputs=(), region=region)

    @property
    def rank(self) -> int:
        return self.segments[2]

    def finalize_parsed_op(self) -> None:
        """Replace the empty `scf.yield` terminator of MLIR 17 and earlier with `scf.reduce`."""
        terminator = self.region.entry.last if self.region.blocks else None
        if terminator is not None and terminator.name == "scf.yield" and not terminator.operands:
            terminator.erase()
            self.body.insert(ReduceOp(location=terminator.location))
        if not self.results:
            # This syntax is valid in every release, so the other ops determine the output version.
            self.source_version_class = None

    def verify(self) -> None:
        if not self.rank:
            raise self.error("expected at least one induction variable, but got 0")
        self.expect_count(self.lower_bounds, self.rank, "lower bound")
        self.expect_count(self.upper_bounds, self.rank, "upper bound")
        for step_index, step in enumerate(map(fold_to_int_or_value, self.steps)):
            if isinstance(step, int) and step <= 0:
                raise self.error(f"expected step #{step_index} to be positive, but got {step}")
        self.expect_types(self.body.argument_types, [index] * self.rank, "block argument")
        self.expect_types([value.type for value in self.init_vals], self.result_types, "initial value")
        reduce_op = self.body.terminator
        self.expect_count(reduce_op.regions, len(self.results), "reduction")
        if len(reduce_op.operands) == len(self.results):
            reduce_op.expect_types(reduce_op.operand_types, self.result_types, "operand")


@builds("scf_parallel")
def _parse_parallel(
    induction_variables: list[str],
    lower_bounds: list[str],
    upper: list[str],
    steps: list[str],
    inits: list[str] | None,
    result_types: list[Type] | None,
    region: RegionText,
    attributes: object,
) -> Fields:
    fields = build_loop_fields(induction_variables, None, "init_vals")
    fields |= {"init_vals": inits, "type(init_vals)": result_types or (), "type(outputs)": result_types or ()}
    fields |= {"lower_bounds": lower_bounds, "upper_bounds": upper, "steps": steps}
    return fields | {"region": region, "attributes": attributes}


@prints("scf_parallel")
def _print_parallel(printer: Printer, op: ParallelOp) -> str:
    inits = f" init ({printer.format_values(op.init_vals)})" if op.results else ""
    body = print_loop_body(printer, op, terminator=True)
    return f"{_print_ranges(printer, op)}{inits}{printer.format_arrow_types(op.result_types)}{body}"
