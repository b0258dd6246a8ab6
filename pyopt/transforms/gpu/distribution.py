"""Distributes one `scf.forall` over blocks, warpgroups, warps, threads or lanes."""

import math
import re
from collections.abc import Sequence
from typing import NamedTuple

from pyopt.dialects import gpu, scf
from pyopt.dialects.gpu.launches import make_size_fields
from pyopt.ir import (
    AffineDim,
    AffineExpr,
    IntOrValue,
    TransformError,
    Value,
    fold_to_int_or_value,
    i64,
    index,
)
from pyopt.ir.effects import is_memory_effect_free
from pyopt.rewrite import Rewriter
from pyopt.transforms.affine.builders import (
    get_or_create_index_value,
    get_or_create_index_values,
    make_composed_affine_apply,
)
from pyopt.transforms.utils.expressions import Expr
lazy from pyopt.transforms.utils.conditions import create_conjunction

_MAPPING = re.compile(r"#gpu\.(block|warpgroup|warp|thread|lane)<\s*(?:([xyz])|linear_dim_(\d))\s*>")
_MASK = re.compile(r"#gpu\.mask<\s*(0x[0-9a-fA-F]{1,16}|\d{1,20})\s*>")
_MASK_WIDTH = 64
_WARPS_PER_WARPGROUP = 4
_SIZE_LIMITS = {"grid": ((2**31 - 1, 65535, 65535), 2**31 - 1), "block": ((1024, 1024, 64), 1024)}
"""The largest size of each dimension, and the largest product of the sizes."""


class LoopMapping(NamedTuple):
    """A loop's `mapping`. Dimension `i` has the id `axes[i]`, and id `k` takes `sizes[k]` values."""

    loop: scf.ForallOp
    unit: str
    """What runs one iteration: "block", "warpgroup", "warp", "thread" or "lane"."""
    is_linear: bool
    axes: list[int]
    sizes: list[int]
    mask: int | None
    """A bit for each unit that may run iterations."""

    def get_unit_size(self, warp_size: int) -> int:
        """Return the number of consecutive hardware ids in one unit, given `warp_size`."""
        return {"warp": warp_size, "warpgroup": _WARPS_PER_WARPGROUP * warp_size}.get(self.unit, 1)


def parse_loop_mapping(loop: scf.ForallOp) -> LoopMapping:
    """Return the mapping of `loop`. Raise `TransformError` if the loop cannot be distributed."""
    if not loop.mapping or not loop.rank:
        raise TransformError(
            "expected the 'scf.forall' to have a 'mapping' attribute"
            f", but got mapping = {loop.mapping} for a loop of rank {loop.rank}"
        )
    mapping_strings = list(map(str, loop.mapping.elements))
    masks = [
        int(match[1], 16 if "x" in match[1] else 10)
        for match in map(_MASK.fullmatch, mapping_strings)
        if match
    ]
    matches = [match for match in map(_MAPPING.fullmatch, mapping_strings) if match]
    if len(matches) != loop.rank or len({match[1] for match in matches}) != 1:
        raise TransformError(
            f"expected all of one of #gpu.block, warpgroup, warp, thread and lane, but got {loop.mapping}"
        )
    is_linear = matches[0][2] is None
    if any((match[2] is None) != is_linear for match in matches):
        raise TransformError(f"expected only linear or only x, y and z mappings, but got {loop.mapping}")
    axes = [int(match[3]) if is_linear else gpu.DIMENSIONS.index(match[2]) for match in matches]
    if len(set(axes)) != len(axes):
        raise TransformError(f"expected a different id for each loop dimension, but got {loop.mapping}")
    mapping_unit = matches[0][1]
    if (masks or mapping_unit == "lane") and not is_linear:
        raise TransformError(f"expected linear mappings for lanes and with a mask, but got {loop.mapping}")
    if masks and mapping_unit == "lane":
        raise TransformError(f"expected no mask for lanes, but got {loop.mapping}")
    if loop.results:
        raise TransformError(
            "expected an 'scf.forall' without results: bufferize it first"
            f"; its result count is {len(loop.results)}"
        )
    bounds = [bound for bound in map(fold_to_int_or_value, loop.upper_bounds) if isinstance(bound, int)]
    if not loop.is_normalized or len(bounds) != loop.rank or min(bounds) < 1:
        raise TransformError(
            "expected an 'scf.forall' from 0, with step 1, to positive constant bounds"
            f", but got a {'' if loop.is_normalized else 'non-'}normalized loop of rank {loop.rank}"
            f" with the constant upper bounds {bounds}"
        )
    sizes = [1] * (max(axes) + 1 if is_linear else 3)
    for axis, bound in zip(axes, bounds):
        sizes[axis] = bound
    return LoopMapping(loop, mapping_unit, is_linear, axes, sizes, masks[0] if masks else None)


def check_launch_sizes(level: str, sizes: Sequence[int]) -> None:
    """Raise `TransformError` unless `sizes` are valid for `level`, which is "grid" or "block"."""
    limits, total_limit = _SIZE_LIMITS[level]
    if (
        len(sizes) != 3
        or math.prod(sizes) > total_limit
        or not all(1 <= size <= size_limit for size, size_limit in zip(sizes, limits))
    ):
        raise TransformError(
            f"expected '{level}_dims' to be 3 positive sizes of at most {list(limits)}, with a product of at"
            f" most {total_limit}, but got {list(sizes)}"
        )


def has_unit_sizes(sizes: Sequence[Value]) -> bool:
    return all(fold_to_int_or_value(size) == 1 for size in sizes)


def set_launch_sizes(launch_op: gpu.LaunchOp, level: str, sizes: Sequence[int], rewriter: Rewriter) -> None:
    """Set the sizes of `level`, which is "grid" or "block", to the constants `sizes`."""
    values = get_or_create_index_values(rewriter.after_value(launch_op.block_size_x), sizes)
    rewriter.update(launch_op, **make_size_fields(level, values))


def _count_masked_units(mask: int, unit_count: int) -> int:
    return (mask % (1 << unit_count)).bit_count()


def check_capacity(mapping: LoopMapping, basis: Sequence[int], warp_size: int) -> None:
    """Raise `TransformError` unless a grid or block of size `basis` has a unit for each iteration."""
    unit_size, total_id_count = mapping.get_unit_size(warp_size), math.prod(basis)
    if not mapping.is_linear:
        required, available = mapping.sizes, [basis[0] // unit_size, *basis[1:]]
    else:
        required, available = [math.prod(mapping.sizes)], [total_id_count // unit_size]
        if mapping.unit == "lane":
            available = [min(total_id_count, warp_size)]
        elif mapping.mask is not None:
            if total_id_count > _MASK_WIDTH * unit_size:
                raise TransformError(
                    f"expected at most {_MASK_WIDTH} {mapping.unit}s with a mask,"
                    f" but got {-(-total_id_count // unit_size)}"
                )
            available = [_count_masked_units(mapping.mask, available[0])]
    if any(required_count > available_count for required_count, available_count in zip(required, available)):
        raise TransformError(
            f"the loop needs {required} {mapping.unit}s, but the sizes {list(basis)} provide only {available}"
        )


class IdBuilder:
    """Creates the ids of the current block or thread, in a grid or block of size `basis`, with `builder`."""

    def __init__(self, op_class: type[gpu.DimensionOp], basis: Sequence[int], builder: Rewriter) -> None:
        self.builder = builder
        self.basis = basis
        self.ids = [
            get_or_create_index_value(builder, 0)
            if size == 1 and op_class is gpu.ThreadIdOp
            else builder.value(op_class(dimension=dimension))
            for dimension, size in zip(gpu.DIMENSIONS, basis)
        ]

    def apply(self, expr: AffineExpr, *operands: IntOrValue) -> Value:
        return get_or_create_index_value(
            self.builder, make_composed_affine_apply(self.builder, expr, operands)
        )

    def create_linear_id(self) -> Value:
        x, y, z = map(AffineDim, range(3))
        return self.apply(x + y * self.basis[0] + z * (self.basis[0] * self.basis[1]), *self.ids)

    def create_bound_checks(self, value: Value, bound: int, value_count: int) -> list[Value]:
        """Return the condition `value < bound`, or nothing if `value < value_count` implies it."""
        return [Expr(value, self.builder.value).compare("ult", bound).value] if bound < value_count else []

    def create_guard(self, conditions: Sequence[Value]) -> Rewriter:
        """Create an `scf.if` on all `conditions`, if there are any. Return a builder for the guarded ops."""
        if not conditions:
            return self.builder
        condition = create_conjunction(conditions, self.builder)
        return self.builder.before(self.builder.insert(scf.IfOp.build(condition)).then_block.terminator)


def _create_linear_ids(
    mapping: LoopMapping, ids: IdBuilder, warp_size: int
) -> tuple[list[Value], list[Value]]:
    """Return the ids of a linear `mapping`, and the conditions under which they are in range."""
    unit_size, iteration_count, total_id_count = (
        mapping.get_unit_size(warp_size),
        math.prod(mapping.sizes),
        math.prod(ids.basis),
    )
    linear_id, dim = ids.create_linear_id(), AffineDim(0)
    unit_id = ids.apply(dim % warp_size if mapping.unit == "lane" else dim // unit_size, linear_id)
    if mapping.mask is not None:
        physical_id = Expr(unit_id, ids.builder.value).apply("arith.index_castui", result=i64)
        mask = physical_id.create_constant(mapping.mask)
        id_bit_mask = physical_id.create_constant(1) << physical_id
        unit_id = (
            ((id_bit_mask - 1) & mask).apply("math.ctpop").apply("arith.index_castui", result=index).value
        )
    coordinates = []
    remainder: AffineExpr = dim
    for axis in reversed(range(len(mapping.sizes))):
        stride = math.prod(mapping.sizes[:axis])
        coordinates.append(remainder // stride)
        remainder %= stride
    values = [ids.apply(expr, unit_id) for expr in reversed(coordinates)]
    if mapping.mask is not None:
        unit_count = _count_masked_units(mapping.mask, -(-total_id_count // unit_size))
        return values, [
            (id_bit_mask & mask).compare("ne", 0).value,
            *ids.create_bound_checks(unit_id, iteration_count, unit_count),
        ]
    if mapping.unit == "lane":
        return values, ids.create_bound_checks(unit_id, iteration_count, min(total_id_count, warp_size))
    return values, ids.create_bound_checks(linear_id, iteration_count * unit_size, total_id_count)


def _create_leader_conditions(mapping: LoopMapping, ids: IdBuilder, warp_size: int) -> list[Value]:
    """Return the conditions that hold for only one of the threads with equal loop indices in `mapping`."""
    if mapping.unit == "lane":
        return ids.create_bound_checks(ids.create_linear_id(), warp_size, math.prod(ids.basis))
    unit_size = mapping.get_unit_size(warp_size)
    thread_id = ids.create_linear_id() if mapping.is_linear else ids.ids[0]
    return ids.create_bound_checks(ids.apply(AffineDim(0) % unit_size, thread_id), 1, unit_size)


def distribute_loop(
    mapping: LoopMapping,
    basis: Sequence[int],
    rewriter: Rewriter,
    *,
    warp_size: int = gpu.WARP_SIZE,
    uses_leader: bool = False,
) -> None:
    """Replace the loop of `mapping` with its body, for a grid or block of size `basis`.

        scf.forall (%i) in (7) { use(%i) }    ->    %i = gpu.thread_id x;  scf.if (%i < 7) { use(%i) }

    Several threads have the same indices in a loop over warps, warpgroups or lanes. With `uses_leader`,
    only the first of them accesses memory.
    """
    loop, unit_size = mapping.loop, mapping.get_unit_size(warp_size)
    op_class = gpu.BlockIdOp if mapping.unit == "block" else gpu.ThreadIdOp
    id_builder = IdBuilder(op_class, basis, rewriter.before(loop))
    if mapping.is_linear:
        values, conditions = _create_linear_ids(mapping, id_builder, warp_size)
    else:
        values = [id_builder.apply(AffineDim(0) // unit_size, id_builder.ids[0]), *id_builder.ids[1:]]
        bounds = [mapping.sizes[0] * unit_size, *mapping.sizes[1:]]
        conditions = [
            bound_check
            for bound_checks in map(id_builder.create_bound_checks, id_builder.ids, bounds, basis)
            for bound_check in bound_checks
        ]
    ops = loop.body.body_ops
    id_builder.create_guard(conditions).inline_body(loop.body, [values[axis] for axis in mapping.axes])
    rewriter.erase(loop)
    first_index = next((i for i, op in enumerate(ops) if not is_memory_effect_free(op)), None)
    if uses_leader and first_index is not None:
        id_builder.builder = rewriter.before(ops[first_index])
        builder = id_builder.create_guard(_create_leader_conditions(mapping, id_builder, warp_size))
        for op in ops[first_index:] if builder is not id_builder.builder else ():
            builder.move_to_insertion_point(op)
