"""Keeps a copy of the IR, and finds the functions that have changed since."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import zip_longest

from pyopt.dialects.function_like import FunctionLike
from pyopt.execute.comparison import find_reachable_symbols
from pyopt.execute.machine import Symbols
from pyopt.execute.programs import Program, collect_functions, is_function
from pyopt.ir import Block, Op, Region, Value
from pyopt.ir.traits import SYMBOL_TABLE, TERMINATOR
from pyopt.rewrite import Listener

Change = tuple[str, Program, Program]
"""The name of a function, and the function before and after."""

_ONLY_FUNCTIONS = "only a 'func.func' can be run"


def is_structurally_equivalent(lhs: Op, rhs: Op) -> bool:
    """Return whether `lhs` and `rhs` are structurally equivalent, ignoring discardable attributes."""
    return OperationEquivalence().match(lhs, rhs)


class OperationEquivalence(dict[object, object]):
    """Compares ops structurally, mapping the values and blocks of one to those of the other."""

    def pair(self, lhs: Sequence[object], rhs: Sequence[object]) -> bool:
        return len(lhs) == len(rhs) and all(
            self.setdefault(lhs_item, rhs_item) is rhs_item for lhs_item, rhs_item in zip(lhs, rhs)
        )

    def pair_definitions(self, lhs: Sequence[Value], rhs: Sequence[Value]) -> bool:
        return self.pair(lhs, rhs) and all(
            lhs_value.type is rhs_value.type for lhs_value, rhs_value in zip(lhs, rhs)
        )

    def match(self, a: Op, b: Op) -> bool:
        return (
            (a.name, a.properties, a.segments, len(a.regions))
            == (b.name, b.properties, b.segments, len(b.regions))
            and self.pair(a.operands, b.operands)
            and self.pair(a.successors, b.successors)
            and self.pair_definitions(a.results, b.results)
            and all(map(self.match_regions, a.regions, b.regions))
        )

    def match_regions(self, a: Region, b: Region) -> bool:
        if a.template_block is not None and a.template_block is b.template_block:
            return True
        return self.pair(a.blocks, b.blocks) and all(map(self.match_blocks, a.blocks, b.blocks))

    def match_blocks(self, a: Block, b: Block) -> bool:
        op_pairs = zip_longest(a.ops, b.ops)
        return self.pair_definitions(a.arguments, b.arguments) and all(
            lhs_op and rhs_op and self.match(lhs_op, rhs_op) for lhs_op, rhs_op in op_pairs
        )


def _find_foreign_code(root: Op, prefix: str | None = None) -> dict[str, list[Op]]:
    """Return the code under `root` that is in no `func.func` or `llvm.func`.

    A function of another dialect is listed under its name, and all ops outside functions under "".
    """
    if is_function(root) or root.dialect in ("transform", "pdl", "iree_linalg_transform"):
        return {}
    name = root.properties.get("sym_name")
    if isinstance(root, FunctionLike):
        return {} if root.is_declaration else {f"{prefix or ''}{name}": [root]}
    if name is None and root.name != "builtin.module":
        return {} if root.traits & TERMINATOR else {"": [root]}
    foreign_ops: dict[str, list[Op]] = {}
    inner_prefix = "" if prefix is None else f"{prefix}{name}::" if name else prefix
    for op in root.get_materialized_ops():
        if op.regions or root.traits & SYMBOL_TABLE:
            for key, ops in _find_foreign_code(op, inner_prefix).items():
                foreign_ops.setdefault(key, []).extend(ops)
    return foreign_ops


class EditListener(Listener):
    """Records the functions that a rewriter edits."""

    def __init__(self) -> None:
        self.functions: dict[FunctionLike, None] = {}
        self.has_edits_outside_functions = False
        """Whether any edit was not inside a function."""

    def notify_op_modified(self, op: Op) -> None:
        enclosing_functions = [ancestor for ancestor in op.iter_ancestors() if is_function(ancestor)]
        self.functions.update(dict.fromkeys(enclosing_functions[-1:]))
        self.has_edits_outside_functions |= not enclosing_functions

    notify_op_inserted = notify_op_erased = notify_op_modified

    def clear(self) -> None:
        self.functions, self.has_edits_outside_functions = {}, False


class Snapshot:
    """A copy of the functions under an op, as they were before a transform."""

    def __init__(self, op: Op) -> None:
        self.op = op
        self._copy = op.clone()
        self._old = collect_functions(self._copy)
        self._names = {function: name for name, function in collect_functions(op).items()}

    def is_current(self) -> bool:
        return is_structurally_equivalent(self._copy, self.op)

    def contains_functions(self, functions: Iterable[FunctionLike]) -> bool:
        return all(function in self._names for function in functions)

    def find_changes(self) -> Iterator[Change]:
        """Return the functions that differ, or that use something other than a function that differs."""
        return self._find_changes(collect_functions(self.op).items())

    def find_changes_among(self, functions: Iterable[FunctionLike]) -> Iterator[Change]:
        return self._find_changes([(self._names[function], function) for function in functions])

    def _find_changes(self, functions: Iterable[tuple[str, FunctionLike]]) -> Iterator[Change]:
        old_symbols, symbols = self._create_old_symbols(), Symbols()
        for name, function in functions:
            if name in self._old:
                program_pair = Program(self._old[name], old_symbols), Program(function, symbols)
                old_reachable, new_reachable = [
                    find_reachable_symbols(program, through_functions=False) for program in program_pair
                ]
                if len(old_reachable) != len(new_reachable) or not all(
                    map(is_structurally_equivalent, old_reachable, new_reachable)
                ):
                    yield name, *program_pair

    def _create_old_symbols(self) -> Symbols:
        return Symbols(self.op, self._copy)

    def pair_caller(self, caller: FunctionLike) -> tuple[Program, Program] | None:
        """Return `caller` with its old callees and with its new ones, or `None` if `caller` is new."""
        old_function = caller if is_function(self.op) else self._old.get(self._names.get(caller, ""))
        return (
            (Program(old_function, self._create_old_symbols()), Program(caller, Symbols()))
            if old_function
            else None
        )

    def find_unchecked_changes(self) -> Iterator[tuple[str, str, Op]]:
        """Yield a subject, a reason and an op for each change that `find_changes` cannot pair with a
        function.
        """
        current_functions, foreign_code = collect_functions(self.op), _find_foreign_code(self.op)
        old_foreign = _find_foreign_code(self._copy)
        for name, old_function in self._old.items():
            if (
                name not in current_functions
                and name not in foreign_code
                and old_function.sym_visibility != "private"
            ):
                yield f"@{name}", "the function has been removed", old_function
        symbols = Symbols()
        launches = (
            [
                op
                for function in current_functions.values()
                for op in function.walk_materialized()
                if op.name == "gpu.launch_func"
            ]
            if foreign_code
            else []
        )
        launched_kernels = {symbols.find(op, op.properties["kernel"]) for op in launches}
        for name, ops in foreign_code.items():
            if launched_kernels.issuperset(ops):
                continue
            old_ops, equivalence = old_foreign.get(name, []), OperationEquivalence()
            if len(old_ops) != len(ops) or not all(map(equivalence.match, old_ops, ops)):
                subject = f"@{name}" if name else "the code outside functions"
                yield subject, f"cannot run '{ops[0].name}'" if name else _ONLY_FUNCTIONS, ops[0]
        if "" in old_foreign and "" not in foreign_code:
            yield "the code outside functions", _ONLY_FUNCTIONS, self.op

    def update(self, name: str, function: FunctionLike) -> None:
        """Copy `function` again, under `name`."""
        old_function, new_function = self._old[name], function.clone()
        if old_function.block is None:
            self._copy = new_function
        else:
            old_function.block.insert(new_function, old_function)
        old_function.erase()
        self._old[name] = new_function

    def discard(self) -> None:
        self._copy.erase()
