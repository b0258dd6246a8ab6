"""The calls of each function, and whether they are its only uses."""

from pyopt.interfaces.control_flow import CallableOpInterface, CallOpInterface
from pyopt.ir import Op
from pyopt.ir.symbols import (
    SymbolTableCollection,
    get_nearest_symbol_table,
    get_symbol_visibility,
    iter_symbol_references,
)


class CallGraph:
    """The calls between the function definitions that are nested in `root`."""

    def __init__(self, root: Op) -> None:
        ops = root.walk_materialized()
        self.calls: dict[Op, list[Op]] = {
            op: [] for op in ops[1:] if (model := CallableOpInterface.get(op)) and model.get_body().blocks
        }
        """The calls of each function definition."""
        self.callees: dict[Op, Op] = {}
        """The function definition of each call that has one."""
        self.address_taken: set[Op] = set()
        """The functions that are referenced other than as a callee."""
        self._root = root
        symbols = SymbolTableCollection()
        for op in ops if self.calls else ():
            targets = [symbols.lookup(op.parent or op, reference) for reference in iter_symbol_references(op)]
            call = CallOpInterface.get(op)
            if call and (callee := symbols.lookup(op, call.get_callee())) and callee in self.calls:
                self.calls[callee].append(op)
                self.callees[op] = callee
                if callee in targets:
                    targets.remove(callee)
            self.address_taken.update(filter(None, targets))

    def has_only_known_calls(self, function: Op) -> bool:
        """Return whether `function` is a definition that nothing but `calls[function]` can call."""
        if function not in self.calls or function in self.address_taken:
            return False
        visibility, symbol_table = get_symbol_visibility(function), get_nearest_symbol_table(function)
        if visibility == "public" or symbol_table is None or not self._root.contains(symbol_table):
            return False
        return visibility == "private" or self._root.parent is None
