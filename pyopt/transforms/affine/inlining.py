"""The legality of inlining a function that contains affine ops."""

from collections.abc import Sequence

from pyopt.dialects.affine.scopes import get_affine_scope, is_valid_dim, is_valid_symbol, preserves_symbols
from pyopt.interfaces.control_flow import CallOpInterface
from pyopt.interfaces.shapes import ShapedDimOpInterface
from pyopt.ir import Block, Op, Value, index

_MAP_OPS = ("affine.apply", "affine.load", "affine.store", "affine.vector_load", "affine.vector_store")
"""The ops whose last operands are those of their property `map`."""


def keeps_symbols_valid(call: CallOpInterface, body: Block, ops: Sequence[Op]) -> bool:
    """Return whether the top-level values of `body` remain valid affine operands when it replaces `call`.

    `ops` are all ops nested in `body`.
    """
    index_producers = [op for op in body.ops if index in op.result_types]
    scope = get_affine_scope(call.op)
    return (
        not any(map(ShapedDimOpInterface.is_implemented_by, ops))
        and all(preserves_symbols(op) and {*op.operand_types} <= {index} for op in index_producers)
        and all(
            is_valid_symbol(value, scope) or (is_valid_dim(value, scope) and _is_used_as_dim(argument))
            for value, argument in zip(call.get_arguments(), body.arguments)
            if value.type is index
        )
    )


def _is_used_as_dim(argument: Value) -> bool:
    """Return whether affine ops use `argument`, and the values computed from it, only as map dimensions."""
    worklist, visited_ops = [argument], set[Op]()
    for value in worklist:
        for user, operand_index in value.uses:
            if user.name in _MAP_OPS:
                if operand_index >= len(user.operands) - user.properties["map"].symbol_count:
                    return False
                if user.name == "affine.apply" and user not in visited_ops:
                    visited_ops.add(user)
                    worklist += user.results
            elif user.dialect == "affine" or index in user.result_types:
                return False
    return True
