"""Generates function arguments, and searches for dynamic sizes on which the function is defined."""

import math
from collections.abc import Hashable, Iterator, Sequence
from random import Random
from typing import NamedTuple

import numpy as np

from pyopt.execute.errors import ResourceLimitError, SizeMismatch, UndefinedBehavior, UnsupportedOpError
from pyopt.execute.machine import Machine, Settings
from pyopt.execute.numbers import Data, get_dtype, round_float, wrap_to_type
from pyopt.execute.programs import Outcome, Program
from pyopt.execute.sizes import SizeClasses
from pyopt.ir import (
    ComplexType,
    ContainerType,
    FloatType,
    MemRefType,
    PyoptError,
    ShapedType,
    Type,
    VectorType,
    get_element_type_or_self,
    i1,
    index,
)


class InputStyle(NamedTuple):
    """One way to choose inputs."""

    sizes: Sequence[int]
    """For dynamic dimensions and `index` arguments."""
    numbers: str
    """`integers`, `mixed` (fractions) or `positive`."""


STYLES = (
    InputStyle((3, 5, 7, 11, 13), "integers"),
    InputStyle((1, 1, 2, 3, 4, 6), "mixed"),
    InputStyle((8, 9, 16, 17, 19, 33, 37), "positive"),
)

_UNRANKED_RANK = 2
_DYNAMIC_ELEMENTS = 5000
"""The dynamic sizes of one argument are first chosen to multiply to about this, at most."""
_PERIOD = 65_521
"""Large inputs repeat after this many numbers: a prime, so that no tile or row lines up with it."""
_ATTEMPTS = 60
"""Runs that the search for one valid input may take, besides one for each dynamic size."""


def _get_declared_shape(value_type: Type) -> Sequence[int | None]:
    if isinstance(value_type, ShapedType):
        return value_type.shape
    return [None] * _UNRANKED_RANK if isinstance(value_type, ContainerType) else ()


class InputSearch:
    """Proposes arguments, and changes the sizes in them after each run that turns out undefined.

    `unknowns` has a number for each set of equal dynamic sizes and `index` arguments. After a
    `SizeMismatch`, unknowns equal to its actual size are set to the expected size, or the reverse.
    """

    def __init__(self, machine: Machine, program: Program, style: InputStyle, seed: int) -> None:
        self.machine = machine
        self.types = program.types
        self.style = style
        self.random = Random(f"{seed} {style.numbers}")
        self.failures = 0
        self.fixed: set[Hashable] = set()
        self.uses_small_integers = False
        """Whether integers are kept small enough to serve as indices."""
        self.slots: list[list[Hashable]] = []
        """For each argument, its sizes or its own value: numbers, and keys of `unknowns`."""
        size_classes = SizeClasses(program.function)
        for value, value_type in zip(program.function.body.entry.arguments, self.types):
            sizes = [
                (value, dim) if size is None else size
                for dim, size in enumerate(_get_declared_shape(value_type))
            ]
            self.slots.append(
                [size_classes.find(size) for size in ([value] if value_type is index else sizes)]
            )
        self.windows = size_classes.windows
        dimensions = {
            key for keys, value_type in zip(self.slots, self.types) if value_type is not index for key in keys
        }
        self.unknowns = self._guess_sizes()
        self.indices = [key for key in self.unknowns if key not in dimensions]

    def _guess_sizes(self) -> dict[Hashable, int]:
        unknowns: dict[Hashable, int] = {}
        for slots, value_type in sorted(
            zip(self.slots, self.types),
            key=lambda slots_and_type: (slots_and_type[1] is index, -len(slots_and_type[0])),
        ):
            keys = [key for key in slots if not isinstance(key, int)]
            max_size = _DYNAMIC_ELEMENTS ** (1 / max(len(keys), 1))
            sizes = [size for size in self.style.sizes if size <= max_size] or [2, 3]
            for key in keys:
                unknowns.setdefault(key, self.random.choice([0, *sizes] if value_type is index else sizes))
        return unknowns

    @np.errstate(all="ignore")
    def propose_inputs(self) -> list[Data]:
        generator = np.random.default_rng(self.random.getrandbits(64))
        arguments = []
        for slots, value_type in zip(self.slots, self.types):
            element_type = get_element_type_or_self(value_type)
            shape = [key if isinstance(key, int) else self.unknowns[key] for key in slots]
            if value_type is index:
                arguments.append(np.asarray(shape[0], np.int64))
                continue
            if isinstance(value_type, VectorType):
                shape = list(self.machine.get_shape(value_type))
            elif isinstance(element_type, VectorType) and isinstance(value_type, MemRefType):
                shape, element_type = (
                    [*shape, *self.machine.get_shape(element_type)],
                    element_type.element_type,
                )
            arguments.append(
                self._generate_numbers(
                    generator, element_type, self.machine.check_allocation(shape, get_dtype(element_type))
                )
            )
        return arguments

    def _generate_numbers(
        self, generator: np.random.Generator, value_type: Type, shape: tuple[int, ...]
    ) -> Data:
        """Return random numbers of `shape`. None is zero, so that each element affects a sum."""
        number_kind = self.style.numbers

        def sample_from(choices: Data) -> Data:
            indices = generator.integers(0, len(choices), min(math.prod(shape), _PERIOD))
            return np.resize(choices[indices], shape)

        if isinstance(value_type, ComplexType):
            real, imaginary = [
                self._generate_numbers(generator, value_type.element_type, shape) for _ in range(2)
            ]
            return np.asarray(real + 1j * imaginary, get_dtype(value_type))
        if isinstance(value_type, FloatType):
            if number_kind == "integers":
                choices = np.array([sign * size for sign in (1.0, -1.0) for size in range(1, 8)])
            else:
                choices = generator.uniform(0.25, 2, 1024) * (
                    1 if number_kind == "positive" else np.tile([1, -1], 512)
                )
            return sample_from(round_float(choices, get_dtype(value_type)))
        if self.uses_small_integers:
            integers = ([0, 1], [1, 2], [0, 1], [0], [1])[self.failures % 5]
        elif value_type is i1:
            integers = [0, 1]
        elif value_type is index or number_kind == "positive":
            integers = list(range(value_type is not index, 6))
        else:
            integers = [
                sign * size for sign in (1, -1) for size in range(1, 10 if number_kind == "integers" else 100)
            ]
        return sample_from(wrap_to_type(np.array(integers, object), value_type))

    @property
    def is_exhausted(self) -> bool:
        """Whether there are no sizes to vary and all kinds of numbers have been tried."""
        return not self.unknowns and self.failures > 7

    def adapt_to_error(self, error: UndefinedBehavior) -> None:
        self.failures += 1
        rng = self.random
        if self.failures % 12 and self.repair_sizes(error):
            return
        self.uses_small_integers = self.failures > 1
        if rng.random() < 0.3:
            self.unknowns = dict.fromkeys(self.unknowns, rng.choice([1, 2, 4, 8, *self.style.sizes[:2]]))
        elif not self.indices or rng.random() < 0.3:
            self.unknowns = self._guess_sizes()
        for key in self.indices:
            self.unknowns[key] = rng.choice([0, 1, 1, 2, self.unknowns[key]])

    def repair_sizes(self, error: UndefinedBehavior) -> bool:
        """Change unknowns that are not `fixed` as `error` suggests, and return whether any has changed."""
        if not isinstance(error, SizeMismatch):
            return False
        rng, unknowns, actual, expected_size = self.random, self.unknowns, error.actual, error.expected
        adjustable_keys = [key for key in unknowns if key not in self.fixed]
        for old_size, new_size in ((actual, expected_size), (expected_size, actual)):
            matching_keys = [key for key in adjustable_keys if unknowns[key] == old_size]
            if matching_keys and 0 <= new_size <= _DYNAMIC_ELEMENTS:
                # Unknowns may be equal by chance, so not all of them always move.
                matching_keys = [key for key in matching_keys if key in self.windows] or rng.sample(
                    matching_keys, rng.choice([1, len(matching_keys)])
                )
                unknowns.update(dict.fromkeys(matching_keys, new_size))
                return True
        if adjustable_keys and rng.random() < 0.5:
            key = rng.choice(adjustable_keys)
            unknowns[key] = min(max(unknowns[key] + rng.choice([1, -1]) * (expected_size - actual), 1), 256)
            return True
        return False


class ValidRun(NamedTuple):
    """Inputs on which a program is defined, its outcome, and the search that proposed them."""

    inputs: list[Data]
    outcome: Outcome
    search: InputSearch


def generate_valid_runs(
    program: Program, styles: Sequence[InputStyle], seed: int, settings: Settings
) -> Iterator[ValidRun]:
    """Yield, for each of `styles`, a run on which `program` is defined. Raise an error if there is none.

    The search ends once the runs with undefined behavior have together exceeded `settings.max_steps`.
    """
    failure: PyoptError | None = None
    has_run = False
    run_steps = failed_steps = 0

    def record_progress(steps: int) -> None:
        nonlocal run_steps
        run_steps = steps
        if settings.progress:
            settings.progress(steps)

    for style_index, style in enumerate(styles):
        search = InputSearch(Machine(settings), program, style, seed + style_index)
        max_attempts = (_ATTEMPTS + len(search.unknowns)) // (3 if has_run else 1) if program.types else 1
        for _ in range(max_attempts):
            if failed_steps > settings.max_steps:
                break
            run_steps = 0
            try:
                inputs = search.propose_inputs()
                outcome = program.run(inputs, settings._replace(progress=record_progress))
            except UndefinedBehavior as error:
                failure, failed_steps = error, failed_steps + run_steps
                search.adapt_to_error(error)
                if search.is_exhausted:
                    break
            except ResourceLimitError as error:
                if has_run:
                    return
                if style_index or not search.unknowns:
                    raise error.set_default_location(program.function.location) from None
                failure = error
                break
            except UnsupportedOpError as error:
                raise error.set_default_location(program.function.location) from None
            else:
                has_run = True
                yield ValidRun(inputs, outcome, search)
                break
    if failure and not has_run:
        raise failure.set_default_location(program.function.location)


def find_valid_inputs(program: Program, seed: int) -> list[Data]:
    """Return random arguments, generated from `seed`, on which `program` is defined."""
    return next(generate_valid_runs(program, STYLES, seed, Settings())).inputs
