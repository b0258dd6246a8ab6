"""Verifier rules of MLIR releases that are stricter than pyopt's."""

from collections.abc import Callable
from functools import partial
from itertools import accumulate
from operator import mul
from typing import Any, NamedTuple

from pyopt.ir import (
    MemRefType,
    Op,
    ShapedType,
    StridedLayout,
    TensorType,
    VectorType,
    fold_to_int_or_value,
    get_shape,
    index,
)
from pyopt.ir.generic import FIRST_RELEASE_WITH_PROPERTIES, LATEST_RELEASE, UnregisteredOp
from pyopt.ir.symbols import get_nearest_symbol_table, get_symbol_name
lazy from pyopt.dialects.affine.scopes import get_affine_scope, is_valid_dim, is_valid_symbol
lazy from pyopt.dialects.memref.layouts import get_strided_layout, has_identity_layout


class Restriction(NamedTuple):
    op_names: str
    """Space-separated MLIR 22 names of ops or dialects."""
    until: int
    rule: str
    is_violated_by: Callable[[Any], object]
    since: int = 0


def _has_rank_0_vector(op: Op) -> bool:
    return any(
        isinstance(value_type, VectorType) and not value_type.rank
        for value_type in (*op.operand_types, *op.result_types)
    )


def _has_encoding(op: Op) -> bool:
    return any(isinstance(value_type, TensorType) and value_type.encoding for value_type in op.operand_types)


def _is_dim_out_of_range(op: Op) -> bool:
    source, dim = op.operands
    min_dim = constant if isinstance(constant := fold_to_int_or_value(dim), int) else 0
    return isinstance(source.type, ShapedType) and not 0 <= min_dim < source.type.rank


def _keeps_rank(op: Op) -> bool:
    return len(get_shape(op.operands[0].type)) == len(get_shape(op.results[0].type))


def _has_non_unit_innermost_stride(op: Op) -> bool:
    layouts = [value_type.layout for value_type in op.operand_types if isinstance(value_type, MemRefType)]
    return any(
        isinstance(layout, StridedLayout) and layout.strides[-1:] not in ((), (1,)) for layout in layouts
    )


def _mixes_tensors_and_memrefs(op: Op) -> bool:
    return bool(op.regions) and {TensorType, MemRefType} <= set(map(type, op.operand_types))


def _get_masked_op(op: Op) -> Op:
    masked_op = op.regions[0].entry.first
    assert masked_op is not None
    return masked_op


def _masks_a_broadcast(op: Op) -> bool:
    permutation = _get_masked_op(op).properties.get("permutation_map")
    return permutation is not None and None in permutation.dim_positions


def _regroups_dimensions(op: Op) -> bool:
    """Return whether the shape cast `op` changes rank other than by merging or splitting adjacent dims."""
    low_rank_shape, high_rank_shape = sorted(
        [get_shape(op.operands[0].type), get_shape(op.results[0].type)], key=len
    )
    return len(low_rank_shape) < len(high_rank_shape) and not {*accumulate(low_rank_shape, mul)} <= {
        1,
        *accumulate(high_rank_shape, mul),
    }


def _has_undefined_grid(op: Any) -> bool:
    symbol_table = get_nearest_symbol_table(op)
    # Grids come first in a module, so a scan is faster than building the symbol table for each sharding.
    candidate = symbol_table.regions[0].entry.first if symbol_table else None
    while candidate is not None and get_symbol_name(candidate) != op.grid:
        candidate = candidate.next
    return candidate is None or candidate.name != "shard.grid"


def _has_invalid_affine_operand(op: Any, release: int) -> bool:
    """Return whether an operand of the maps of `op` is not a valid dimension or symbol in `release`."""
    if op.name in ("affine.load", "affine.store"):
        groups = [(len(op.indices), op.indices)]
    else:
        bounds = [(op.condition, op.operands)] if op.name == "affine.if" else [op.lower, op.upper]
        groups = [(affine_map.dim_count, operands) for affine_map, operands in bounds]
    scope = get_affine_scope(op)
    return not all(
        (is_valid_dim if operand_index < dim_count else is_valid_symbol)(value, scope, release=release)
        for dim_count, operands in groups
        for operand_index, value in enumerate(operands)
    )


def _collapses_strided_unit_dimension(op: Any) -> bool:
    """Return whether a group of `op` is not contiguous when the strides of its unit dimensions count too."""
    source = op.src.type
    if has_identity_layout(source):
        return False
    strides = get_strided_layout(source).strides
    for dim_group, expected in zip(op.reassociation, get_strided_layout(op.result.type).strides):
        for dim in reversed(dim_group[1:]):
            size = source.shape[dim]
            expected = None if expected is None or size is None else expected * size
            if expected is not None and strides[dim - 1] not in (None, expected):
                return True
    return False


def _has_strided_buffer_layout(op: Any) -> bool:
    layouts = [attributes.entries.get("bufferization.buffer_layout") for attributes in op.arg_attrs or ()]
    return any(isinstance(layout, StridedLayout) for layout in layouts)


_AFFINE_USERS = "affine.load affine.store affine.for affine.if affine.parallel"
_RESHAPES = "tensor.expand_shape tensor.collapse_shape memref.expand_shape memref.collapse_shape"

RESTRICTIONS = [
    Restriction("arith.cmpi arith.cmpf", 16, "its tensors have no encoding", _has_encoding),
    Restriction(
        "math vector.load vector.shape_cast vector.store",
        16,
        "it takes no vector of rank 0",
        _has_rank_0_vector,
    ),
    Restriction("tensor.dim memref.dim", 16, "its dimension must exist", _is_dim_out_of_range),
    Restriction(_RESHAPES, 16, "it must change the rank", _keeps_rank),
    Restriction(
        "memref.transpose",
        16,
        "its result has a strided layout",
        lambda op: not isinstance(op.result.type.layout, StridedLayout),
    ),
    Restriction(
        "scf.for",
        16,
        "its step must be positive",
        lambda op: isinstance(step := fold_to_int_or_value(op.operands[2]), int) and step <= 0,
    ),
    Restriction(
        "linalg", LATEST_RELEASE, "it cannot mix tensors and memrefs", _mixes_tensors_and_memrefs, since=19
    ),
    Restriction("linalg.generic", 16, "it needs an init", lambda op: not op.inits),
    Restriction(
        "linalg.fill", 16, "it fills with no vector", lambda op: isinstance(op.value.type, VectorType)
    ),
    Restriction("vector.extract vector.insert", 19, "no position is poison", lambda op: -1 in op.position),
    Restriction(
        "scf.forall",
        16,
        "no bound is the least integer",
        lambda op: -(2**63) in map(fold_to_int_or_value, (*op.lower_bounds, *op.upper_bounds)),
    ),
    Restriction("vector.shape_cast", 19, "a new rank only merges or splits dimensions", _regroups_dimensions),
    Restriction(
        "shard.all_gather shard.all_slice shard.all_to_all shard.broadcast shard.gather shard.recv"
        " shard.reduce shard.reduce_scatter shard.scatter shard.send shard.shift",
        LATEST_RELEASE,
        "its input is a tensor",
        lambda op: isinstance(op.input.type, MemRefType),
    ),
    Restriction(
        "shard.all_reduce", 19, "its input is a tensor", lambda op: isinstance(op.input.type, MemRefType)
    ),
    Restriction("shard.sharding", LATEST_RELEASE, "its grid must exist", _has_undefined_grid, since=20),
    Restriction(
        _AFFINE_USERS,
        19,
        "only affine.apply, constants and dim ops define dimensions and symbols below the top level",
        partial(_has_invalid_affine_operand, release=19),
    ),
    Restriction(
        _AFFINE_USERS,
        17,
        "the size of a memref.cast below the top level is no symbol",
        partial(_has_invalid_affine_operand, release=16),
    ),
    Restriction(
        "memref.collapse_shape",
        19,
        "unit dimensions must be contiguous too",
        _collapses_strided_unit_dimension,
    ),
    Restriction("vector.shuffle", 19, "no position is poison", lambda op: -1 in op.mask),
    Restriction(
        "vector.load vector.store", 19, "the innermost stride must be 1", _has_non_unit_innermost_stride
    ),
    Restriction("vector.mask", 19, "it masks no transfer that broadcasts", _masks_a_broadcast),
    Restriction(
        "vector.mask",
        16,
        "it masks only transfers and reductions",
        lambda op: not _get_masked_op(op).name.endswith(("_read", "_write", "reduction")),
    ),
    Restriction(
        "transform.split_handle",
        19,
        "it splits only handles of ops",
        lambda op: any(
            keyword in str(op.operands[0].type).partition("<")[0] for keyword in ("param", "value")
        ),
    ),
    Restriction(
        "gpu.launch", 16, "it has no attributions", lambda op: op.workgroup_buffers or op.private_buffers
    ),
    Restriction(
        "gpu.launch_func", 17, "its sizes are of type index", lambda op: op.grid_size_x.type is not index
    ),
    Restriction(
        "gpu.module",
        17,
        "it has no targets or offloading handler",
        lambda op: op.targets or op.offloading_handler,
    ),
    Restriction(
        "bufferization.alloc_tensor tensor",
        LATEST_RELEASE,
        "it has no bufferization.escape attribute",
        lambda op: "bufferization.escape" in op.attributes,
        since=18,
    ),
    Restriction(
        "func.func", 19, "a bufferization.buffer_layout is an affine map", _has_strided_buffer_layout
    ),
    Restriction(
        "gpu.all_reduce",
        17,
        "its minimum and maximum have no signedness or NaN variants",
        lambda op: (op.kind or "").startswith(("min", "max")),
    ),
    Restriction(
        "gpu.shuffle", 16, "it takes i32 or f32", lambda op: str(op.value.type) not in ("i32", "f32")
    ),
    Restriction(
        "gpu.shuffle",
        19,
        "it takes i32, i64, f32 or f64",
        lambda op: str(op.value.type) not in ("i32", "i64", "f32", "f64"),
    ),
]
_BY_NAME: dict[str, list[Restriction]] = {}
for _restriction in RESTRICTIONS:
    for _name in _restriction.op_names.split():
        _BY_NAME.setdefault(_name, []).append(_restriction)


def find_violated_rule(op: Op, release: int) -> str | None:
    """Return the description of a rule of `release` that `op` violates, or `None`."""
    if isinstance(op, UnregisteredOp):
        return (
            "ops have no properties"
            if op.opaque_properties and release < FIRST_RELEASE_WITH_PROPERTIES
            else None
        )
    for restriction in (*_BY_NAME.get(op.name, ()), *_BY_NAME.get(op.dialect, ())):
        if restriction.since <= release <= restriction.until and restriction.is_violated_by(op):
            return restriction.rule
    return None
