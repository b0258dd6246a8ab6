"""IREE's flow dialect: dispatches, each of which runs as one kernel on a grid of workgroups."""

from collections.abc import Sequence
from itertools import islice
from typing import Any

from pyopt.dialects.iree_tensor_ext import (
    DISPATCH_TENSOR,
    READ_ONLY,
    DispatchTensorType,
    TensorAccess,
    check_dims,
    get_dynamic_dim_count,
    print_dims,
)
from pyopt.dialects.shaped import check_same_element_type, get_mixed_values
from pyopt.ir import (
    Body,
    IntOrValue,
    Op,
    Operand,
    Operands,
    ParseError,
    Property,
    Region,
    Result,
    Results,
    TensorType,
    Type,
    Value,
    get_shape,
    index,
)
from pyopt.ir.constraints import RANKED_TENSOR
from pyopt.ir.core import Effect
from pyopt.ir.effects import is_memory_effect_free
from pyopt.ir.properties import INDEX, make_array_codec
from pyopt.ir.traits import AFFINE_SCOPE, CONCURRENT_REGIONS, ISOLATED, PURE, RECURSIVE_EFFECTS, TERMINATOR
from pyopt.syntax import Argument, Fields, Printer, builds, prints

AXES = "xyz"
UNTIED = -1
SizedType = tuple[Type, list[str]]
_ResultText = tuple[str | None, Type | None, list[str]]
"""The name of the tied operand, the type, and the names of the dynamic sizes."""


def split_dims(values: Sequence[Value], dims: Sequence[Value]) -> list[list[Value]]:
    """Split the flat list `dims` and return the dynamic sizes of each of `values`."""
    remaining_dims = iter(dims)
    return [list(islice(remaining_dims, get_dynamic_dim_count(value.type))) for value in values]


def check_count_region(op: Op, region: Region, workload: Sequence[Type]) -> None:
    """Verify that `region`, if not empty, maps the `workload` types to three workgroup counts."""
    if region.blocks:
        op.expect_types(region.entry.argument_types, workload, "workload argument")
        op.expect_types(region.entry.terminator.operand_types, [index] * len(AXES), "workgroup count")


class ReturnOp(Op, name="flow.return"):
    """Terminate a dispatch region or a workgroup count region."""

    traits = PURE | TERMINATOR
    allowed_parents = ("flow.dispatch.workgroups", "flow.dispatch.region")
    values = Operands()
    format = "attr-dict ($values^ `:` type($values))?"


class WorkgroupsOp(Op, name="flow.dispatch.workgroups"):
    """Run `body` on a grid of workgroups.

    The body has one argument per operand, followed by one per untied result. A tied result is initialized
    from its operand and is written through that operand's block argument.
    """

    traits = ISOLATED | AFFINE_SCOPE | CONCURRENT_REGIONS
    workload = Operands(index)
    arguments = Operands()
    argument_dims = Operands(index)
    result_dims = Operands(index)
    outputs = Results(RANKED_TENSOR)
    tied_operands = Property(make_array_codec(INDEX), default=())
    body = Body()
    count = Body("optional")
    format = (
        "`` custom<flow_workload>($workload) `` custom<flow_signature> `=` `\\n` ` `"
        " ` ` ` ` custom<flow_arguments>(arguments($body)) $body `` custom<flow_count>"
    )

    @property
    def tied_operand_indices(self) -> list[int | None]:
        """For each result, the index in `arguments` of its tied operand, or `None`."""
        return [
            None if operand_index == UNTIED else operand_index
            for operand_index in self.tied_operands or [UNTIED] * len(self.results)
        ]

    @property
    def result_arguments(self) -> list[Value]:
        """For each result, the body's argument through which it is written."""
        block_arguments = self.body.entry.arguments
        untied_arguments = iter(block_arguments[len(self.arguments) :])
        return [
            next(untied_arguments) if tied_index is None else block_arguments[tied_index]
            for tied_index in self.tied_operand_indices
        ]

    def finalize_parsed_op(self) -> None:
        """Resolve each tie to a value that is passed more than once to its writable operand."""
        argument_types = self.body.entry.argument_types if self.body.blocks else []
        written: dict[Value, list[int]] = {}
        for operand_index, (operand, value_type) in enumerate(zip(self.arguments, argument_types)):
            if isinstance(value_type, DispatchTensorType) and value_type.access != READ_ONLY:
                written.setdefault(operand, []).append(operand_index)
        tied_indices = [
            operand_index
            if operand_index == UNTIED
            else (written.get(self.arguments[operand_index]) or [operand_index]).pop(0)
            for operand_index in self.tied_operands
        ]
        self.set_fields(tied_operands=tied_indices)

    def get_effects(self) -> Sequence[Effect] | None:
        def has_only_local_effects(op: Op) -> bool:
            if op.traits & RECURSIVE_EFFECTS and op.get_effects() == ():
                return True
            return isinstance(op, TensorAccess) or is_memory_effect_free(op)

        return () if all(map(has_only_local_effects, self.body.walk_materialized())) else None

    def verify(self) -> None:
        check_dims(self, self.argument_dims, [value.type for value in self.arguments])
        check_dims(self, self.result_dims, self.result_types)
        self.expect_count(self.tied_operand_indices, len(self.results), "tied operand")
        tied_indices = [tied_index for tied_index in self.tied_operand_indices if tied_index is not None]
        for result, tied_index in zip(self.results, self.tied_operand_indices):
            if tied_index is not None and (
                not 0 <= tied_index < len(self.arguments)
                or self.arguments[tied_index].type is not result.type
                or tied_indices.count(tied_index) > 1
            ):
                raise self.error(
                    f"expected result #{result.index} to be tied to a distinct operand of type "
                    f"{result.type}, but got operand index {tied_index}"
                )
        bound_values = self.arguments + [
            result
            for result, tied_index in zip(self.results, self.tied_operand_indices)
            if tied_index is None
        ]
        self.expect_count(self.body.entry.arguments, len(bound_values), "body argument")
        for operand_index, (value, argument_type) in enumerate(
            zip(bound_values, self.body.entry.argument_types)
        ):
            self._check_argument(
                operand_index,
                value.type,
                argument_type,
                is_written=operand_index in tied_indices or value.op is self,
            )

    def _check_argument(
        self, argument_index: int, value_type: Type, argument_type: Type, is_written: bool
    ) -> None:
        if not isinstance(value_type, TensorType):
            if argument_type is not value_type:
                raise self.error(
                    f"expected body argument #{argument_index} to have type {value_type}, "
                    f"but got {argument_type}"
                )
        elif not isinstance(argument_type, DispatchTensorType) or argument_type.tensor is not value_type:
            raise self.error(
                f"expected body argument #{argument_index} to be a dispatch tensor of {value_type}, "
                f"but got {argument_type}"
            )
        elif (argument_type.access != READ_ONLY) != is_written:
            expected = (
                "writable, as it stores a result" if is_written else "'readonly', as it stores no result"
            )
            raise self.error(
                f"expected body argument #{argument_index} to be {expected}, but got '{argument_type.access}'"
            )

    def verify_regions(self) -> None:
        for block in self.body.blocks + self.count.blocks:
            self.expect_terminator(block, ReturnOp, "each region")
        self.expect_count(self.body.entry.terminator.operands, 0, "returned value")
        check_count_region(self, self.count, [index] * len(self.workload))


class RegionOp(Op, name="flow.dispatch.region"):
    """A dispatch that captures values from above implicitly and returns its results."""

    traits = RECURSIVE_EFFECTS
    result_dims = Operands(index)
    outputs = Results(RANKED_TENSOR)
    body = Body(terminator="flow.return")
    format = "`` custom<flow_region_results> attr-dict-with-keyword $body"

    def verify_regions(self) -> None:
        check_dims(self, self.result_dims, self.result_types)
        self.expect_count(self.body.entry.arguments, 0, "body argument")
        self.expect_types(self.body.entry.terminator.operand_types, self.result_types, "returned value")


class GridQueryOp(Op):
    """Base class of ops that query one axis of the workgroup grid; axis 0 is x."""

    traits = PURE
    axis = Property(INDEX.with_predicate("0, 1 or 2", lambda axis: 0 <= axis < len(AXES)), key="dimension")
    result = Result(index)
    format = "`[` $axis `]` attr-dict `:` type($result)"

    def get_asm_result_names(self) -> Sequence[str]:
        return [f"workgroup_{self.name.rpartition('.')[2]}_{AXES[self.axis]}"]


class WorkgroupIdOp(GridQueryOp, name="flow.dispatch.workgroup.id"):
    """Return the index of the current workgroup along one axis."""


class WorkgroupCountOp(GridQueryOp, name="flow.dispatch.workgroup.count"):
    """Return the number of workgroups along one axis."""


class WorkgroupSizeOp(GridQueryOp, name="flow.dispatch.workgroup.size"):
    """Return the workgroup size along one axis."""


class WorkgroupRankOp(Op, name="flow.dispatch.workgroup.rank"):
    """Return the rank of the workgroup grid."""

    traits = PURE
    result_name = "workgroup_rank"
    result = Result(index)
    format = "attr-dict `:` type($result)"


class TieShapeOp(Op, name="flow.dispatch.tie_shape"):
    """Associate the dynamic sizes `dims` with a dispatch tensor."""

    traits = PURE
    source = Operand(DISPATCH_TENSOR)
    dims = Operands(index)
    result = Result(like="source")
    format = "$source attr-dict `:` type($source) `` custom<iree_dims>($dims)"

    def verify(self) -> None:
        check_dims(self, self.dims, self.result_types)


class TensorUpdateOp(Op, name="flow.tensor.update"):
    """Insert `update` into `target` at `start_indices`."""

    traits = PURE
    target = Operand(RANKED_TENSOR)
    target_dims = Operands(index)
    start_indices = Operands(index)
    update = Operand(RANKED_TENSOR)
    update_dims = Operands(index)
    result = Result(like="target")
    format = (
        "$update `,` $target `[` $start_indices `]` `:` type($update) `` custom<iree_dims>($update_dims) `->`"
        " custom<flow_update_result> attr-dict-with-keyword"
    )

    @classmethod
    def normalize_parsed_fields(cls, fields: Fields) -> None:
        if fields["tied"] not in (None, fields["target"]):
            raise ParseError(
                f"expected the result of 'flow.tensor.update' to be tied to {fields['target']}, "
                f"but got {fields['tied']}"
            )

    def verify(self) -> None:
        check_dims(self, self.target_dims, [self.target.type])
        check_dims(self, self.update_dims, [self.update.type])
        check_same_element_type(self, self.update.type, self.target.type)
        rank = len(get_shape(self.target.type))
        self.expect_count(self.start_indices, rank, "start position")
        if len(get_shape(self.update.type)) != rank:
            raise self.error(
                f"expected 'update' to have the target's rank {rank}, but got {self.update.type}"
            )


def get_result_sizes(op: WorkgroupsOp | RegionOp | TensorUpdateOp, result_index: int) -> list[IntOrValue]:
    """Return the static and dynamic sizes of result `result_index` of `op`."""
    dims = op.target_dims if isinstance(op, TensorUpdateOp) else op.result_dims
    return get_mixed_values(
        get_shape(op.results[result_index].type), split_dims(op.results, dims)[result_index]
    )


@builds("flow_workload")
def _parse_workload(names: list[str] | None) -> list[str]:
    return names or []


@prints("flow_workload")
def _print_workload(printer: Printer, workload: Sequence[Value]) -> str:
    return f"[{printer.format_values(workload)}]" if workload else ""


@builds("flow_sized_type")
def _parse_sized_type(value_type: Type, dims: list[str]) -> SizedType:
    if len(dims) != get_dynamic_dim_count(value_type):
        raise ParseError(f"expected one value per dynamic size of {value_type}, but got {len(dims)}")
    return value_type, dims


@builds("flow_own_result")
def _parse_untied_result(value_type: Type, dims: list[str]) -> _ResultText:
    return None, *_parse_sized_type(value_type, dims)


def _concatenate_dims(entries: Sequence[Sequence[Any]]) -> list[str]:
    return [name for entry in entries for name in entry[-1]]


@builds("flow_signature")
def _parse_signature(
    names: list[str] | None,
    sized_types: list[SizedType] | None,
    results: list[_ResultText],
    attributes: object,
) -> Fields:
    names, sized_types = names or [], sized_types or []
    types = dict(zip(names, [value_type for value_type, _ in sized_types]))
    tied_indices: list[int] = []
    for tied, _, _ in results:
        # An operand that is passed twice can hold two results.
        untied_indices = [
            operand_index
            for operand_index, name in enumerate(names[: len(sized_types)])
            if name == tied and operand_index not in tied_indices
        ]
        if tied and not untied_indices:
            raise ParseError(f"expected each tied result to name a distinct operand, but got {tied}")
        tied_indices.append(untied_indices[0] if tied else UNTIED)
    return {
        "attributes": attributes,
        "arguments": names,
        "type(arguments)": [value_type for value_type, _ in sized_types],
        "argument_dims": _concatenate_dims(sized_types),
        "result_dims": _concatenate_dims(results),
        "type(outputs)": [value_type or types[tied or ""] for tied, value_type, _ in results],
        "tied_operands": tied_indices if set(tied_indices) - {UNTIED} else (),
    }


def _print_sized_types(printer: Printer, values: Sequence[Value], dims: Sequence[Value]) -> list[str]:
    values_with_dims = zip(values, split_dims(values, dims))
    return [
        printer.format_attribute(value.type) + print_dims(printer, sizes) for value, sizes in values_with_dims
    ]


@prints("flow_signature")
def _print_signature(printer: Printer, op: WorkgroupsOp) -> str:
    results = _print_sized_types(printer, op.results, op.result_dims)
    for result_index, (tied_index, dims) in enumerate(
        zip(op.tied_operand_indices, split_dims(op.results, op.result_dims))
    ):
        if tied_index is not None:
            results[result_index] = printer.format_value(op.arguments[tied_index]) + print_dims(printer, dims)
    types_text = ", ".join(_print_sized_types(printer, op.arguments, op.argument_dims))
    results_text = results[0] if len(results) == 1 else f"({', '.join(results)})"
    attributes = printer.format_attr_dict(op, ["tied_operands"], keyword=True)
    return f"({printer.format_values(op.arguments)}) : ({types_text}) -> {results_text}{attributes}"


@prints("flow_arguments")
def _print_arguments(printer: Printer, arguments: Sequence[Value]) -> str:
    return f"({', '.join(map(printer.format_argument, arguments))})"


@builds("flow_count")
def _parse_count_region(arguments: list[Argument] | None, types: list[Type] | None, region: object) -> Fields:
    if region is not None and list(types or ()) != [index] * len(AXES):
        raise ParseError(
            "expected the count region to return (index, index, index), "
            f"but got ({', '.join(map(str, types or ()))})"
        )
    return {"count": region, "arguments(count)": arguments}


@prints("flow_count")
def _print_count(printer: Printer, op: WorkgroupsOp) -> str:
    if not op.count.blocks:
        return ""
    arguments_text = _print_arguments(printer, op.count.entry.arguments)
    return (
        f" count{arguments_text} -> (index, index, index) {printer.format_region(op.count, arguments=False)}"
    )


@builds("flow_region_results")
def _parse_region_results(sized_types: list[SizedType] | None) -> Fields:
    return {
        "type(outputs)": [value_type for value_type, _ in sized_types or ()],
        "result_dims": _concatenate_dims(sized_types or ()),
    }


@prints("flow_region_results")
def _print_region_results(printer: Printer, op: RegionOp) -> str:
    return f" -> ({', '.join(_print_sized_types(printer, op.results, op.result_dims))})" if op.results else ""


@builds("flow_update_result")
def _parse_update_result(result: _ResultText) -> Fields:
    return {"tied": result[0], "type(target)": result[1], "target_dims": result[2]}


@prints("flow_update_result")
def _print_update_result(printer: Printer, op: TensorUpdateOp) -> str:
    return (
        f"{printer.format_value(op.target)} as {_print_sized_types(printer, [op.target], op.target_dims)[0]}"
    )
