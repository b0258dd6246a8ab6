"""Making masks, and running an op under one."""

from collections.abc import Callable
from typing import Any

import numpy as np

from pyopt.execute.errors import UnsupportedOpError
from pyopt.execute.machine import Machine, executes
from pyopt.execute.numbers import Data
from pyopt.execute.values import Array, select_elements
from pyopt.ir import Op, PyoptError, VectorType
lazy from pyopt.dialects import vector as vector_ops

Maskable = Callable[[Machine, Any, Data | None], Any]
_maskable: dict[str, Maskable] = {}


def register_maskable(*names: str) -> Callable[[Maskable], Maskable]:
    """Register semantics that also take the mask of a `vector.mask` around the op, or `None`."""

    def register_semantics(function: Maskable) -> Maskable:
        _maskable.update(dict.fromkeys(names, function))
        executes(*names)(lambda machine, op: function(machine, op, None))
        return function

    return register_semantics


@executes("vector.create_mask", "vector.constant_mask")
def execute_make_mask(machine: Machine, op: Op) -> Array:
    value_type = op.results[0].type_as(VectorType)
    shape = machine.get_shape(value_type)
    sizes = machine.get_integers(op.operands)
    if op.name == "vector.constant_mask":
        static_sizes = op.properties["mask_dim_sizes"]
        sizes = [
            size * runtime_size // base_size
            for size, runtime_size, base_size in zip(static_sizes, shape, value_type.shape)
        ] or static_sizes
    mask = np.zeros(shape or (1,), bool)
    mask[tuple([slice(max(size, 0)) for size in sizes])] = True
    return Array(mask.reshape(shape))


@executes("vector.mask")
def execute_mask(machine: Machine, op: vector_ops.MaskOp) -> list[Any]:
    mask = machine[op.mask]
    lanes = machine.defined(mask)
    if (masked_op := op.masked_op) is not None:
        if masked_op.name not in _maskable:
            raise UnsupportedOpError(f"cannot run '{masked_op.name}' under a mask", masked_op.location)
        try:
            result = _maskable[masked_op.name](machine, masked_op, lanes)
        except PyoptError as error:
            raise error.set_default_location(masked_op.location) from None
        machine.values.update(zip(masked_op.results, [result]))
    results = machine.get_values(op.body.entry.terminator.operands)
    return [select_elements(mask, results[0], machine[op.passthru])] if op.passthru else results
