"""The native PDL constraints that `iree_linalg_transform` sequences use."""

from pyopt.dialects import linalg
from pyopt.dialects.function_like import FunctionLike
from pyopt.dialects.transform.types import has_op_name
from pyopt.ir import (
    DictionaryAttr,
    IntegerAttr,
    Op,
    PyoptError,
    ShapedType,
    StringAttr,
    SymbolRefAttr,
    Value,
    VerifyError,
    registry,
)
from pyopt.schedule.pdl_matching import register_native_constraint
from pyopt.transforms.cse import get_regions_key


@register_native_constraint("nestedInFunc")
def _is_in_function(*arguments: object) -> bool:
    match arguments:
        case (Op() as op, SymbolRefAttr() as symbol):
            function = op.get_parent_of_type(FunctionLike)
            return function is not None and SymbolRefAttr(function.sym_name) is symbol
    raise PyoptError(
        "expected the arguments of 'nestedInFunc' to be an op and a symbol reference,"
        f" but got ({', '.join(type(argument).__name__ for argument in arguments)})"
    )


@register_native_constraint("isEquivalentToOp")
def _is_equivalent_to_op(*arguments: object) -> bool:
    match arguments:
        case (Op() as op, StringAttr(value=name)):
            return has_op_name(op, name) or _is_equivalent_to_named_op(op, registry.find_op(name))
    raise PyoptError(
        "expected the arguments of 'isEquivalentToOp' to be an op and an op name,"
        f" but got ({', '.join(type(argument).__name__ for argument in arguments)})"
    )


def _is_equivalent_to_named_op(op: Op, named_op_class: type[Op] | None) -> bool:
    """Return whether `op` has the indexing maps, iterators and body of `named_op_class` on its operands."""
    if (
        not isinstance(op, linalg.StructuredOp)
        or named_op_class is None
        or not issubclass(named_op_class, linalg.NamedOp)
    ):
        return False
    try:
        named_op = named_op_class(
            *[[Value(value.type) for value in operand_group] for operand_group in (op.inputs, op.inits)]
        )
        named_op.verify()
    except VerifyError:
        return False
    return _get_computation_key(op) == _get_computation_key(named_op)


def _get_computation_key(op: linalg.StructuredOp) -> object:
    return list(op.indexing_maps), list(op.reduction_loops), get_regions_key(op.regions)


def _get_dim_size_and_options(arguments: tuple[object, ...], *extra_keys: str) -> list[int | None] | None:
    """Return the size of the dimension that `arguments` select, followed by the values of `extra_keys`.

    Return `None` if the operand or the dimension does not exist.
    """
    keys = ("operand_number", "dim", *extra_keys)
    match arguments:
        case (list() as operands, DictionaryAttr() as options):
            integers = [
                option.value for key in keys if isinstance(option := options.entries.get(key), IntegerAttr)
            ]
            if len(integers) == len(keys) and min(integers) >= 0:
                operand_index, dim, *extra_values = integers
                operand_type = (
                    getattr(operands[operand_index], "type", None) if operand_index < len(operands) else None
                )
                return (
                    [operand_type.shape[dim], *extra_values]
                    if isinstance(operand_type, ShapedType) and dim < operand_type.rank
                    else None
                )
    raise PyoptError(
        f"expected an operand range and a dictionary of the non-negative integers {', '.join(keys)}"
    )


@register_native_constraint("isDimStatic")
def _is_dim_static(*arguments: object) -> bool:
    return _get_dim_size_and_options(arguments) not in (None, [None])


@register_native_constraint("isDimDynamic")
def _is_dim_dynamic(*arguments: object) -> bool:
    return _get_dim_size_and_options(arguments) == [None]


@register_native_constraint("isDimMultipleOf")
def _is_dim_multiple_of(*arguments: object) -> bool:
    size, divisor = _get_dim_size_and_options(arguments, "divisor") or (None, 1)
    return not divisor or (size is not None and size % divisor == 0)
