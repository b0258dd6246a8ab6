"""Transform ops that apply patterns or passes to payload ops."""

from collections.abc import Callable, Sequence
from typing import Any

from pyopt.dialects.indexing_utils import is_permutation
from pyopt.dialects.transform.base import FUNCTIONAL_TYPE, Consumed, Handle, PatternsOp, Produced, TransformOp
from pyopt.dialects.transform.types import PARAMETER, ParamOperandAttr
from pyopt.ir import (
    ArrayAttr,
    Attribute,
    Body,
    DictionaryAttr,
    Flag,
    Operands,
    ParseError,
    Property,
    PyoptError,
    ScalarAttr,
    StringAttr,
    Value,
    unit,
)
from pyopt.ir.properties import DICTIONARY, I64, STRING
from pyopt.ir.traits import GRAPH_REGIONS, NO_TERMINATOR
from pyopt.syntax import Printer, builds, prints

NO_LIMIT = -1


class _ApplyToTargetOp(TransformOp):
    target = Handle()
    format = "`to` $target attr-dict `:` type($target)"


class ApplyCommonSubexpressionEliminationOp(_ApplyToTargetOp, name="transform.apply_cse"):
    """Eliminate common subexpressions in each target op."""


class ApplyDeadCodeEliminationOp(_ApplyToTargetOp, name="transform.apply_dce"):
    """Erase dead ops in each target op."""


class ApplyPatternsOp(_ApplyToTargetOp, name="transform.apply_patterns"):
    """Greedily apply the patterns that the region selects to the ops nested in each target op."""

    traits = NO_TERMINATOR | GRAPH_REGIONS
    apply_cse = Flag()
    max_iterations = Property(I64, default=NO_LIMIT)
    max_num_rewrites = Property(I64, default=NO_LIMIT)
    patterns = Body("optional")
    format = "`to` $target $patterns attr-dict `:` type($target)"

    def verify(self) -> None:
        self.expect_nested_ops(self.patterns.walk(), PatternsOp, "pattern descriptor ops")


class ApplyCanonicalizationPatternsOp(PatternsOp, name="transform.apply_patterns.canonicalization"):
    """Select the canonicalization patterns."""


def _get_param_operand_indices(option: Attribute) -> list[int]:
    """Return the operand index of each `ParamOperandAttr` in `option`."""
    if isinstance(option, ArrayAttr):
        return [
            operand_index
            for element in option.elements
            for operand_index in _get_param_operand_indices(element)
        ]
    return [option.operand_index] if isinstance(option, ParamOperandAttr) else []


class ApplyRegisteredPassOp(TransformOp, name="transform.apply_registered_pass"):
    """Run the pass `pass_name` with `options` on each target op."""

    target = Consumed()
    pass_name = Property(STRING)
    options = Property(DICTIONARY, default=DictionaryAttr({}))
    dynamic_options = Operands(PARAMETER)
    result = Produced()
    format = (
        "$pass_name (`with` `options` `=` custom<transform_options>($options, $dynamic_options)^)?"
        f" `to` $target {FUNCTIONAL_TYPE}"
    )

    def verify(self) -> None:
        operand_indices = _get_param_operand_indices(ArrayAttr(self.options.entries.values()))
        if not is_permutation(operand_indices, len(self.dynamic_options)):
            raise self.error(
                f"expected 'options' to refer to each of the {len(self.dynamic_options)} parameter operands"
                f" once, but got the indices {operand_indices}"
            )


builds("transform_option_list")(lambda *elements: list(elements))


@builds("transform_options")
def _build_options(*entries: tuple[str, Any]) -> tuple[DictionaryAttr, list[str]]:
    operand_names: list[str] = []

    def convert_option(option_value: str | list[Any] | Attribute) -> Attribute:
        if isinstance(option_value, list):
            return ArrayAttr(map(convert_option, option_value))
        if isinstance(option_value, str):
            operand_names.append(option_value)
            return ParamOperandAttr(len(operand_names) - 1)
        if _get_param_operand_indices(option_value):
            raise ParseError("'#transform.param_operand' is valid only in the generic form; use an SSA name")
        return option_value

    options = {key: convert_option(option_value) for key, option_value in entries}
    if len(options) != len(entries):
        raise ParseError(f"expected unique option names, but got {[key for key, _ in entries]}")
    return DictionaryAttr(options), operand_names


@prints("transform_options")
def _print_options(printer: Printer, options: DictionaryAttr, parameters: Sequence[Value]) -> str:
    def format_option(option: Attribute) -> str:
        if isinstance(option, ArrayAttr):
            return f"[{', '.join(map(format_option, option.elements))}]"
        is_param_operand = isinstance(option, ParamOperandAttr)
        return (
            printer.format_value(parameters[_get_param_operand_indices(option)[0]])
            if is_param_operand
            else printer.format_attribute(option)
        )

    return (
        f"{{{', '.join([f'{StringAttr(key)} = {format_option(option)}' for key, option in options.items])}}}"
    )


def format_pass_options(options: DictionaryAttr, get_parameters: Callable[[int], Sequence[Attribute]]) -> str:
    """Return `options` in command-line syntax, such as `top-down=false names=a,b`.

    `get_parameters(index)` returns the attributes of the parameter operand `index`.
    """

    def format_option(option: Attribute) -> str:
        if isinstance(option, ArrayAttr | ParamOperandAttr):
            elements = (
                option.elements if isinstance(option, ArrayAttr) else get_parameters(option.operand_index)
            )
            if any(_get_param_operand_indices(element) for element in elements) and isinstance(
                option, ParamOperandAttr
            ):
                raise PyoptError("a parameter cannot contain '#transform.param_operand'")
            return ",".join(map(format_option, elements))
        if isinstance(option, StringAttr):
            return f"{{{option.value}}}" if " " in option.value else option.value
        return option.format_value() if isinstance(option, ScalarAttr) else str(option)

    return " ".join(
        [key if option is unit else f"{key}={format_option(option)}" for key, option in options.items]
    )
