"""Chooses the inputs on which two programs are compared.

Random inputs come first. The rest are variations of those that the two programs suggest: scalars that reach
the remaining blocks, sizes past their tile sizes, values at their constants, the extremes of each type, other
layouts of memref arguments, and a second call.
"""

import copy
import math
from collections.abc import Hashable, Iterable, Iterator, Sequence
from itertools import islice
from typing import NamedTuple

import numpy as np

from pyopt.dialects.global_like import GlobalLike
from pyopt.dialects.linalg import StructuredOp
from pyopt.execute.boundaries import get_extreme_values, get_values_near_constants
from pyopt.execute.constants import Constants
from pyopt.execute.coverage import find_controlling_arguments, get_enclosing_block, iter_conditional_blocks
from pyopt.execute.errors import ResourceLimitError, UndefinedBehavior, UnsupportedOpError
from pyopt.execute.inputs import STYLES, InputSearch, ValidRun, generate_valid_runs
from pyopt.execute.layouts import DEFAULT_LAYOUT, Layout, generate_overlaps, is_memref, may_be_strided
from pyopt.execute.machine import Settings
from pyopt.execute.numbers import Data, get_float_type, get_scalar_type, is_float, wrap_to_type
from pyopt.execute.programs import Outcome, Program
from pyopt.ir import Op, Type, index
from pyopt.ir.traits import CONCURRENT_REGIONS

DEFAULT_STEP_BUDGET = 100_000
"""No further random inputs are tried once the runs have taken this many steps; likewise for variations."""
_TILE_STEPS = 30_000
"""The budget for sizes that reach several tiles."""
_COVERAGE_STEPS = 8000
"""The budget for scalars that reach further blocks."""
_VARIATION_STEPS = 1500
"""The budget for each other kind of variation, of which at least one is run."""
_RUN_OVERHEAD_STEPS = 10
_ELEMENTS_PER_STEP = 500
_MAX_VARIATION_BYTES = 32 << 20
_MAX_VARIED_ELEMENTS = 4 << 20
_REPAIR_ATTEMPTS = 4
_COVERAGE_ATTEMPTS = 16
"""The runs that try to reach one block."""
_SUMMING_OPS = (
    "arith.addf",
    "arith.subf",
    "arith.mulf",
    "math.fma",
    "complex.add",
    "complex.sub",
    "complex.mul",
)


def _assumes_disjoint_buffers(op: Op) -> bool:
    """Return whether `op` may be undefined, by a race or otherwise, if two arguments overlap."""
    return op.name == "memref.distinct_objects" or bool(
        op.traits & CONCURRENT_REGIONS or op.properties.get("restrict")
    )


class Trial(NamedTuple):
    """Inputs on which the original program is defined, and its outcome on them."""

    inputs: list[Data]
    expected: Outcome
    layout: Layout = DEFAULT_LAYOUT
    is_variation: bool = False
    magnitude: float = 1.0
    """The largest finite float input that a regrouped sum may cancel."""


def is_float_arithmetic(op: Op) -> bool:
    """Return whether `op` may add or multiply floats, so that its rounding depends on the grouping."""
    is_reducing = op.dialect == "vector" and op.name.endswith(
        ("reduction", "contract", "scan", "product", "fma")
    )
    return op.name in _SUMMING_OPS or (
        (is_reducing or op.dialect in ("linalg", "shard"))
        and any(get_float_type(value.type) for value in op.operands)
    )


def _may_reduce(op: Op) -> bool:
    """Return whether `op` may accumulate values, or allows reassociation."""
    if isinstance(op, StructuredOp):
        return bool(op.reduction_loops)
    if op.name in ("func.func", "scf.if", "linalg.yield", "linalg.index"):
        return False
    return bool(
        op.regions
        or op.successors
        or op.properties.get("fastmath")
        or (op.dialect in ("vector", "linalg", "shard") and is_float_arithmetic(op))
    )


class TrialGenerator:
    """Generates trials for the programs `before` and `after`, whose ops are `ops[0]` and `ops[1]`.

    The caller adds the steps of its own runs to `steps`, against which the budgets are measured.
    """

    def __init__(
        self,
        before: Program,
        after: Program,
        ops: Sequence[Sequence[Op]],
        settings: Settings,
        seed: int,
        step_budget: int = DEFAULT_STEP_BUDGET,
    ) -> None:
        self.before, self.after, self.ops = before, after, ops
        self.settings = settings
        self.seed = seed
        self.steps = 0
        self._step_budget = step_budget
        self._random = np.random.default_rng(abs(seed))
        self._is_over_limit = False
        self._may_regroup = any(map(_may_reduce, ops[0])) and any(map(is_float_arithmetic, ops[0]))

    def __iter__(self) -> Iterator[Trial]:
        runs: list[ValidRun] = []
        styles = STYLES if self.before.types else STYLES[:1]
        for run in generate_valid_runs(self.before, styles, self.seed, self.settings):
            runs.append(run)
            self.steps += run.outcome.machine.steps
            yield Trial(run.inputs, run.outcome)
            if self.steps > self._step_budget:
                break
        # The run that covers the most elements for its cost, among those that are cheap enough to repeat.
        base_run = min(runs, key=_rank_run)
        if sum([data.size for data in base_run.inputs]) > _MAX_VARIED_ELEMENTS:
            return
        if second_call := self._try_second_call(base_run):
            yield second_call
        if not self.before.types:
            return
        constants = Constants(*self.ops)
        self.steps = 0
        for variations, step_budget in (
            (self._cover_blocks(runs, constants), _COVERAGE_STEPS),
            (self._vary_layouts(base_run), _VARIATION_STEPS),
            (self._vary_values(base_run, None), _VARIATION_STEPS),
            (self._vary_values(base_run, constants), _VARIATION_STEPS),
            (self._vary_tile_counts(runs, constants), _TILE_STEPS),
            (self._vary_boundary_sizes(runs[0], constants), _VARIATION_STEPS),
        ):
            step_limit = self.steps + step_budget
            for trial_index, trial in enumerate(variations):
                if trial:
                    yield trial
                if self.steps > self._step_budget:
                    return
                if self.steps > step_limit and (trial or trial_index > 1):
                    break

    def _run(
        self, inputs: list[Data], max_steps: float, layout: Layout = DEFAULT_LAYOUT, magnitude: float = 1.0
    ) -> Trial:
        """Run the original on `inputs`, for at most `max_steps`, and add the cost to `steps`."""
        settings = self.settings._replace(
            max_steps=min(self.settings.max_steps, max_steps),
            max_bytes=min(
                self.settings.max_bytes,
                _MAX_VARIATION_BYTES + 8 * sum(input_data.nbytes for input_data in inputs),
            ),
            checks_assumptions=True,
        )
        self.steps += _RUN_OVERHEAD_STEPS + sum([data.size for data in inputs]) // _ELEMENTS_PER_STEP
        try:
            outcome = self.before.run(inputs, settings, layout)
        except ResourceLimitError:
            self.steps += int(settings.max_steps) // 4
            raise
        except (ArithmeticError, LookupError, ValueError) as error:
            # A plug-in's semantics may leave it to NumPy to reject operands such as a negative size.
            raise UndefinedBehavior(str(error)) from error
        self.steps += outcome.machine.steps
        return Trial(inputs, outcome, layout, True, magnitude)

    def _try_run(self, base: ValidRun, inputs: list[Data], layout: Layout = DEFAULT_LAYOUT) -> Trial | None:
        """Return the trial for `inputs`, or `None` if the original is undefined or much slower than on
        `base`.
        """
        magnitude = max(map(_get_magnitude, inputs), default=1.0) if self._may_regroup else 1.0
        try:
            return self._run(inputs, 2 * base.outcome.machine.steps + _VARIATION_STEPS, layout, magnitude)
        except UndefinedBehavior, UnsupportedOpError:
            self.steps += base.outcome.machine.steps // 2
            return None

    # Control flow.

    def _cover_blocks(self, runs: Sequence[ValidRun], constants: Constants) -> Iterator[Trial | None]:
        """For each block of the original that `runs` miss, draw the scalars that control it until it runs."""
        scalar_indices = {
            argument_index for argument_index, data in enumerate(runs[0].inputs) if not data.ndim
        }
        if self.before.runner or not scalar_indices:
            return
        block_inputs = {block: run.inputs for run in runs for block in run.outcome.machine.reached_blocks}
        base_run = max(runs, key=lambda run: run.outcome.machine.steps)
        choices: list[Data] = []
        for block in iter_conditional_blocks(self.ops[0]):
            if block in block_inputs or (base_inputs := block_inputs.get(get_enclosing_block(block))) is None:
                continue
            drawn_indices = scalar_indices & find_controlling_arguments(block, self.before.function)
            for _ in range(_COVERAGE_ATTEMPTS if drawn_indices else 0):
                choices = choices or self._choose_values(constants)
                inputs = list(base_inputs)
                for argument_index in sorted(drawn_indices):
                    inputs[argument_index] = self._draw_scalar(argument_index, choices[argument_index])
                trial = self._try_run(base_run, inputs)
                if trial and block in (reached_blocks := trial.expected.machine.reached_blocks):
                    block_inputs = dict.fromkeys(reached_blocks, inputs) | block_inputs
                    yield trial
                    break
                if trial is None:
                    # A zero may be a step or a divisor in `block`.
                    drawn_indices |= {i for i in scalar_indices if not base_inputs[i]}
                yield None

    def _draw_scalar(self, argument_index: int, values: Data) -> Data:
        """Return one of `values` or a small number, at random, for the argument `argument_index`."""
        if values.size and self._random.random() < 0.5:
            return values[self._random.integers(values.size), ...]
        number, scalar_type = self._random.integers(8), get_scalar_type(self.before.types[argument_index])
        return (
            np.asarray(float(number), values.dtype)
            if is_float(values.dtype)
            else wrap_to_type(number, scalar_type)
        )

    # Memory.

    def _try_second_call(self, base: ValidRun) -> Trial | None:
        """Return a trial that starts with the globals that `base` leaves, if a program has mutable ones."""
        has_state = any(isinstance(op, GlobalLike) and not op.constant for ops in self.ops for op in ops)
        if not has_state or self.before.runner or self.after.runner:
            return None
        return self._try_run(base, base.inputs, Layout(is_second_call=True))

    def _vary_layouts(self, base: ValidRun) -> Iterator[Trial | None]:
        old_program, new_program = self.before, self.after
        if old_program.runner or new_program.runner:
            return
        layouts = (
            [Layout(is_strided=True)]
            if any(map(may_be_strided, (*old_program.types, *new_program.types)))
            else []
        )
        if not any(map(_assumes_disjoint_buffers, self.ops[0])):
            candidates = {
                argument_index: old_type
                for argument_index, (old_type, new_type) in enumerate(
                    zip(old_program.types, new_program.types)
                )
                if is_memref(old_type)
                and is_memref(new_type)
                and "llvm.noalias" not in old_program.function.get_argument_attributes(argument_index)
            }
            layouts += islice(generate_overlaps(candidates), 16)
        for layout_index, layout in enumerate(layouts):
            start_steps = self.steps
            yield self._try_run(base, base.inputs, layout)
            if layout_index < 3 and self.steps - start_steps < _TILE_STEPS // 4:
                self.steps = (
                    start_steps  # The first layouts are distinct kinds, so they do not share a budget.
                )

    # Values.

    def _has_extremes(self, element: Type) -> bool:
        """Return whether the limits of `element` are valid inputs.

        Huge floats cancel differently in each grouping of a sum, and affine expressions and loop bounds are
        assumed not to overflow.
        """
        if element is index:
            return all(op.dialect in ("func", "arith", "math") for ops in self.ops for op in ops)
        return not self._may_regroup

    @np.errstate(all="ignore")
    def _choose_values(self, constants: Constants | None) -> list[Data]:
        """Return, for each argument, the values near `constants`, or the extremes of its type if that is
        `None`.
        """
        element_types = [get_scalar_type(value_type) for value_type in self.before.types]
        values = {
            element_type: get_values_near_constants(
                element_type, constants, has_extremes=self._has_extremes(element_type)
            )
            if constants
            else get_extreme_values(element_type, has_extremes=self._has_extremes(element_type))
            for element_type in dict.fromkeys(element_types)
        }
        return [values[element_type] for element_type in element_types]

    def _vary_values(self, base: ValidRun, constants: Constants | None) -> Iterator[Trial | None]:
        """Replace elements of `base.inputs`, until each argument has had each of its values."""
        choices = self._choose_values(constants)
        argument_indices = [
            argument_index
            for argument_index, values in enumerate(choices)
            if values.size and base.inputs[argument_index].size
        ]
        if not argument_indices:
            return
        round_count = max(
            [
                math.ceil(choices[argument_index].size / base.inputs[argument_index].size)
                for argument_index in argument_indices
            ]
        )
        float_indices = [
            argument_index for argument_index in argument_indices if is_float(choices[argument_index].dtype)
        ]

        def try_values(replaced_indices: Iterable[int], round_index: int, mode: str) -> Trial | None:
            inputs = list(base.inputs)
            for argument_index in replaced_indices:
                inputs[argument_index] = self._replace_elements(
                    inputs[argument_index], choices[argument_index], round_index, mode, argument_index
                )
            return self._try_run(base, inputs)

        # One NaN hides the other terms of a sum, and one argument's value may hide another's.
        has_sparse = any(base.inputs[argument_index].size > 1 for argument_index in argument_indices) and any(
            map(_may_reduce, self.ops[0])
        )
        modes = ["dense", *["sparse"] * has_sparse, *["equal", "single"] * (len(argument_indices) > 1)]
        for mode_group in (modes[:2], modes[2:]) if has_sparse else (modes[:1], modes[1:]):
            for round_index in range(round_count):
                for mode in mode_group:
                    trial = None if mode == "single" else try_values(argument_indices, round_index, mode)
                    if trial is None and mode == "dense" and 0 < len(float_indices) < len(argument_indices):
                        trial = try_values(float_indices, round_index, mode)
                    if mode == "single" or (trial is None and mode == "dense" and len(argument_indices) > 1):
                        for argument_index in argument_indices:
                            yield try_values([argument_index], round_index, "dense")
                    else:
                        yield trial

    def _replace_elements(
        self, data: Data, values: Data, round_index: int, mode: str, argument_index: int
    ) -> Data:
        """Return `data` with elements from `values`; successive rounds continue through `values`.

        In the mode `sparse` one element is replaced. In `dense` all are, in an order that depends on the
        argument's `argument_index`; in `equal` the order is the same for all arguments.
        """
        if mode == "sparse":
            new_data = data.copy()
            new_data.flat[self._random.integers(data.size)] = values[
                (round_index + argument_index) % values.size
            ]
            return new_data
        start_index = round_index * data.size
        indices = np.arange(start_index, start_index + data.size)
        if mode == "dense" and argument_index:
            # Each pass through `values` pairs them with different values of the first argument.
            permutation = np.random.default_rng([abs(self.seed), argument_index]).permutation(values.size)
            return values[permutation[(indices + indices // values.size) % values.size]].reshape(data.shape)
        return values[indices % values.size].reshape(data.shape)

    # Sizes.

    def _try_sizes(
        self, base: ValidRun, sizes: dict[Hashable, int], fixed: Iterable[Hashable], max_steps: int
    ) -> Trial | None:
        """Return a trial with `sizes` for the unknowns of `base`. Those not in `fixed` may be adjusted to
        fit.
        """
        search: InputSearch = copy.copy(base.search)
        search.unknowns, search.fixed = base.search.unknowns | sizes, set(fixed)
        search.machine = copy.copy(search.machine)
        search.machine.settings = self.settings._replace(max_bytes=_MAX_VARIATION_BYTES // 8)
        self._is_over_limit = False
        for _ in range(_REPAIR_ATTEMPTS):
            try:
                return self._run(search.propose_inputs(), max_steps)
            except UndefinedBehavior as error:
                self.steps += base.outcome.machine.steps // 2
                if not search.repair_sizes(error):
                    break
            except UnsupportedOpError:
                self._is_over_limit = True
                break
        return None

    def _vary_tile_counts(self, runs: Sequence[ValidRun], constants: Constants) -> Iterator[Trial | None]:
        """Make each unknown in turn span three of the largest tiles in `constants` and a remainder."""
        # Fractions keep long products finite.
        base_run = next((run for run in runs if run.search.style.numbers == "mixed"), runs[0])
        unknowns = base_run.search.unknowns
        small_sizes = {key: min(max(size, 2), 3) for key, size in unknowns.items()}
        tile_sizes = sorted(constants.sizes)
        for key in unknowns:
            tested_sizes = [run.search.unknowns[key] for run in runs]
            while tile_sizes and not any(
                size > 3 * tile_sizes[-1] and size % tile_sizes[-1] for size in tested_sizes
            ):
                tile = tile_sizes[-1]
                size = 3 * tile + (tile + 1) // 2
                # The original may require equal sizes, or a multiple of the tile size.
                for sizes in (small_sizes | {key: size}, dict.fromkeys(unknowns, size), {key: 4 * tile}):
                    trial = self._try_sizes(base_run, sizes, [key], _TILE_STEPS // 2)
                    if trial or self._is_over_limit:
                        break
                yield trial
                if trial or not self._is_over_limit:
                    break
                tile_sizes = [smaller_tile for smaller_tile in tile_sizes if 2 * smaller_tile <= tile]

    def _vary_boundary_sizes(self, base: ValidRun, constants: Constants) -> Iterator[Trial | None]:
        """Set the unknowns of `base` to zero and one, and to each of `constants` and its neighbors."""
        unknowns = base.search.unknowns
        max_steps = 2 * base.outcome.machine.steps + _VARIATION_STEPS
        boundary_sizes = [size + offset for size in constants.sizes for offset in (0, 1, -1)]
        for size in dict.fromkeys([0, *boundary_sizes, 1]):
            for key in unknowns:
                yield self._try_sizes(base, {key: size}, [key], max_steps)


def _rank_run(run: ValidRun) -> tuple[int, int]:
    """Return the sort key of `run`: among runs cheap to repeat, the one with the most elements is first."""
    element_count = sum([data.size for data in run.inputs])
    cost = run.outcome.machine.steps + element_count // _ELEMENTS_PER_STEP
    return max(cost, _VARIATION_STEPS // 8), -element_count


def _get_magnitude(data: Data) -> float:
    """Return the largest finite magnitude in `data` if it holds floats, and at least 1."""
    if not is_float(data.dtype):
        return 1.0
    magnitudes = abs(data.astype(complex))
    return float(magnitudes.max(initial=1.0, where=np.isfinite(magnitudes)))
