"""Replaces calls by the bodies of their callees."""

import math
from collections import Counter
from collections.abc import Callable, Container, Iterable, Iterator, Mapping, Sequence

from pyopt.dialects.loop_like import Conditional
from pyopt.interfaces.control_flow import CallableOpInterface, CallOpInterface
from pyopt.ir import Op, Region, TransformError
from pyopt.ir.dominance import is_graph_region
from pyopt.ir.symbols import SymbolTableCollection, get_symbol_visibility, iter_symbol_references
from pyopt.ir.traits import AFFINE_SCOPE, SYMBOL_TABLE, UNREGISTERED
from pyopt.limits import MAX_INLINED_OPS, MAX_REGION_DEPTH
from pyopt.rewrite import Rewriter
from pyopt.transforms.memref.allocas import MAX_MERGED_STACK_BYTES
lazy from pyopt.transforms.affine.inlining import keeps_symbols_valid
lazy from pyopt.transforms.memref.allocas import estimate_bytes, find_allocas

_LARGE_BODY_OP_COUNT = 64
Simplify = Callable[[Op, Rewriter], None]


def inline_call(call: CallOpInterface, callee: CallableOpInterface, body: Region, rewriter: Rewriter) -> None:
    """Replace `call` by the blocks of `body`, which is the body of `callee` or a clone of it.

    %r = call @double(%x)    ->    %r = arith.addi %x, %x
    """
    call_op, arguments = call.op, call.get_arguments()
    if _is_single_block(callee, body):
        rewriter.replace(call_op, rewriter.before(call_op).inline_body(body.entry, arguments))
        return
    call_block, entry_block = call_op.block, body.entry
    assert call_block is not None and call_block.region is not None
    continuation_block = rewriter.split_block(call_op)
    for block in body.blocks:
        if callee.is_return(terminator := block.terminator):
            branch = callee.build_branch(terminator.operands, continuation_block)
            rewriter.before(terminator).replace_with(terminator, branch)
    rewriter.move_blocks(body, call_block.region, call_block.region.get_block_index(continuation_block))
    rewriter.at_end(call_block).inline_block(entry_block, arguments)
    results = [continuation_block.add_argument(result.type, call_op.location) for result in call_op.results]
    rewriter.replace(call_op, results)


def inline_calls(
    root: Op,
    rewriter: Rewriter,
    simplify: Simplify = lambda function, rewriter: None,
    *,
    max_iterations: int = 4,
    threshold: int | None = None,
) -> None:
    """Inline the calls in the functions under `root`, callees first, and erase private functions left unused.

    `simplify` runs on each function before and after. A callee that has more than `threshold` percent of its
    caller's ops stays a call, as does one that calls itself or its caller, or one whose allocas would
    accumulate in the caller's stack frame.
    """
    if not root.traits & SYMBOL_TABLE:
        raise TransformError(f"expected a symbol table to inline in, but got '{root.name}'", root.location)
    inliner = _Inliner(root, rewriter, threshold)
    if inliner.estimate_cloned_ops() > MAX_INLINED_OPS:
        # Simplification may keep the count below the limit. Try on a clone, so a failure changes no IR.
        _Inliner(root.clone(), Rewriter(), threshold, MAX_INLINED_OPS).run(simplify, max_iterations)
    inliner.run(simplify, max_iterations)


def _is_single_block(function: CallableOpInterface, body: Region) -> bool:
    return len(body.blocks) == 1 and function.is_return(body.entry.last)


def _is_definition(op: Op) -> bool:
    """Return whether `op` is a callable op that has a body."""
    function = CallableOpInterface.get(op)
    return function is not None and bool(function.get_body().blocks)


def _get_body(function: Op) -> Region:
    model = CallableOpInterface.get(function)
    assert model is not None
    return model.get_body()


def _get_calls(ops: Iterable[Op]) -> list[CallOpInterface]:
    return [call for op in ops if (call := CallOpInterface.get(op))]


def _allows_multiple_blocks(region: Region) -> bool:
    owner = region.op
    if owner is None or owner.traits & UNREGISTERED or is_graph_region(region):
        return False
    fields = owner.declaration.regions
    return fields[min(list(owner.regions).index(region), len(fields) - 1)].blocks == "any"


def _keeps_affine_symbols(call: CallOpInterface, callee: CallableOpInterface, ops: Sequence[Op]) -> bool:
    """Return whether the affine ops among `ops`, the ops of `callee`, remain valid in place of `call`."""
    parent, body = call.op.parent, callee.get_body()
    if (parent and parent.traits & AFFINE_SCOPE) or all(op.dialect != "affine" for op in ops):
        return True
    return _is_single_block(callee, body) and keeps_symbols_valid(call, body.entry, ops)


def _runs_at_most_once(call: Op, caller: Op) -> bool:
    """Return whether only conditionals are between `call` and the entry block of `caller`."""
    outermost_op: Op = call
    while isinstance(outermost_op.parent, Conditional):
        outermost_op = outermost_op.parent
    return outermost_op.block is _get_body(caller).entry


def _estimate_frame_bytes(function: Op) -> float:
    return sum(map(estimate_bytes, find_allocas(_get_body(function))))


def _count_ops(ops: Sequence[Op]) -> int:
    """Return the number of `ops`, including the ops of their lazy regions."""
    return len(ops) + sum(
        [len(region.template_block.ops) for op in ops for region in op.regions if region.template_block]
    )


def _get_nesting_depth(region: Region) -> int:
    depth, regions = 0, [region]
    while regions:
        regions = [
            nested_region
            for parent_region in regions
            for block in parent_region.read_only_blocks
            for op in block.ops
            for nested_region in op.regions
        ]
        depth += 1
    return depth


class _Inliner:
    def __init__(self, root: Op, rewriter: Rewriter, threshold: int | None, budget: float = math.inf) -> None:
        self.rewriter = rewriter
        self.threshold = threshold
        self.symbols = SymbolTableCollection()
        self.budget = budget
        self.uses: Counter[Op] = Counter()
        """The number of references to each symbol, excluding self-references."""
        self.references: dict[Op, list[Op]] = {}
        self.callees: dict[Op, list[Op]] = {}
        self.recursive: set[Op] = set()
        worklist = [root]
        for op in worklist:
            if _is_definition(op):
                self.update_references(op)
            else:
                self.uses.update(self._get_referenced_symbols(op))
                worklist += op.get_materialized_ops()

    def estimate_cloned_ops(self) -> float:
        """Return the number of ops cloned if every call is inlined unsimplified; infinity with recursion."""
        sizes: dict[Op, float] = {}
        cloned_op_count = 0.0
        for function in [function for scc in _find_sccs(self.callees) for function in scc]:
            targets = [target for target in self.references[function] if target in self.callees]
            inlined_op_count = sum([sizes.get(target, math.inf) for target in targets])
            sizes[function] = float(_count_ops(_get_body(function).walk_materialized()) + inlined_op_count)
            cloned_op_count += inlined_op_count
        return cloned_op_count

    def run(self, simplify: Simplify, max_iterations: int) -> None:
        deferred_functions: dict[Op, None] = {}
        for scc in _find_sccs(self.callees):
            if len(scc) > 1 or scc[0] in self.callees[scc[0]]:
                self.recursive.update(scc)
            if len(scc) == 1 and self._should_defer(scc[0], deferred_functions):
                deferred_functions[scc[0]] = None
            else:
                self._inline_scc(scc, simplify, max_iterations)
        for function in reversed(deferred_functions):
            self._inline_scc([function], simplify, max_iterations)
        self.erase_dead_functions()

    def _should_defer(self, function: Op, deferred_functions: Container[Op]) -> bool:
        """Return whether `function` has a single caller and would inline a large or deferred callee.

        Inlining bottom-up along a chain of calls takes quadratic time, so the caller inlines both.
        """
        if self.threshold is not None or not self._is_used_once(function):
            return False
        callees = self.callees[function]
        return any(
            callee in deferred_functions or len(callee.walk_materialized()) > _LARGE_BODY_OP_COUNT
            for callee in callees
        )

    def _is_used_once(self, function: Op) -> bool:
        return get_symbol_visibility(function) == "private" and self.uses[function] == 1

    def _inline_scc(self, scc: list[Op], simplify: Simplify, max_iterations: int) -> None:
        for _ in range(max(max_iterations, 1)):
            for function in filter(self.is_live, scc):
                simplify(function, self.rewriter)
                self.update_references(function)
            # A list, because `any` would short-circuit before visiting every function.
            if True not in [self.inline_calls_in(function) for function in filter(self.is_live, scc)]:
                break

    def _get_referenced_symbols(self, op: Op) -> Iterator[Op]:
        if op.properties or op.attributes:
            yield from filter(
                None, (self.symbols.lookup(op, reference) for reference in iter_symbol_references(op))
            )

    def _resolve_callee(self, call: CallOpInterface) -> Op | None:
        callee = self.symbols.lookup(call.op, call.get_callee())
        return callee if callee and _is_definition(callee) else None

    def update_references(self, function: Op) -> None:
        """Update the reference counts and the call graph after a change to `function`."""
        ops = function.walk_materialized() if function.block else []
        targets = [
            target for op in ops for target in self._get_referenced_symbols(op) if target is not function
        ]
        self.uses.subtract(self.references.get(function, ()))
        self.uses.update(targets)
        self.references[function] = targets
        callees = map(self._resolve_callee, _get_calls(ops))
        self.callees[function] = list(dict.fromkeys(filter(None, callees)))

    def is_live(self, function: Op) -> bool:
        return function.block is not None and (
            get_symbol_visibility(function) != "private" or self.uses[function] > 0
        )

    def _erase_function(self, function: Op) -> None:
        self.rewriter.erase(function)
        self.update_references(function)

    def erase_dead_functions(self) -> None:
        worklist = list(self.references)
        while worklist:
            function = worklist.pop()
            if function.block and _is_definition(function) and not self.is_live(function):
                worklist += filter(_is_definition, self.references[function])
                self._erase_function(function)

    def _can_inline(
        self, call: CallOpInterface, caller: Op, callee: CallableOpInterface, ops: Sequence[Op]
    ) -> bool:
        block, body = call.op.block, callee.get_body()
        assert block is not None and block.region is not None
        ancestors = list(call.op.iter_ancestors())
        return (
            call.is_inlinable()
            and callee.is_inlinable()
            and callee.op is not caller
            and {callee.op, caller}.isdisjoint(self.callees[callee.op])
            and not any(op.traits & UNREGISTERED for op in (*ops, *ancestors[: ancestors.index(caller)]))
            and (_is_single_block(callee, body) or _allows_multiple_blocks(block.region))
            and len(ancestors) + _get_nesting_depth(body) < MAX_REGION_DEPTH
            and _keeps_affine_symbols(call, callee, ops)
        )

    def inline_calls_in(self, caller: Op) -> bool:
        """Inline the calls in `caller` transitively, but not recursively. Return whether any was inlined."""
        caller_ops = _get_body(caller).walk_materialized()
        size, has_changed = _count_ops(caller_ops), False
        stack_budget = (
            0 if caller in self.recursive else MAX_MERGED_STACK_BYTES - _estimate_frame_bytes(caller)
        )
        # In reverse order, so that splitting a block at each call moves every op only once.
        worklist = [(call, frozenset[Op]()) for call in _get_calls(reversed(caller_ops))]
        for call, inlined_from in worklist:
            callee = self._resolve_callee(call)
            callee_model = CallableOpInterface.get(callee)
            if callee is None or callee_model is None or callee in inlined_from:
                continue
            if (
                next(filter(CallableOpInterface.is_implemented_by, call.op.iter_ancestors()), None)
                is not caller
            ):
                continue
            ops = _get_body(callee).walk_materialized()
            is_too_large = self.threshold is not None and (
                self.threshold == 0 or _count_ops(ops) * 100 // size > self.threshold
            )
            if is_too_large or not self._can_inline(call, caller, callee_model, ops):
                continue
            # Inlined allocas are freed only when the caller returns.
            if frame_bytes := _estimate_frame_bytes(callee):
                if frame_bytes > stack_budget or not _runs_at_most_once(call.op, caller):
                    continue
                stack_budget -= frame_bytes
            new_references = [target for op in ops for target in self._get_referenced_symbols(op)]
            is_last_use = self._is_used_once(callee) and callee not in new_references
            body = _get_body(callee) if is_last_use else self._clone_body(call.op, callee, _count_ops(ops))
            copied_from = inlined_from if is_last_use else inlined_from | {callee}
            worklist += [(nested_call, copied_from) for nested_call in _get_calls(body.walk_materialized())]
            self.uses.update(new_references)
            self.references[caller] += new_references
            inline_call(call, callee_model, body, self.rewriter)
            if is_last_use:
                self._erase_function(callee)
            size, has_changed = size + _count_ops(ops) - 1, True
        if has_changed:
            self.update_references(caller)
        return has_changed

    def _clone_body(self, call: Op, callee: Op, size: int) -> Region:
        """Return a clone of the body of `callee` for `call`, and charge its `size` ops to the budget."""
        self.budget -= size
        if self.budget < 0:
            raise TransformError(
                f"inlining would copy more than {MAX_INLINED_OPS} ops (the limit MAX_INLINED_OPS)",
                call.location,
            )
        return _get_body(callee).clone()


def _find_sccs(callees: Mapping[Op, Sequence[Op]]) -> list[list[Op]]:
    """Return the strongly connected components of the call graph `callees`, bottom-up (Tarjan)."""
    sccs: list[list[Op]] = []
    stack: list[Op] = []
    low_links: dict[Op, int] = {}
    frames: list[tuple[Op | None, int, Iterator[Op]]] = [(None, 0, iter(callees))]
    while frames:
        function, stack_index, remaining_callees = frames[-1]
        next_callee = next((callee for callee in remaining_callees if callee not in low_links), None)
        if next_callee is not None:
            low_links[next_callee] = len(stack)
            frames.append((next_callee, len(stack), iter(callees[next_callee])))
            stack.append(next_callee)
            continue
        frames.pop()
        if function is not None:
            low_links[function] = min(
                [low_links[other_function] for other_function in (function, *callees[function])]
            )
            if low_links[function] == stack_index:
                sccs.append(stack[stack_index:][::-1])
                low_links.update(dict.fromkeys(sccs[-1], len(callees)))
                del stack[stack_index:]
    return sccs
