"""Reads single elements of constant tensors and of constant globals."""

from collections.abc import Sequence

from pyopt.dialects.shaped import linearize_static_indices
from pyopt.ir import ArrayAttr, Attribute, DenseElementsAttr, IntOrValue, Value, get_splat_attr
from pyopt.ir.elements import SparseElementsAttr, get_storage_scalar_type
from pyopt.ir.symbols import SymbolTableCollection
lazy from pyopt.dialects.memref import GetGlobalOp, GlobalOp


def _get_complex_element(
    constant: DenseElementsAttr, indices: Sequence[IntOrValue | None]
) -> ArrayAttr | None:
    linear_index = 0 if constant.is_splat else linearize_static_indices(constant.type.shape, indices)
    if linear_index is None:
        return None
    return ArrayAttr(constant.get_scalar(2 * linear_index + part_index) for part_index in range(2))


def get_constant_element(
    constant: Attribute | None, indices: Sequence[IntOrValue | None]
) -> Attribute | None:
    """Return the element of `constant` at `indices`, or `None` if it is not statically known."""
    if not isinstance(constant, DenseElementsAttr | SparseElementsAttr):
        return None
    element_type = constant.type.element_type
    if get_storage_scalar_type(constant.type) is not element_type:
        return _get_complex_element(constant, indices) if isinstance(constant, DenseElementsAttr) else None
    if isinstance(constant, DenseElementsAttr) and constant.splat_value is not None:
        return constant.splat_value
    if (linear_index := linearize_static_indices(constant.type.shape, indices)) is None:
        return None
    if isinstance(constant, DenseElementsAttr):
        return constant.get_scalar(linear_index)
    if not isinstance(constant.values, DenseElementsAttr):
        return None
    value_index = next(
        (i for i, coordinates in enumerate(constant.get_coordinates()) if coordinates == list(indices)), None
    )
    return get_splat_attr(0, element_type) if value_index is None else constant.values.get_scalar(value_index)


def get_constant_global_value(buffer: Value) -> Attribute | None:
    """Return the initial value of `buffer` if it is a constant `memref.global`, or `None`."""
    if buffer.op is None or buffer.op.name != "memref.get_global":
        return None
    assert isinstance(buffer.op, GetGlobalOp)
    global_op = SymbolTableCollection().lookup(buffer.op, buffer.op.symbol)
    return global_op.initial_value if isinstance(global_op, GlobalOp) and global_op.constant else None
