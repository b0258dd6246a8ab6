"""Decides whether two functions compute the same, by running both on the same inputs.

Floats that are not equal may differ by rounding alone. So both functions are run again with all floats in
`f64`, where reassociation errors become negligible, but a dropped or duplicated element does not.
"""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from typing import Literal, NamedTuple

import numpy as np

from pyopt import limits
from pyopt.execute.constants import find_rounded_constants, generate_perturbations
from pyopt.execute.differences import (
    Tolerance,
    find_outcome_difference,
    has_defined_output,
    has_undefined_result,
)
from pyopt.execute.errors import (
    FailedAssertion,
    ResourceLimitError,
    StepLimitError,
    UndefinedBehavior,
    UnsupportedOpError,
)
from pyopt.execute.layouts import is_memref, may_be_strided
from pyopt.execute.machine import Machine, Settings
from pyopt.execute.numbers import Data, get_float_type, is_float
from pyopt.execute.programs import Outcome, Program
from pyopt.execute.trials import DEFAULT_STEP_BUDGET, Trial, TrialGenerator, is_float_arithmetic
from pyopt.ir import (
    Op,
    PyoptError,
    ShapedType,
    Type,
    are_shapes_compatible,
    f64,
    get_element_type_or_self,
    get_shape,
    registry,
)
from pyopt.ir.symbols import iter_symbol_references
from pyopt.ir.traits import CONSTANT, TERMINATOR

NATIVE_PREFIX = "in native code, "
"""Starts the `reason` of a difference that a native run has shown."""
_REASSOCIATION = Tolerance(1e-10, 1e-13)
_MIN_VARIATION_STEPS = 100_000
"""On a variation, the changed program may take this many steps plus 100 for each step of the original."""


class Verdict(NamedTuple):
    """`reason` says what differs, or why nothing is known. `inputs` are those that show a difference."""

    status: Literal["same", "different", "not checked"]
    reason: str = ""
    inputs: Sequence[Data] = ()
    error: PyoptError | None = None
    """What prevented the check."""
    is_vacuous: bool = False
    """Whether it is "not checked" only because any results would be correct."""

    @staticmethod
    def from_error(error: UndefinedBehavior | UnsupportedOpError) -> Verdict:
        """Return the verdict for a comparison that `error` has prevented."""
        reason = error.diagnostic.message
        if isinstance(error, UndefinedBehavior):
            reason = (
                f"no valid input was found; the last run stopped at {error.diagnostic.location}: {reason}"
            )
        return Verdict("not checked", reason, error=error)

    @property
    def details(self) -> str:
        """A message suffix with a summary of `inputs`, and `reason`."""
        input_texts = [
            f"[{'x'.join(map(str, data.shape))}]" if data.ndim else str(data) for data in self.inputs
        ]
        return (f" on the inputs ({', '.join(input_texts)})" if input_texts else "") + f": {self.reason}"


class PassedTrials:
    """Summarizes the trials that have shown no difference."""

    def __init__(self) -> None:
        self.count = 0
        self._has_undefined_result = self._has_defined_output = False

    def add_trial(self, trial: Trial) -> None:
        self.count += 1
        # Overlapping arguments differ from their inputs without any store.
        if not self._has_defined_output and not trial.layout.shifts:
            self._has_undefined_result |= has_undefined_result(trial.expected)
            self._has_defined_output = has_defined_output(trial.expected, trial.inputs)

    def get_verdict(self) -> Verdict:
        """Return "same", unless any results would have passed."""
        if self._has_undefined_result and not self._has_defined_output:
            return Verdict(
                "not checked", "the results of the original are entirely undefined", is_vacuous=True
            )
        return Verdict("same")


Pairing = Callable[[Program, Program], tuple[Program, Program] | None]
_pairings: list[Pairing] = []


def pairing(function: Pairing) -> Pairing:
    """Register `function`, which adapts two programs for comparison, or returns `None` if it does not apply.

    It sets their `runner` and `input_types`: to shard the inputs of a partitioned function and join its
    results, say. Put it with the semantics of a dialect that occurs in one of the two modules.
    """
    _pairings.append(function)
    return function


def find_reachable_symbols(program: Program, *, through_functions: bool = True) -> list[Op]:
    """Return the function of `program` and the symbols that it references transitively."""
    visited: dict[Op, None] = {program.function: None}
    worklist = list(visited)
    for root in worklist:
        for op in root.walk_materialized():
            for reference in iter_symbol_references(op):
                symbol = program.symbols.find(op, reference)
                # A kernel runs only through its launch, so it counts as a part of the launching function.
                is_kernel = symbol is not None and symbol.name == "gpu.func"
                if (
                    symbol
                    and symbol not in visited
                    and (through_functions or is_kernel or not symbol.regions)
                ):
                    visited[symbol] = None
                    worklist.append(symbol)
    return worklist


def _is_same_data(a: Type, b: Type) -> bool:
    is_ranked = isinstance(a, ShapedType) and isinstance(b, ShapedType)
    return get_element_type_or_self(a) is get_element_type_or_self(b) and (
        not is_ranked or are_shapes_compatible(get_shape(a), get_shape(b))
    )


def _is_constant_op(op: Op) -> bool:
    """Return whether `op` of an implied body has a constant or a type that its named op does not show."""
    return bool(op.traits & CONSTANT)


def find_pairing(before: Program, after: Program) -> tuple[Program, Program] | None:
    """Return `before` and `after` as adapted by the first registered pairing that applies, or `None`."""
    return next(filter(None, (pair_programs(before, after) for pair_programs in _pairings)), None)


def collect_ops(program: Program) -> list[Op]:
    """Return the ops that `program` can reach, and import the semantics of their dialects."""
    ops = [op for root in find_reachable_symbols(program) for op in root.walk(_is_constant_op)]
    for dialect in {op.dialect for op in ops}:
        registry.import_dialect_module("pyopt.execute.{}", dialect)
    return ops


def get_result_buffer_types(old: Sequence[Type], new: Sequence[Type]) -> Sequence[Type]:
    """Return the output arguments that replace results, given the `old` and the `new` argument types.

    Raise `UnsupportedOpError` if the types differ in another way than by bufferization.
    """
    added_types = new[len(old) :]
    if (
        len(new) < len(old)
        or not all(map(_is_same_data, old, new))
        or not all(is_memref(value_type) and None not in get_shape(value_type) for value_type in added_types)
    ):
        raise UnsupportedOpError("the types of its arguments have changed")
    return added_types


def _check_result_layouts(old: Sequence[Type], new: Sequence[Type]) -> None:
    """Raise `UnsupportedOpError` if a memref among the `old` result types has had its layout normalized."""
    for old_type, new_type in zip(old, new) if len(old) == len(new) else ():
        if may_be_strided(old_type) and is_memref(new_type) and not _is_same_data(old_type, new_type):
            raise UnsupportedOpError(f"the result type {old_type} has become {new_type}")


def make_result_buffers(buffer_types: Sequence[Type], settings: Settings) -> list[Data]:
    """Return an array of zeros for each of `buffer_types`, within the limits of `settings`."""
    machine = Machine(settings)
    return [
        np.zeros(machine.get_shape(buffer_type), machine.get_dtype(buffer_type))
        for buffer_type in buffer_types
    ]


def is_new_assertion(error: FailedAssertion, original_ops: Sequence[Op]) -> bool:
    """Return whether `error` comes from an assertion that a transform has added to `original_ops`."""
    return all(op.properties.get("msg") != error.text for op in original_ops)


class _Comparison:
    def __init__(
        self, before: Program, after: Program, settings: Settings, seed: int, step_budget: int
    ) -> None:
        self.ops = [collect_ops(before), collect_ops(after)]
        self.before, self.after = find_pairing(before, after) or (before, after)
        self.settings = settings
        self.result_buffers = get_result_buffer_types(self.before.types, self.after.types)
        _check_result_layouts(before.function.function_type.results, after.function.function_type.results)
        self.trials = TrialGenerator(self.before, self.after, self.ops, settings, seed, step_budget)
        self._max_changed_steps = 0

    def run_after(self, trial: Trial, settings: Settings) -> Outcome:
        result_arrays = make_result_buffers(self.result_buffers, settings)
        return self.after.run([*trial.inputs, *result_arrays], settings, trial.layout)

    def find_difference(self, trial: Trial) -> str | None:
        """Return a description of how the changed program differs on `trial`, beyond rounding."""
        expected, settings = trial.expected, self.settings
        termination_bound = self._get_termination_bound(expected)
        if termination_bound:
            settings = settings._replace(max_steps=termination_bound, max_op_steps=math.inf)
        elif trial.is_variation:
            max_steps = _MIN_VARIATION_STEPS + 100 * expected.machine.steps
            settings = settings._replace(max_steps=min(settings.max_steps, max_steps))
        try:
            actual = self.run_after(trial, settings)
        except UndefinedBehavior as error:
            if self._is_invalid_input(error, expected):
                raise
            return f"it now stops at {error.diagnostic.location}: {error.diagnostic.message}"
        except StepLimitError:
            if not termination_bound:
                raise
            return (
                f"it does not finish within {termination_bound} steps,"
                f" although the original takes {expected.machine.steps}"
            )
        self.trials.steps += actual.machine.steps
        self._max_changed_steps = max(self._max_changed_steps, actual.machine.steps)
        difference = find_outcome_difference(expected, actual)
        if difference is None or not self._has_floats():
            return difference
        if self._approximates_math():
            return self._find_difference_in_own_precision(trial, actual)
        wide_settings = settings._replace(wide_floats=True)
        try:
            original_settings = wide_settings._replace(checks_assumptions=trial.is_variation)
            wide_expected = self.before.run(trial.inputs, original_settings, trial.layout)
            wide_actual = self.run_after(trial, wide_settings)
        except UnsupportedOpError, UndefinedBehavior:
            return self._find_difference_in_own_precision(trial, actual)
        tolerance = _REASSOCIATION._replace(absolute=_REASSOCIATION.absolute * trial.magnitude**2)
        if find_outcome_difference(wide_expected, wide_actual, tolerance) is None:
            return None
        # A folded constant was rounded to its type, unlike in the wide run of the original.
        margins = self._measure_rounding_margins(trial, wide_settings, wide_actual)
        if margins and not all(
            find_outcome_difference(
                old_outcome, new_outcome, tolerance._replace(margins=dict(zip(new_outcome.arrays, margins)))
            )
            for old_outcome, new_outcome in ((wide_expected, wide_actual), (expected, actual))
        ):
            return None
        return difference

    def _get_termination_bound(self, expected: Outcome) -> int | None:
        """Return the steps past which the changed program counts as endless, if a run may take that many.

        The bound allows for lowering each op of the run `expected` to loops over its elements, and for ten
        times the longest run so far. Before the first run, the changed program's overhead is unknown.
        """
        machine = expected.machine
        lowered_steps = machine.steps * (100 + 10 * machine.max_batch_size)
        bound = _MIN_VARIATION_STEPS + max(lowered_steps, 10 * self._max_changed_steps)
        is_affordable = bound <= min(self.settings.max_steps, limits.MAX_CHECK_STEPS)
        return bound if self._max_changed_steps and is_affordable else None

    def _approximates_math(self) -> bool:
        """Return whether a math op has become code on the bits of floats, which is wrong in a wider type."""
        old_op_counts, new_op_counts = [Counter([op.name for op in ops]) for ops in self.ops]
        has_fewer_math_ops = any(name.startswith("math.") for name in old_op_counts - new_op_counts)
        return has_fewer_math_ops and new_op_counts["arith.bitcast"] > old_op_counts["arith.bitcast"]

    def _find_difference_in_own_precision(self, trial: Trial, actual: Outcome) -> str | None:
        """Like `find_difference` on `trial`, but allow 8 units of rounding instead of a rerun in `f64`."""
        relative_tolerance = 2.0 ** (3 - get_arithmetic_precision([*self.ops[0], *self.ops[1]]))
        tolerance = Tolerance(relative_tolerance, relative_tolerance * (trial.magnitude**2 - 1))
        return find_outcome_difference(trial.expected, actual, tolerance)

    def _measure_rounding_margins(self, trial: Trial, wide_settings: Settings, actual: Outcome) -> list[Data]:
        """Return, for each array of `actual`, the error that rounding the new constants can cause.

        The changed program runs again with those constants perturbed, so that an element that does not
        depend on them gets no margin.
        """
        old_constants, new_constants = map(find_rounded_constants, self.ops)
        old_keys = set(old_constants.values())
        rounded_constants = [attribute for attribute, key in new_constants.items() if key not in old_keys]
        if not rounded_constants:
            return []
        margins = [np.zeros(array.shape) for array in actual.arrays]
        machine = Machine(wide_settings)
        for perturbation in generate_perturbations(
            {x: machine.decode_constant(x).data for x in rounded_constants}
        ):
            try:
                perturbed_outcome = self.run_after(trial, wide_settings._replace(constants=perturbation))
            except UnsupportedOpError, UndefinedBehavior:
                continue
            for margin, array, perturbed_array in zip(margins, actual.arrays, perturbed_outcome.arrays):
                if is_float(array.data.dtype) and array.shape == perturbed_array.shape:
                    with np.errstate(all="ignore"):
                        np.fmax(margin, abs(array.data - perturbed_array.data), out=margin)
        return margins

    def _is_invalid_input(self, error: UndefinedBehavior, expected: Outcome) -> bool:
        """Return whether `error` only violates an assumption of the transform: a new assertion, or the
        sizes of a hoisted linalg op.
        """
        if isinstance(error, FailedAssertion):
            return is_new_assertion(error, self.ops[0])
        return any(
            op.location is error.diagnostic.location
            and op.dialect == "linalg"
            and not op.traits & TERMINATOR  # An implied body's yield has its op's location.
            and op.block not in expected.machine.reached_blocks
            for op in self.ops[0]
        )

    def _has_floats(self) -> bool:
        return bool(_get_precisions([op for ops in self.ops for op in ops]))


def get_arithmetic_precision(ops: Sequence[Op]) -> int:
    """Return the precision of the narrowest type in which `ops` compute floats, rather than only convert."""
    arithmetic_ops = [
        op for op in ops if is_float_arithmetic(op) or op.dialect == "math" or op.name == "arith.divf"
    ]
    return min(_get_precisions(arithmetic_ops), default=f64.format.precision)


def _get_precisions(ops: Sequence[Op]) -> set[int]:
    """Return the precisions of the floats and complex parts among the operands and results of `ops`."""
    value_types = {value.type for op in ops for value in (*op.operands, *op.results)}
    return {float_type.format.precision for float_type in map(get_float_type, value_types) if float_type}


def compare_programs(
    before: Program,
    after: Program,
    settings: Settings,
    inputs: Sequence[Data] | None = None,
    seed: int = 0,
    step_budget: int = DEFAULT_STEP_BUDGET,
) -> Verdict:
    """Run both programs on `inputs`, or without those on inputs that are generated from `seed`.

    Generation stops after about `step_budget` steps on random inputs, and as many on their variations.
    """
    passed_trials, rejection = PassedTrials(), None
    try:
        comparison = _Comparison(before, after, settings, seed, step_budget)
        trials: Iterable[Trial] = comparison.trials
        if inputs is not None:
            trials = [Trial(list(inputs), comparison.before.run(inputs, settings))]
        for trial in trials:
            try:
                difference = comparison.find_difference(trial)
            except UndefinedBehavior as error:
                rejection = error
                continue
            except ResourceLimitError:
                if not passed_trials.count:
                    raise
                comparison.trials.steps += _MIN_VARIATION_STEPS
                continue
            if difference:
                return Verdict("different", difference + trial.layout.describe(), trial.inputs)
            passed_trials.add_trial(trial)
        if rejection and not passed_trials.count:
            raise rejection
    except (UndefinedBehavior, UnsupportedOpError) as error:
        return Verdict.from_error(error)
    return passed_trials.get_verdict()
