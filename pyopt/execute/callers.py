"""Finds the callers of changed functions, which pass them inputs that generated ones may miss."""

from collections import Counter
from collections.abc import Iterable, Iterator

from pyopt.dialects.func import CallOp, ConstantOp
from pyopt.dialects.function_like import FunctionLike
from pyopt.execute.machine import Symbols
from pyopt.execute.programs import collect_functions
from pyopt.ir import Op

_MAX_RERUNS = 4
"""How often one transform reruns one caller. Without a limit, many callees would take quadratic time."""


class CallGraph:
    """The callers of each function under `root`."""

    def __init__(self, root: Op) -> None:
        self.root = root
        self.names = {function: name for name, function in collect_functions(root).items()}
        self._callers: dict[Op | None, dict[FunctionLike, None]] = {}
        self._run_counts: Counter[tuple[str, FunctionLike]] = Counter()
        self.add_calls(self.names)

    def add_calls(self, functions: Iterable[FunctionLike]) -> None:
        """Record the calls that `functions` now contain."""
        symbols = Symbols()
        for function in functions:
            for op in function.walk_materialized():
                if isinstance(op, CallOp | ConstantOp):
                    callee = symbols.find(op, op.callee if isinstance(op, CallOp) else op.function)
                    self._callers.setdefault(callee, {})[function] = None
                elif op.name == "llvm.call" and (name := op.properties.get("callee")):
                    self._callers.setdefault(symbols.find(op, name), {})[function] = None

    def get_callers(self, function: FunctionLike) -> list[FunctionLike]:
        """Return the functions under `root` that call `function`, other than itself."""
        callers = self._callers.get(function, ())
        return [caller for caller in callers if caller is not function and caller in self.names]

    def find_callers(self, functions: Iterable[FunctionLike], label: str) -> Iterator[FunctionLike]:
        """Yield the direct and indirect callers of `functions` that the transform `label` has yet to run."""
        worklist = list(functions)
        visited = set(worklist)
        for function in worklist:
            for caller in self.get_callers(function):
                if caller not in visited and self._run_counts[label, caller] < _MAX_RERUNS:
                    visited.add(caller)
                    worklist.append(caller)
                    self._run_counts[label, caller] += 1
                    yield caller
