"""The instrument behind `--verify-semantics`."""

from collections.abc import Iterator
from contextlib import contextmanager

lazy from pyopt.execute.native_runs import NativeRunner
lazy from pyopt.execute.semantics_checker import SemanticsChecker
lazy from pyopt.ir import Op
lazy from pyopt.passes.pipeline import PassInvocation
lazy from pyopt.schedule.instruments import instrument_transforms


class SemanticsCheck:
    """Fails at the first pass, or transform op, that changes what a function computes.

    `seed` determines the inputs. A function that cannot be checked is an error if `strict`, else a warning.
    `native_runner` runs what the executor cannot: see `pyopt.backend.find_native_runner`.
    """

    def __init__(
        self, seed: int = 0, *, strict: bool = False, native_runner: NativeRunner | None = None
    ) -> None:
        self._checker = SemanticsChecker(seed, strict=strict, native_runner=native_runner)

    @contextmanager
    def __call__(self, step: PassInvocation, op: Op) -> Iterator[None]:
        checker = self._checker
        with (
            checker.around_pass(str(step), op),
            instrument_transforms(checker.around_transform_op, listeners=[checker.edits]),
        ):
            yield
