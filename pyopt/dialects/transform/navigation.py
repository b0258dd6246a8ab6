"""Transform ops that match or navigate to payload ops and values."""

from collections.abc import Sequence
from typing import Protocol

from pyopt.dialects.transform.base import FUNCTIONAL_TYPE, POSITIVE_I64, Handle, Produced, QueryOp
from pyopt.dialects.transform.types import PARAMETER, VALUE_HANDLE
from pyopt.ir import Flag, Operand, OptionalProperty, Property, VerifyError, i32
from pyopt.ir.properties import (
    DENSE_I64_ARRAY,
    DICTIONARY,
    I64,
    STRING,
    TYPE,
    make_array_codec,
    make_integer_enum_codec,
)
from pyopt.syntax import Printer, builds, prints


class MatchOp(QueryOp, name="transform.structured.match"):
    """Return the ops in `target` that satisfy all filters, in post-order."""

    target = Handle()
    ops = OptionalProperty(make_array_codec(STRING))
    interface = OptionalProperty(make_integer_enum_codec("LinalgOp TilingInterface LoopLikeInterface", i32))
    op_attrs = OptionalProperty(DICTIONARY)
    filter_result_type = OptionalProperty(TYPE)
    filter_operand_types = OptionalProperty(make_array_codec(TYPE))
    matched = Produced()
    format = (
        "(`ops` `{` $ops^ `}`)? (`interface` `{` $interface^ `}`)? (`attributes` $op_attrs^)?"
        " (`filter_result_type` `=` $filter_result_type^)?"
        f" (`filter_operand_types` `=` $filter_operand_types^)? `in` $target {FUNCTIONAL_TYPE}"
    )


class GetParentOp(QueryOp, name="transform.get_parent_op"):
    """Return the `nth_parent` closest ancestor of each target op that satisfies the filters."""

    target = Handle()
    isolated_from_above = Flag()
    allow_empty_results = Flag()
    op_name = OptionalProperty(STRING)
    deduplicate = Flag()
    nth_parent = Property(POSITIVE_I64, default=1)
    ancestor = Produced()
    format = f"$target {FUNCTIONAL_TYPE}"


class GetProducerOfOperand(QueryOp, name="transform.get_producer_of_operand"):
    """Return the op that defines operand `operand_number` of each target op."""

    target = Handle()
    operand_number = Property(I64)
    producer = Produced()
    format = f"$target `[` $operand_number `]` {FUNCTIONAL_TYPE}"


class GetConsumersOfResult(QueryOp, name="transform.get_consumers_of_result"):
    """Return the users of result `result_number` of the target op."""

    target = Handle()
    result_number = Property(I64)
    consumers = Produced()
    format = f"$target `[` $result_number `]` {FUNCTIONAL_TYPE}"


class GetDefiningOp(QueryOp, name="transform.get_defining_op"):
    """Return the op that defines each target value."""

    target = Handle(VALUE_HANDLE)
    result = Produced()
    format = f"$target {FUNCTIONAL_TYPE}"


class PositionSelection(Protocol):
    """An op with a list of indices: `[0, -1]`, `[all]` or `[except(0)]`."""

    @property
    def raw_position_list(self) -> Sequence[int]: ...
    @property
    def is_inverted(self) -> bool: ...
    @property
    def is_all(self) -> bool: ...
    def error(self, message: str) -> VerifyError: ...


def check_positions(op: PositionSelection) -> None:
    """Raise `VerifyError` unless `op` has either `all` or a list of unique indices."""
    indices = op.raw_position_list
    if op.is_all == bool(indices) or (op.is_all and op.is_inverted):
        raise op.error(
            "expected either 'all' or a non-empty list of indices"
            f", but got all={op.is_all}, inverted={op.is_inverted} and {len(indices or ())} indices"
        )
    if len(set(indices)) != len(indices):
        raise op.error(f"expected unique indices, but got {list(indices)}")


class ValueSelectionOp(QueryOp):
    """Selects operands or results of each target op by index. A negative index counts from the end."""

    target = Handle()
    raw_position_list = Property(DENSE_I64_ARRAY)
    is_inverted = Flag()
    is_all = Flag()
    result = Produced(VALUE_HANDLE)
    format = (
        "$target `[` custom<transform_positions>($raw_position_list, $is_inverted, $is_all) `]`"
        f" {FUNCTIONAL_TYPE}"
    )

    def verify(self) -> None:
        check_positions(self)


class GetOperandOp(ValueSelectionOp, name="transform.get_operand"):
    """Return the selected operands of each target op."""


class GetResultOp(ValueSelectionOp, name="transform.get_result"):
    """Return the selected results of each target op."""


builds("transform_listed_positions")(lambda indices: (indices, False, False))
builds("transform_other_positions")(lambda indices: (indices, True, False))
builds("transform_all_positions")(lambda: ((), False, True))


@prints("transform_positions")
def _print_positions(printer: Printer, indices: Sequence[int], is_inverted: bool, is_all: bool) -> str:
    indices_text = printer.format_indices(indices)
    return "all" if is_all else f"except({indices_text})" if is_inverted else indices_text


class GetTypeOp(QueryOp, name="transform.get_type"):
    """Return the type of each value as a parameter, or with `elemental` its element type."""

    value = Handle(VALUE_HANDLE)
    elemental = Flag()
    type_param = Produced(PARAMETER)
    format = f"(`elemental` $elemental^)? $value {FUNCTIONAL_TYPE}"


class MatchOperationEmptyOp(QueryOp, name="transform.match.operation_empty"):
    """Succeed if the handle has no payload op."""

    operand_handle = Handle()
    format = "$operand_handle attr-dict `:` type($operand_handle)"


class MatchOperationNameOp(QueryOp, name="transform.match.operation_name"):
    """Succeed if the name of the payload op is in `op_names`."""

    operand_handle = Handle()
    op_names = Property(make_array_codec(STRING))
    format = "$operand_handle $op_names attr-dict `:` type($operand_handle)"


class MatchParamCmpIOp(QueryOp, name="transform.match.param.cmpi"):
    """Succeed if `predicate` holds for each pair of integers in `param` and `reference`."""

    param = Handle(PARAMETER)
    reference = Operand(PARAMETER, like="param")
    predicate = Property(make_integer_enum_codec("eq ne lt le gt ge", i32))
    format = "$predicate $param `,` $reference attr-dict `:` type($param)"
