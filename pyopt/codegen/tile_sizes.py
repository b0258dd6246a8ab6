"""Selects the vector loop, the register tile and the packed operand of a kernel with a cost model."""

import math
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import product
from typing import NamedTuple

from pyopt.codegen.kernels import Access, Kernel
from pyopt.codegen.machine import MachineModel
from pyopt.codegen.vector_bodies import get_lane_size
from pyopt.codegen.vector_memory import MAX_SHUFFLED_STRIDE
from pyopt.ir import Block, IntOrValue, MemRefType, TensorType, Value
from pyopt.ir.elements import get_element_byte_size

ASSUMED_SIZE = 256
"""The size for which a dynamic loop is tiled."""
MAX_TILE_OPS = 256
"""The ops that unrolling a body over a register tile may create."""
_MAX_UNROLL_FACTOR = 8
_MAX_UNROLLED_WINDOW = 3
_MAX_SQUARE_SIDE = 16
"""A larger square of narrow elements exceeds the registers, and its remainders take a minute to compile."""
_LARGE_STRIDE = 1 << 12
_LATENCY = 4
_LOOP_CYCLES = 1
_CACHE_MISS_CYCLES = 4
_TRANSCENDENTAL_COST = 20
_MIN_PACKED_LENGTH = 32
_MIN_PACKED_REUSE = 3


class Tiling(NamedTuple):
    """A register tile of `vector_count` vectors along `vector_loop` by `row_count` along `row_loop`.

    Scalar code has no `vector_loop`. `packed_input` indexes the accesses of the root stage: the part of that
    operand that one tile reads is copied to a contiguous panel, which other tiles reuse. `cycles` is an
    estimate for the kernel.
    """

    cycles: float
    vector_loop: int | None = None
    width: int = 1
    vector_count: int = 1
    row_loop: int | None = None
    row_count: int = 1
    packed_input: int | None = None

    def get_tile_size(self, loop: int) -> int:
        if loop == self.vector_loop:
            return self.width * self.vector_count
        return self.row_count if loop == self.row_loop else 1


type _Strides = tuple[int, ...]


class _Problem(NamedTuple):
    """What the cost depends on. `outer_accesses` are those outside the reduction loops."""

    sizes: tuple[int, ...]
    parallel_count: int
    inputs: tuple[_Strides, ...]
    outer_accesses: tuple[_Strides, ...]
    op_count: int
    output_count: int
    lane_size: int
    can_reassociate: bool
    machine: MachineModel

    @property
    def reduction_length(self) -> int:
        return math.prod(self.sizes[self.parallel_count :])


def estimate_size(size: IntOrValue) -> int:
    return max(size, 1) if isinstance(size, int) else ASSUMED_SIZE


def get_byte_size(value: Value) -> int:
    """Return the size of `value` if it is a tensor or memref with a static shape, or else 0."""
    if not (isinstance(value.type, TensorType | MemRefType) and value.type.is_static):
        return 0
    return value.type.element_count * get_element_byte_size(value.type)


def count_body_ops(body: Block | None) -> int:
    """Return the approximate number of instructions that `body` becomes, at least 1."""
    ops = body.body_ops if body else []
    return sum([_TRANSCENDENTAL_COST if op.dialect == "math" else 1 for op in ops]) or 1


def select_tiling(kernel: Kernel, machine: MachineModel) -> Tiling:
    """Return the tiling of `kernel` with the lowest estimated cost on `machine`."""
    sizes = tuple(map(estimate_size, kernel.sizes))

    def estimate_stride(stride: IntOrValue) -> int:
        return stride if isinstance(stride, int) else _LARGE_STRIDE

    def estimate_strides(accesses: Sequence[Access]) -> tuple[_Strides, ...]:
        return tuple([tuple(map(estimate_stride, access.strides)) for access in accesses])

    scalar_tiling = Tiling(math.prod(sizes) * (count_body_ops(kernel.root.body) + 1))
    if (lane_size := get_lane_size(kernel)) is None:
        return scalar_tiling
    outer_stages = filter(None, (kernel.init, kernel.epilogue))
    problem = _Problem(
        sizes,
        kernel.parallel_count,
        estimate_strides(kernel.root.accesses),
        estimate_strides([*kernel.outputs, *(access for stage in outer_stages for access in stage.accesses)]),
        count_body_ops(kernel.root.body),
        len(kernel.outputs),
        lane_size,
        bool(kernel.combiners),
        machine,
    )
    tiling = _search_tiling(problem)
    return scalar_tiling if tiling is None else _interleave_vectors(kernel, tiling, machine)


def _interleave_vectors(kernel: Kernel, tiling: Tiling, machine: MachineModel) -> Tiling:
    """Widen the vectors of `tiling` to several registers if `kernel` is elementwise with a long body.

    LLVM splits each op, which interleaves independent dependency chains and hides their latency.
    """
    loop, op_count = tiling.vector_loop, count_body_ops(kernel.root.body)
    if loop is None or kernel.reduction_loops or op_count < _TRANSCENDENTAL_COST:
        return tiling
    size = kernel.sizes[loop]
    if not isinstance(size, int) or any(access.strides[loop] not in (0, 1) for access in kernel.accesses):
        return tiling
    factor = 1 << max(min(machine.register_count // 4, MAX_TILE_OPS // op_count), 1).bit_length() - 1
    # The masked lanes of the remainder are computed too.
    while factor > 1 and 16 * (-size % (factor * tiling.width)) > size:
        factor //= 2
    return Tiling(tiling.cycles, loop, factor * tiling.width) if factor > 1 else tiling


def should_unroll(kernel: Kernel, tiling: Tiling, loop: int) -> bool:
    """Return whether `loop` is a short reduction loop of `kernel` whose setup costs as much as its body."""
    size = kernel.sizes[loop]
    return (
        loop in kernel.reduction_loops
        and tiling.vector_loop in kernel.parallel_loops
        and tiling.packed_input is None
        and isinstance(size, int)
        and size <= _MAX_UNROLLED_WINDOW
        and size * tiling.row_count * tiling.vector_count * count_body_ops(kernel.root.body) <= MAX_TILE_OPS
    )


def select_reduction_chunk(kernel: Kernel, tiling: Tiling, machine: MachineModel) -> int | None:
    """Return a tile size for `kernel`'s outermost reduction loop if the packed panel exceeds the cache."""
    if tiling.packed_input is None or tiling.vector_loop is None:
        return None
    size, *inner_sizes = kernel.sizes[kernel.parallel_count :]
    element_size = kernel.root.accesses[tiling.packed_input].element_size
    step_bytes = (
        math.prod(map(estimate_size, inner_sizes)) * tiling.get_tile_size(tiling.vector_loop) * element_size
    )
    if not isinstance(size, int) or size == 1 or 2 * size * step_bytes <= machine.l2_size:
        return None
    chunk_count = math.ceil(4 * size * step_bytes / machine.l2_size)
    # A divisor of the size needs no code for a remainder.
    divisors = [
        candidate_count
        for candidate_count in range(chunk_count, 2 * chunk_count)
        if size % candidate_count == 0
    ]
    return math.ceil(size / min(divisors, default=chunk_count))


@lru_cache(maxsize=256)
def _search_tiling(problem: _Problem) -> Tiling | None:
    tilings = [
        tiling._replace(cycles=_estimate_cycles(problem, tiling)) for tiling in _iter_candidates(problem)
    ]
    return min(tilings, key=lambda tiling: tiling.cycles, default=None)


def _iter_candidates(problem: _Problem) -> Iterator[Tiling]:
    """Yield the tilings of `problem` that fit the registers, those along the innermost loops first."""
    sizes, machine = problem.sizes, problem.machine
    max_width = max(machine.vector_width // (8 * problem.lane_size), 2)
    loop_count = len(sizes) if problem.can_reassociate else problem.parallel_count
    operand_strides = problem.inputs + problem.outer_accesses
    for vector_loop in reversed(range(loop_count)):
        width = min(max_width, 1 << max(sizes[vector_loop] - 1, 1).bit_length())
        row_loops = [loop for loop in reversed(range(problem.parallel_count)) if loop != vector_loop]
        if problem.parallel_count == len(sizes):
            yield Tiling(0, vector_loop, width)
            for loop in row_loops:
                # Without a transpose to gain, the rows of a square tile are only more streams to prefetch.
                transposes = any(strides[loop] == 1 and strides[vector_loop] for strides in operand_strides)
                side = min(width, _MAX_SQUARE_SIDE)
                if transposes and sizes[loop] >= side and side * problem.op_count <= MAX_TILE_OPS:
                    yield Tiling(0, vector_loop, side, 1, loop, side)
                short_tiling = Tiling(0, vector_loop, width, 1, loop, sizes[loop])
                if any(_interleaves_rows(short_tiling, strides) for strides in problem.outer_accesses):
                    yield short_tiling
            continue
        row_candidates = [(None, 1), *product(row_loops, range(2, _MAX_UNROLL_FACTOR + 1))]
        vector_counts = range(1, min(math.ceil(sizes[vector_loop] / width), _MAX_UNROLL_FACTOR) + 1)
        for (row_loop, row_count), vector_count in product(row_candidates, vector_counts):
            tile_count = row_count * vector_count
            shared_registers = vector_count + 1 if row_count > 1 else 2
            if tile_count > 1 and (
                tile_count * problem.output_count + shared_registers > machine.register_count
                or tile_count * problem.op_count > MAX_TILE_OPS
                or (row_loop is not None and row_count > sizes[row_loop])
            ):
                continue
            tiling = Tiling(0, vector_loop, width, vector_count, row_loop, row_count)
            yield tiling._replace(packed_input=_select_packed_input(problem, tiling))


def _interleaves_rows(tiling: Tiling, strides: _Strides) -> bool:
    """Return whether a few shuffles make the rows of `tiling` one contiguous part of an operand."""
    return (
        tiling.row_loop is not None
        and tiling.vector_loop is not None
        and strides[tiling.row_loop] == 1
        and strides[tiling.vector_loop] == tiling.row_count <= MAX_SHUFFLED_STRIDE
    )


def _count_reuses(problem: _Problem, tiling: Tiling, strides: _Strides) -> int:
    """Return the number of register tiles that read the same elements of the operand with `strides`."""
    return math.prod(
        [
            math.ceil(problem.sizes[loop] / tiling.get_tile_size(loop))
            for loop in range(problem.parallel_count)
            if strides[loop] == 0
        ]
    )


def _select_packed_input(problem: _Problem, tiling: Tiling) -> int | None:
    assert tiling.vector_loop is not None
    if tiling.vector_loop >= problem.parallel_count:
        return None
    for input_index, strides in enumerate(problem.inputs):
        stride = strides[tiling.vector_loop]
        if stride == 0 or (tiling.row_loop is not None and strides[tiling.row_loop] != 0):
            continue
        is_reused = _count_reuses(problem, tiling, strides) >= _MIN_PACKED_REUSE
        if (is_reused and problem.reduction_length >= _MIN_PACKED_LENGTH) or stride != 1:
            return input_index
    return None


def _estimate_access_cycles(stride: int, width: int, *, can_transpose: bool = False) -> float:
    """Return the cost of loading or storing one vector whose lanes are `stride` elements apart."""
    if 0 <= stride <= MAX_SHUFFLED_STRIDE:
        return max(stride, 0.5) + (stride > 1)
    return 2 + 2 * math.log2(width) if can_transpose else 2.5 * width


def _split_tiles(size: int, tile_size: int, unit: int = 1) -> list[tuple[int, int]]:
    """Return the number of tiles and of `unit`s in each, for the full tiles and for the remainder."""
    full_count, remainder = divmod(size, tile_size)
    return [(full_count, tile_size // unit), *[(1, math.ceil(remainder / unit))] * bool(remainder)]


def _estimate_cycles(problem: _Problem, tiling: Tiling) -> float:
    sizes, width, vector_loop, row_loop = problem.sizes, tiling.width, tiling.vector_loop, tiling.row_loop
    assert vector_loop is not None
    has_reduction, reduces_lanes = problem.parallel_count < len(sizes), vector_loop >= problem.parallel_count
    other_loops = [loop for loop in range(len(sizes)) if loop not in (vector_loop, row_loop)]
    repeat_count = math.prod([sizes[loop] for loop in other_loops])
    input_cycles, cycle_count = [], 0.0
    for input_index, strides in enumerate(problem.inputs):
        is_transposed = not has_reduction and row_loop is not None and strides[row_loop] == 1
        access_cycles = _estimate_access_cycles(strides[vector_loop], width, can_transpose=is_transposed)
        if input_index == tiling.packed_input:
            is_transposed = 1 in strides[problem.parallel_count :] and problem.reduction_length >= width
            copy_cycles = 2 + _estimate_access_cycles(
                strides[vector_loop], width, can_transpose=is_transposed
            )
            indexed_sizes = [size for loop, size in enumerate(sizes) if strides[loop] and loop != vector_loop]
            cycle_count += copy_cycles * math.prod(indexed_sizes) * math.ceil(sizes[vector_loop] / width)
            access_cycles = 1
        elif strides[vector_loop] and has_reduction:
            # The vectors of an operand that is not packed straddle cache lines.
            access_cycles += 1.5
            span = sum([abs(stride) * (size - 1) for stride, size in zip(strides, sizes)])
            if (
                span * problem.lane_size > problem.machine.l2_size
                and _count_reuses(problem, tiling, strides) > 1
            ):
                access_cycles += _CACHE_MISS_CYCLES
        input_cycles.append(access_cycles)
    row_tiles = [(1, 1)] if row_loop is None else _split_tiles(sizes[row_loop], tiling.row_count)
    vector_tiles = _split_tiles(sizes[vector_loop], tiling.get_tile_size(vector_loop), width)
    for (row_tile_count, row_count), (vector_tile_count, vector_count) in product(row_tiles, vector_tiles):
        load_cycles = sum(
            [
                access_cycles
                * (vector_count if strides[vector_loop] else 1)
                * (row_count if row_loop is not None and strides[row_loop] else 1)
                for strides, access_cycles in zip(problem.inputs, input_cycles)
            ]
        )
        # Two units run the body, in which a multiplication fuses with an addition.
        compute_cycles = row_count * vector_count * max(problem.op_count - 1, 1) / 2
        step_cycles = max(compute_cycles, load_cycles, _LATENCY * has_reduction)
        step_cycles += load_cycles / 4 + _LOOP_CYCLES
        cycle_count += repeat_count * row_tile_count * vector_tile_count * step_cycles
    # Of two equally fast tilings, the one with less code wins.
    cycle_count *= 1 + (len(row_tiles) * len(vector_tiles) * tiling.row_count * tiling.vector_count) / 4000

    element_count = math.prod(sizes[: problem.parallel_count])
    if reduces_lanes:
        return cycle_count + element_count * (2 * math.log2(width) + tiling.vector_count + _LATENCY)
    vector_total = element_count // sizes[vector_loop] * math.ceil(sizes[vector_loop] / width)
    outer_cycles = [
        1 if strides[vector_loop] in (0, 1) else 2 if _interleaves_rows(tiling, strides) else 3 * width
        for strides in problem.outer_accesses
    ]
    return cycle_count + vector_total * sum(outer_cycles)
