"""Simplifies `bufferization.dealloc` ops with static alias information, to avoid checks at run time."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from itertools import combinations

from pyopt.analysis.buffer_origins import BufferOrigins
from pyopt.dialects import bufferization
from pyopt.ir import Op, Value
from pyopt.ir.attributes import false, true
from pyopt.rewrite import PatternSet, Rewriter, apply_patterns
from pyopt.rewrite.patterns import get_canonicalization_patterns
lazy from pyopt.transforms.utils.conditions import create_disjunction

MAX_PAIRWISE_MEMREFS = 16
"""Possibly aliasing operands of a `bufferization.dealloc` that are also compared pair by pair."""

type _Entry = tuple[Value, Value]
"""A memref to free, and its condition."""


def simplify_deallocations(
    root: Op, rewriter: Rewriter, returns_new_buffers: Callable[[Op], bool] = lambda _: False
) -> None:
    """Split each `bufferization.dealloc` in `root` by alias group, and drop the operands that do not matter.

        %o = bufferization.dealloc (%a, %b) if (%c, %d) retain (%b)

    becomes the following if `%a` and `%b` are distinct allocations, with `%d` replacing `%o`:

        bufferization.dealloc (%a) if (%c)

    `returns_new_buffers` is as for `BufferOrigins`.
    """
    if deallocs := root.find_ops(bufferization.DeallocOp):
        origins = BufferOrigins(root, returns_new_buffers)
        for op in deallocs:
            _simplify_dealloc(op, origins, rewriter.before(op))
    patterns = PatternSet(*get_canonicalization_patterns(bufferization.DeallocOp))
    apply_patterns(root, patterns, rewriter, top_down=True)


def _group_indices(count: int, pairs: Iterable[tuple[int, int]]) -> list[list[int]]:
    """Return the connected components of `range(count)` under the edges `pairs`, each in ascending order."""
    parents = list(range(count))

    def find_root(node: int) -> int:
        while parents[node] != node:
            parents[node] = parents[parents[node]]
            node = parents[node]
        return node

    for lhs, rhs in pairs:
        parents[find_root(lhs)] = find_root(rhs)
    index_groups: dict[int, list[int]] = {}
    for node in range(count):
        index_groups.setdefault(find_root(node), []).append(node)
    return list(index_groups.values())


def _partition_entries(entries: Sequence[_Entry], origins: BufferOrigins) -> list[list[_Entry]]:
    """Partition `entries` so that memrefs of different groups never alias. Singletons come first."""
    with_escapes = any(origins.is_unknown(buffer) for buffer, _ in entries)
    first_indices: dict[Hashable, int] = {}
    index_pairs = [
        (i, first_indices.setdefault(key, i))
        for i, (buffer, _) in enumerate(entries)
        for key in origins.get_alias_keys(buffer, with_escapes=with_escapes)
    ]
    index_groups = []
    for index_group in _group_indices(len(entries), index_pairs):
        if len(index_group) > MAX_PAIRWISE_MEMREFS:
            index_groups.append(index_group)
            continue
        buffers = [entries[i][0] for i in index_group]
        index_pairs = [
            (i, j)
            for i, j in combinations(range(len(index_group)), 2)
            if origins.may_alias(buffers[i], buffers[j])
        ]
        index_groups += [
            [index_group[i] for i in subgroup] for subgroup in _group_indices(len(index_group), index_pairs)
        ]
    return [
        [entries[i] for i in index_group]
        for index_group in sorted(
            index_groups, key=lambda group_indices: (len(group_indices) > 1, group_indices[0])
        )
    ]


class _RetainedIndex:
    """Finds the `retained` memrefs that may alias given memrefs without testing each of them."""

    def __init__(self, retained: Sequence[Value], origins: BufferOrigins) -> None:
        self.retained, self.origins = retained, origins
        self.indices: dict[tuple[bool, Hashable], list[int]] = {}
        for i, buffer in enumerate(retained):
            for with_escapes in (False, True):
                for key in origins.get_alias_keys(buffer, with_escapes=with_escapes):
                    self.indices.setdefault((with_escapes, key), []).append(i)

    def find_aliases(self, entries: Sequence[_Entry]) -> list[int]:
        """Return the indices of the retained memrefs that may alias a memref of `entries`."""
        origins = self.origins
        keys = {
            (origins.is_unknown(buffer), key)
            for buffer, _ in entries
            for key in origins.get_alias_keys(buffer, with_escapes=True)
        }
        candidates = sorted({i for key in keys for i in self.indices.get(key, ())})
        if len(entries) > MAX_PAIRWISE_MEMREFS:
            return candidates
        return [
            i
            for i in candidates
            if any(origins.may_alias(entry_buffer, self.retained[i]) for entry_buffer, _ in entries)
        ]


def _simplify_dealloc(op: bufferization.DeallocOp, origins: BufferOrigins, rewriter: Rewriter) -> None:
    retained_memrefs = op.retained
    retained_index = _RetainedIndex(retained_memrefs, origins)
    retained_by_base: dict[Value, list[int]] = {}
    for i, buffer in enumerate(retained_memrefs):
        retained_by_base.setdefault(origins.get_base(buffer), []).append(i)
    entries = [entry for entry in zip(op.memrefs, op.conditions) if entry[1].constant is not false]
    always_owned = {
        i: condition
        for buffer, condition in entries
        if condition.constant is true
        for i in retained_by_base.get(origins.get_base(buffer), ())
    }
    # A retained memref is never freed, so its entry only contributes its condition to results.
    static_terms: list[list[Value]] = [[] for _ in retained_memrefs]
    remaining_entries = []
    for entry in entries:
        same_base_retained = retained_by_base.get(origins.get_base(entry[0]), [])
        if same_base_retained and {*same_base_retained}.issuperset(
            i for i in retained_index.find_aliases([entry]) if i not in always_owned
        ):
            for i in same_base_retained:
                static_terms[i].insert(0, entry[1])
        else:
            remaining_entries.append(entry)
    dynamic_terms: list[list[Value]] = [[] for _ in retained_memrefs]
    for entry_group in _partition_entries(remaining_entries, origins):
        indices = retained_index.find_aliases(entry_group)
        buffers, conditions = zip(*entry_group)
        dealloc = bufferization.DeallocOp(buffers, conditions, [retained_memrefs[i] for i in indices])
        for i, result in zip(indices, rewriter.insert(dealloc).results):
            dynamic_terms[i].append(result)
    results = [
        always_owned.get(i) or create_disjunction(dynamic_terms[i] + static_terms[i], rewriter)
        for i in range(len(retained_memrefs))
    ]
    rewriter.replace(op, results)
