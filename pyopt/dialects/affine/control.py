"""Affine loops and conditionals."""

from collections.abc import Sequence
from itertools import accumulate, pairwise
from typing import Any, Self

from pyopt.dialects.affine.applied_maps import (
    MapApplication,
    build_map_of_ssa_ids,
    print_map_application,
    print_map_of_ssa_ids,
)
from pyopt.dialects.atomic_kinds import LEGACY_KIND_NAMES, REDUCTION_KIND, can_reduce
from pyopt.dialects.loop_like import (
    Conditional,
    CountedLoop,
    ParsedIterArgs,
    SequentialLoop,
    build_loop_fields,
    build_single_block_region,
    print_iter_args,
    print_loop_body,
)
from pyopt.dialects.scf import branches  # noqa: F401 (prints the result types of a conditional)
from pyopt.ir import (
    AffineConstant,
    AffineMap,
    AffineSymbol,
    Attribute,
    Body,
    DenseElementsAttr,
    IntegerAttr,
    IntegerSet,
    Op,
    Operands,
    ParseError,
    Property,
    TensorType,
    Type,
    Value,
    i32,
    index,
)
from pyopt.ir.properties import (
    AFFINE_MAP,
    I64_ARRAY,
    INDEX,
    PropertyCodec,
    make_array_codec,
    make_attribute_codec,
)
from pyopt.ir.traits import CONCURRENT_REGIONS, PURE, TERMINATOR
from pyopt.syntax import Argument, Fields, Printer, RegionText, builds, prints
lazy from pyopt.dialects.affine.scopes import check_dims_and_symbols

_ONE_SYMBOL = AffineMap(0, 1, [AffineSymbol(0)])


class AffineYieldOp(Op, name="affine.yield"):
    """Yield `values` from the region of an affine loop or conditional."""

    traits = PURE | TERMINATOR
    allowed_parents = ("affine.for", "affine.if", "affine.parallel")
    values = Operands()
    format = "attr-dict ($values^ `:` type($values))?"

    def verify(self) -> None:
        assert self.parent is not None
        self.expect_types(self.operand_types, self.parent.result_types, "operand")


class AffineForOp(SequentialLoop, name="affine.for"):
    """A loop from the maximum result of `lower_bound_map` to the minimum result of `upper_bound_map`."""

    lower_bound_operands = Operands(index)
    upper_bound_operands = Operands(index)
    init_args = Operands()
    lower_bound_map = Property(AFFINE_MAP, key="lowerBoundMap")
    upper_bound_map = Property(AFFINE_MAP, key="upperBoundMap")
    step = Property(INDEX)
    region = Body(terminator="affine.yield")
    format = "custom<affine_for>"

    @classmethod
    def build(
        cls,
        lower: tuple[AffineMap, Sequence[Value]],
        upper: tuple[AffineMap, Sequence[Value]],
        step: int = 1,
    ) -> Self:
        """Build a loop from `lower` to `upper`, no iter args. Insert body ops before `body.terminator`."""
        region = build_single_block_region(AffineYieldOp(), [index])
        bound_maps: dict[str, Any] = {"lower_bound_map": lower[0], "upper_bound_map": upper[0]}
        return cls(lower[1], upper[1], step=step, outputs=(), region=region, **bound_maps)

    @property
    def lower(self) -> tuple[AffineMap, list[Value]]:
        return self.lower_bound_map, self.lower_bound_operands

    @property
    def upper(self) -> tuple[AffineMap, list[Value]]:
        return self.upper_bound_map, self.upper_bound_operands

    def is_speculatable(self) -> bool:
        bounds = [*self.lower[0].results, *self.upper[0].results]
        return self.step == 1 and not any(expr.may_trap for expr in bounds)

    def verify(self) -> None:
        if self.step <= 0:
            raise self.error(f"expected a positive 'step', but got {self.step}")
        self.verify_arguments(self.init_args)

    def verify_regions(self) -> None:
        for bound_map, operands in (self.lower, self.upper):
            if not bound_map.results:
                raise self.error(f"expected each bound map to have at least one result, but got {bound_map}")
            check_dims_and_symbols(self, bound_map, operands)


@builds("affine_value_bound")
def _parse_value_bound(name: str) -> MapApplication:
    return _ONE_SYMBOL, [name]


@builds("affine_constant_bound")
def _parse_constant_bound(number: int) -> MapApplication:
    if not -(2**63) <= number < 2**63:
        raise ParseError(f"expected a bound that fits in 64 bits, but got {number}")
    return AffineMap(0, 0, [number]), []


@builds("affine_single_bound")
def _parse_single_bound(bound: MapApplication) -> MapApplication:
    if isinstance(bound[0], AffineMap) and len(bound[0].results) > 1:
        raise ParseError(
            "expected 'max' (lower bound) or 'min' (upper bound) before a map with multiple results,"
            f" but got only the map {bound[0]}"
        )
    return bound


@builds("affine_for")
def _parse_for(
    induction_variable: str,
    location: Attribute | None,
    lower_bound: MapApplication,
    upper: MapApplication,
    step: int | None,
    iter_args: ParsedIterArgs | None,
    region: RegionText,
    attributes: object,
) -> Fields:
    if isinstance(lower_bound[0], IntegerSet) or isinstance(upper[0], IntegerSet):
        raise ParseError("expected an affine map as the loop bound, but got an integer set")
    if step is not None and step >= 2**63:
        raise ParseError(f"expected a step that fits in 64 bits, but got {step}")
    fields = build_loop_fields([induction_variable], iter_args, "init_args")
    fields["arguments(region)"][0].location = location
    fields["lower_bound_map"], fields["lower_bound_operands"] = lower_bound
    fields["upper_bound_map"], fields["upper_bound_operands"] = upper
    return fields | {"step": 1 if step is None else step, "region": region, "attributes": attributes}


def _print_bound(printer: Printer, keyword: str, bound_map: AffineMap, operands: Sequence[Value]) -> str:
    if len(bound_map.results) != 1:
        return f"{keyword} {print_map_application(printer, bound_map, operands)}"
    if bound_map is _ONE_SYMBOL:
        return printer.format_value(operands[0])
    if not operands and isinstance(bound_map.results[0], AffineConstant):
        return str(bound_map.results[0].value)
    return print_map_application(printer, bound_map, operands)


@prints("affine_for")
def _print_for(printer: Printer, op: AffineForOp) -> str:
    bounds = f"{_print_bound(printer, 'max', *op.lower)} to {_print_bound(printer, 'min', *op.upper)}"
    step = f" step {op.step}" if op.step != 1 else ""
    body = print_loop_body(printer, op, "lower_bound_map", "upper_bound_map", "step")
    induction_variable = printer.format_value(op.induction_variable) + printer.format_argument_location(
        op.induction_variable
    )
    return f"{induction_variable} = {bounds}{step}{print_iter_args(printer, op)}{body}"


class AffineIfOp(Conditional, name="affine.if"):
    """Run `then_region` if the operands are in the integer set `condition`, else `else_region`."""

    values = Operands(index)
    condition = Property(make_attribute_codec("an integer set", IntegerSet))
    then_region = Body(terminator="affine.yield")
    else_region = Body("optional", terminator="affine.yield")
    format = """custom<affine_applied>($condition, $values) (custom<scf_results>(type($outputs))^)?
        $then_region (`else` $else_region^)? attr-dict"""

    def is_speculatable(self) -> bool:
        return not any(expr.may_trap for expr, _ in self.condition.constraints)

    def verify(self) -> None:
        super().verify()
        if not isinstance(self.condition, IntegerSet):
            raise self.error(f"expected 'condition' to be an integer set, but got {self.condition}")
        check_dims_and_symbols(self, self.condition, self.operands)

    def verify_regions(self) -> None:
        """Do nothing: `affine.yield` verifies its own operand types."""


def _decode_groups(attribute: Attribute) -> tuple[int, ...] | None:
    if not isinstance(attribute, DenseElementsAttr) or attribute.type.element_type is not i32:
        return None
    if len(shape := attribute.type.shape) != 1 or shape[0] is None or shape[0] > 1 << 16:
        return None
    return tuple([int(attribute.get_scalar(group_index).value) for group_index in range(shape[0])])


def _encode_groups(sizes: Sequence[int]) -> Attribute:
    return DenseElementsAttr.from_scalars(
        TensorType((len(sizes),), i32), [IntegerAttr(size, i32) for size in sizes]
    )


_GROUPS: PropertyCodec[tuple[int, ...]] = PropertyCodec(
    "a list of group sizes, as dense i32", _decode_groups, _encode_groups
)


class AffineParallelOp(CountedLoop, name="affine.parallel"):
    """A parallel loop. Each bound is the maximum (lower) or minimum (upper) of a group of map results."""

    traits = CountedLoop.traits | CONCURRENT_REGIONS
    reductions = Property(make_array_codec(REDUCTION_KIND))
    lower_bounds_map = Property(AFFINE_MAP, key="lowerBoundsMap")
    lower_bounds_groups = Property(_GROUPS, key="lowerBoundsGroups")
    upper_bounds_map = Property(AFFINE_MAP, key="upperBoundsMap")
    upper_bounds_groups = Property(_GROUPS, key="upperBoundsGroups")
    steps = Property(I64_ARRAY)
    map_operands = Operands(index)
    region = Body(terminator="affine.yield")
    format = "custom<affine_parallel>"

    @property
    def rank(self) -> int:
        return len(self.steps)

    @property
    def lower(self) -> tuple[AffineMap, list[Value]]:
        bound_map = self.lower_bounds_map
        return bound_map, self.operands[: bound_map.dim_count + bound_map.symbol_count]

    @property
    def upper(self) -> tuple[AffineMap, list[Value]]:
        return self.upper_bounds_map, self.operands[len(self.lower[1]) :]

    def finalize_parsed_op(self) -> None:
        # The other ops determine which release's reduction names are printed.
        self.source_version_class = None

    def verify(self) -> None:
        self.expect_types(self.body.argument_types, [index] * self.rank, "induction variable")
        if min(self.steps, default=1) < 1:
            raise self.error(f"expected positive 'steps', but got {list(self.steps)}")
        for (bound_map, operands), groups in (
            (self.lower, self.lower_bounds_groups),
            (self.upper, self.upper_bounds_groups),
        ):
            self.expect_count(groups, self.rank, "bound")
            if min(groups, default=1) < 1:
                raise self.error(
                    f"expected at least one expression in each bound, but got the group sizes {list(groups)}"
                )
            self.expect_count(bound_map.results, sum(groups), "bound expression")
            check_dims_and_symbols(self, bound_map, operands)
        self.expect_count(self.reductions, len(self.results), "reduction")
        for kind, result_type in zip(self.reductions, self.result_types):
            if not can_reduce(kind, result_type):
                raise self.error(
                    f"expected a result type that the reduction '{kind}' supports, but got {result_type}"
                )


def split_into_groups(elements: Sequence[Any], sizes: Sequence[int]) -> list[Sequence[Any]]:
    return [
        elements[start_index:end_index] for start_index, end_index in pairwise(accumulate(sizes, initial=0))
    ]


@builds("affine_parallel")
def _parse_parallel(
    induction_variables: list[str],
    lower_bounds: list[list[Any]],
    upper: list[list[Any]],
    steps: list[int] | None,
    reductions: list[str] | None,
    result_types: list[Type] | None,
    region: RegionText,
    attributes: object,
) -> Fields:
    reduction_kinds = [
        LEGACY_KIND_NAMES.get(reduction_kind, reduction_kind) for reduction_kind in reductions or ()
    ]
    if unknown_kinds := [
        reduction_kind for reduction_kind in reduction_kinds if reduction_kind not in REDUCTION_KIND.keywords
    ]:
        raise ParseError(
            f"expected the reduction to be {REDUCTION_KIND.description}, but got {unknown_kinds[0]!r}"
        )
    fields: Fields = {"map_operands": [], "steps": [1] * len(induction_variables) if steps is None else steps}
    for bound_name, bound_groups in (("lower", lower_bounds), ("upper", upper)):
        fields[f"{bound_name}_bounds_map"], names = build_map_of_ssa_ids(bound_groups)
        fields[f"{bound_name}_bounds_groups"] = list(map(len, bound_groups))
        fields["map_operands"] += names
    fields["arguments(region)"] = [Argument(name, index) for name in induction_variables]
    return fields | {
        "reductions": reduction_kinds,
        "type(outputs)": result_types,
        "region": region,
        "attributes": attributes,
    }


def _print_groups(keyword: str, results: list[str], sizes: Sequence[int]) -> str:
    bound_groups = split_into_groups(results, sizes)
    return ", ".join(
        [
            bound_group[0] if len(bound_group) == 1 else f"{keyword}({', '.join(bound_group)})"
            for bound_group in bound_groups
        ]
    )


@prints("affine_parallel")
def _print_parallel(printer: Printer, op: AffineParallelOp) -> str:
    lower_text = _print_groups("max", print_map_of_ssa_ids(printer, *op.lower), op.lower_bounds_groups)
    upper_text = _print_groups("min", print_map_of_ssa_ids(printer, *op.upper), op.upper_bounds_groups)
    text = f"({printer.format_values(op.induction_variables)}) = ({lower_text}) to ({upper_text})"
    if any(step != 1 for step in op.steps):
        text += f" step ({printer.format_indices(op.steps)})"
    if op.results:
        kinds_text = ", ".join([f'"{reduction_kind}"' for reduction_kind in op.reductions])
        text += f" reduce ({kinds_text}) -> ({printer.format_value_types(op.results)})"
    return text + print_loop_body(printer, op, *op.properties)
