"""Finds where the outcomes of two runs differ. What the first leaves undefined, the second may fill in."""

import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from pyopt.execute.layouts import is_memref
from pyopt.execute.machine import PRINTED_VALUE
from pyopt.execute.numbers import Data, is_float, to_double
from pyopt.execute.programs import Outcome
from pyopt.execute.values import Array
from pyopt.ir import TensorType, UnrankedTensorType
from pyopt.ir.diagnostics import format_count


class Tolerance(NamedTuple):
    """Floats may be off by `relative` times their size, or a typical one if larger, plus `absolute`."""

    relative: float = 0.0
    absolute: float = 0.0
    margins: Mapping[Array, Data] | None = None
    """For arrays of either run, a further allowance for each element."""
    outlier_fraction: float = 0.0
    """The share of the elements of an array that may differ by any amount."""


EXACT = Tolerance()


def _get_mismatch_mask(expected: Data, actual: Data, tolerance: Tolerance, margin: Data | None) -> Data:
    is_unequal = np.asarray(expected != actual)
    if not is_float(expected.dtype) or not is_unequal.any():
        return is_unequal
    a, b = to_double(expected), to_double(actual)
    is_unequal = is_unequal & ~(np.isnan(a) & np.isnan(b))
    if tolerance is EXACT:
        return is_unequal
    allowed_error: Data | float = tolerance.absolute
    if tolerance.relative:
        sizes = abs(a[np.isfinite(a) & (a != 0)])
        allowed_error = allowed_error + tolerance.relative * np.maximum(
            abs(a), np.median(sizes) if sizes.size else 0
        )
    if margin is not None and margin.shape == a.shape:
        allowed_error = allowed_error + margin
    return is_unequal & ~(np.isfinite(a) & (abs(a - b) <= allowed_error))


def find_array_difference(
    expected: Array, actual: Array, tolerance: Tolerance, outcome: Outcome
) -> str | None:
    """Return a clause that describes how `actual`, an array of `outcome`, differs from `expected`, or
    `None`.
    """
    if expected.shape != actual.shape:
        return f"has the shape {list(actual.shape)} instead of {list(expected.shape)}"
    if is_float(expected.data.dtype) != is_float(actual.data.dtype):
        return f"holds {actual.data.dtype} instead of {expected.data.dtype}"
    margins = tolerance.margins or {}
    margin = margins.get(actual, margins.get(expected))
    mismatch_mask = _get_mismatch_mask(expected.data, actual.data, tolerance, margin)
    if actual.undefined is not None:
        mismatch_mask = mismatch_mask | (actual.undefined != 0)
    if expected.undefined is not None:
        mismatch_mask = mismatch_mask & (expected.undefined == 0)
    if np.count_nonzero(mismatch_mask) <= tolerance.outlier_fraction * mismatch_mask.size:
        return None
    first_index = tuple(np.argwhere(mismatch_mask)[0].tolist())
    actual_text = str(actual.data[first_index])
    if cause_id := actual.causes[first_index]:
        op_name, description, _ = outcome.machine.causes[cause_id - 1]
        actual_text = f"undefined ({description}, by '{op_name}')"
    text = f"is {actual_text} instead of {expected.data[first_index]!s}"
    if first_index:
        text = f"at {list(first_index)} {text}; {mismatch_mask.sum()} of {mismatch_mask.size} elements differ"
    wide_dtype = complex if is_float(expected.data.dtype) else object
    max_error = np.max(
        abs(expected.data[mismatch_mask].astype(wide_dtype) - actual.data[mismatch_mask].astype(wide_dtype))
    )
    if cause_id or not max_error <= sys.float_info.max:
        return text
    return f"{text}, by {'up to ' if first_index else ''}{max_error:.6g}"


def _find_result_buffers(expected: Outcome, actual: Outcome, value_index: int) -> list[Array]:
    """Return the memref arguments of `actual` that may replace result `value_index` of `expected`.

    Those are the newly added arguments, the ones that the result already aliased, and for a tensor
    result the ones that were tensors.
    """
    program = expected.program
    argument_types, result_types = program.types, program.function.function_type.results
    is_tensor = value_index < len(result_types) and isinstance(
        result_types[value_index], TensorType | UnrankedTensorType
    )
    return [
        buffer
        for element_index, buffer in actual.buffers.items()
        if buffer.shape == expected.results[value_index].shape
        and (
            element_index >= len(argument_types)
            or element_index in expected.returned_arguments[value_index]
            or (is_tensor and not is_memref(argument_types[element_index]))
        )
    ]


def _pair_results(
    expected: Outcome, actual: Outcome, has_difference: Callable[[Array, Array], object]
) -> Iterator[tuple[Array, Array | None]]:
    """Yield each expected result with the actual one, or with an argument buffer if bufferization dropped
    it.
    """
    returned_values, dropped_count = list(actual.results), len(expected.results) - len(actual.results)
    for value_index, result in enumerate(expected.results):
        if returned_values and (not dropped_count or not has_difference(result, returned_values[0])):
            yield result, returned_values.pop(0)
            continue
        candidates = _find_result_buffers(expected, actual, value_index)
        equal_buffer = next((buffer for buffer in candidates if not has_difference(result, buffer)), None)
        if equal_buffer is None and returned_values:
            yield result, returned_values.pop(0)
        else:
            dropped_count -= 1
            yield result, equal_buffer or (candidates[-1] if candidates else None)


def _pair_globals(expected: Outcome, actual: Outcome) -> Iterator[tuple[str, Array, Array | None]]:
    """Yield the mutable globals that either run accesses. A transform may add globals and remove private
    ones.
    """
    accessed_globals = [op for outcome in (expected, actual) for op in outcome.machine.globals]
    # Native code does not record its accesses.
    accessed_globals += filter(
        None, [expected.program.symbols.find(expected.program.function, name) for name in expected.globals]
    )
    for name, op in {op.properties["sym_name"]: op for op in accessed_globals}.items():
        if not op.properties.get("constant") and (expected_global := expected.get_global(name)):
            actual_global = actual.get_global(name)
            if actual_global or op.properties.get("sym_visibility") != "private":
                yield name, expected_global, actual_global


def _find_text_difference(expected: Outcome, actual: Outcome) -> str | None:
    expected_text, actual_text = ["".join(outcome.machine.printed_text) for outcome in (expected, actual)]
    if expected_text == actual_text:
        return None
    first_index = next(
        (
            element_index
            for element_index, (expected_char, actual_char) in enumerate(zip(expected_text, actual_text))
            if expected_char != actual_char
        ),
        min(len(expected_text), len(actual_text)),
    )
    expected_text, actual_text = [
        text[max(first_index - 20, 0) : first_index + 40].replace(PRINTED_VALUE, "<value>")
        for text in (expected_text, actual_text)
    ]
    return f"it prints {actual_text!r} instead of {expected_text!r}"


@np.errstate(all="ignore")
def find_outcome_difference(expected: Outcome, actual: Outcome, tolerance: Tolerance = EXACT) -> str | None:
    """Return a description of the first difference, or `None`. Signed zeros are equal, and so are all
    NaNs.
    """

    def describe_difference(a: Array, b: Array | None) -> str | None:
        return "is missing" if b is None else find_array_difference(a, b, tolerance, actual)

    result_count = len(expected.results)
    if len(actual.results) > result_count:
        if actual.program.function.sym_visibility != "private":
            return f"it returns {format_count(len(actual.results), 'result')} instead of {result_count}"
        # A private function may gain results, such as the ownership flags of its buffers.
        actual = actual._replace(results=actual.results[:result_count])
    if len(expected.printed) != len(actual.printed):
        return f"{len(actual.printed)} values are printed instead of {len(expected.printed)}"
    labeled_pairs = [
        (f"result #{element_index}", *result_pair)
        for element_index, result_pair in enumerate(_pair_results(expected, actual, describe_difference))
    ]
    # Bufferization may compute in the memory of a writable tensor.
    overwritten_buffers = expected.writable_buffers - actual.writable_buffers
    labeled_pairs += [
        (f"argument #{element_index}", buffer, actual.buffers.get(element_index))
        for element_index, buffer in expected.buffers.items()
        if element_index not in overwritten_buffers
    ]
    labeled_pairs += [
        (f"printed value #{element_index}", *result_pair)
        for element_index, result_pair in enumerate(zip(expected.printed, actual.printed))
    ]
    labeled_pairs += [
        (f"@{name}", old_global, new_global)
        for name, old_global, new_global in _pair_globals(expected, actual)
        if name not in overwritten_buffers
    ]
    difference = next(
        (f"{subject} {text}" for subject, a, b in labeled_pairs if (text := describe_difference(a, b))), None
    )
    return difference or _find_text_difference(expected, actual)


def has_undefined_result(outcome: Outcome) -> bool:
    return any(result.causes.any() for result in outcome.results)


def has_defined_output(outcome: Outcome, inputs: Sequence[Data]) -> bool:
    """Return whether `outcome`, the run on `inputs`, has a defined result element or a side effect."""
    return (
        any(not result.causes.all() for result in outcome.results)
        or any(outcome.machine.printed_text)
        or any(not op.properties.get("constant") for op in outcome.machine.globals)
        or any(
            (_get_mismatch_mask(inputs[index], buffer.data, EXACT, None) & (buffer.causes == 0)).any()
            for index, buffer in outcome.buffers.items()
        )
    )
