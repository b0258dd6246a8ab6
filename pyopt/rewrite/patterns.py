"""Rewrite patterns and folds: plain functions, indexed by the class of their root op."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

from pyopt.ir import Attribute, Op, Type, Value, registry
from pyopt.ir.lazy_dict import LazyDict
from pyopt.ir.traits import COMMUTATIVE, CONSTANT
from pyopt.ir.trie_cache import TrieCache
lazy from pyopt.rewrite.rewriter import Rewriter

_CANONICALIZE_MODULE = "pyopt.transforms.{}.canonicalize"
"""The module that registers a dialect's folds and canonicalization patterns. It is imported on first use."""

FoldResult = Value | Attribute | Sequence[Value | Attribute] | bool | None
"""The replacements of the results, `True` for an in-place update, or `None` or `False` for no change."""

type FoldFunction = Callable[[Any], FoldResult]


def _require_producer[F: Callable[..., Any]](matches: Callable[[type[Op]], object], function: F) -> F:
    function.matches_producer = matches  # type: ignore[attr-defined]
    return function


def requires_producer[F: Callable[..., Any]](*op_names: str) -> Callable[[F], F]:
    """Return a decorator for a fold or a pattern's function, which is then tried only on the ops that have an
    operand defined by an op with one of `op_names`.
    """
    return lambda function: _require_producer(lambda op_class: op_class.name in op_names, function)


def requires_constant_operand[F: Callable[..., Any]](function: F) -> F:
    """Like `requires_producer`, but try `function` only on the ops that have a constant operand."""
    return _require_producer(lambda op_class: op_class.traits & CONSTANT, function)


def _has_required_producer(function: Callable[..., Any], producer_classes: Iterable[type[Op]]) -> bool:
    matches = getattr(function, "matches_producer", None)
    return matches is None or any(map(matches, producer_classes))


class Pattern:
    """`apply(op, rewriter)` rewrites and returns true, or edits nothing and returns false or `None`.

    The rewriter inserts just before the op. Patterns of higher `benefit` are tried first.
    """

    def __init__(
        self, roots: tuple[type[Op], ...], apply: Callable[[Any, Rewriter], bool | None], benefit: int = 1
    ) -> None:
        self.roots = roots
        self.apply = apply
        self.benefit = benefit
        self.applies_to_scalars = True
        """If false, the lazy bodies of named linalg ops are not materialized for this pattern."""
        self.name = getattr(apply, "__name__", "pattern")
        self.inverse_names: tuple[str, ...] = ()
        """The names of the patterns that undo this one. A set that has this pattern does not apply them."""


def pattern(
    *root_classes: type[Op], benefit: int = 1
) -> Callable[[Callable[[Any, Rewriter], bool | None]], Pattern]:
    """Return a decorator that turns a function into a `Pattern` with `benefit` for `root_classes`."""
    return lambda function: Pattern(root_classes, function, benefit)


type Rules = tuple[Sequence[FoldFunction], Sequence[Pattern]]
"""The folds and the patterns that may apply to an op, in the order in which they are tried."""
NO_RULES: Rules = ((), ())


class PatternSet:
    """A set of `patterns`, plus all canonicalization patterns if `with_canonical`. `+` is the union."""

    def __init__(self, *patterns: Pattern, with_canonical: bool = False) -> None:
        self.patterns = patterns
        self.with_canonical = with_canonical
        self._patterns_by_class: dict[type[Op], list[Pattern]] = {}
        self._rules_by_classes: TrieCache[Rules] = TrieCache()
        """Keyed by the class of an op and the classes of the producers of its operands."""
        self._registration_count = 0
        """The value of the global `_registration_count` for which the two caches are valid."""

    def __add__(self, other: PatternSet) -> PatternSet:
        combined_patterns = dict.fromkeys(self.patterns + other.patterns)
        return PatternSet(*combined_patterns, with_canonical=self.with_canonical or other.with_canonical)

    def get_rules(self, op: Op) -> Rules:
        """Return the folds and the patterns of this set that may apply to `op`, or `NO_RULES`."""
        if self._registration_count != _registration_count:
            self._clear_caches()
        node = self._rules_by_classes[type(op)]
        for value in op.operands:
            node = node[type(value.op)]
        return node.value or self._rules_by_classes.store_value(
            node, len(op.operands) + 1, self._select_rules(op)
        )

    def has_rules_for(self, op_class: type[Op]) -> bool:
        """Return whether `op_class` has a fold or a pattern in this set."""
        return bool(get_fold_functions[op_class] or self._get_patterns(op_class))

    def _clear_caches(self) -> None:
        self._registration_count = _registration_count
        self._patterns_by_class.clear()
        self._rules_by_classes.clear()

    def _select_rules(self, op: Op) -> Rules:
        producer_classes = {type(value.op) for value in op.operands if value.op is not None}
        folds = [
            fold for fold in get_fold_functions[type(op)] if _has_required_producer(fold, producer_classes)
        ]
        patterns = [
            candidate
            for candidate in self._get_patterns(type(op))
            if _has_required_producer(candidate.apply, producer_classes)
        ]
        return (folds, patterns) if folds or patterns else NO_RULES

    def _get_patterns(self, op_class: type[Op]) -> list[Pattern]:
        """Return the patterns whose roots include `op_class`, highest benefit first."""
        if self._registration_count != _registration_count:
            self._clear_caches()
        patterns = self._patterns_by_class.get(op_class)
        if patterns is None:
            candidates = [
                *self.patterns,
                *(get_canonicalization_patterns(op_class) if self.with_canonical else ()),
            ]
            inverse_names = {
                name for member_pattern in self.patterns for name in member_pattern.inverse_names
            }
            patterns = [
                candidate
                for candidate in dict.fromkeys(candidates)
                if issubclass(op_class, candidate.roots) and candidate.name not in inverse_names
            ]
            patterns = self._patterns_by_class[op_class] = sorted(
                patterns, key=lambda candidate: -candidate.benefit
            )
        return patterns


class _Registry[T]:
    """Folds or patterns, indexed by their root classes."""

    def __init__(self) -> None:
        self._entries_by_root: dict[type, dict[int, T]] = {}

    def add_entry(self, root_classes: Iterable[type[Op]], entry: T) -> T:
        global _registration_count
        _registration_count += 1
        for root_class in root_classes:
            self._entries_by_root.setdefault(root_class, {})[_registration_count] = entry
        return entry

    def get_entries(self, *op_classes: type[Op]) -> list[T]:
        """Return the entries for any of `op_classes` or for a base class, in registration order."""
        for op_class in op_classes:
            registry.import_op_modules(_CANONICALIZE_MODULE, op_class)
        entries: dict[int, T] = {}
        for op_class in op_classes:
            for base_class in op_class.__mro__:
                entries.update(self._entries_by_root.get(base_class, ()))
        return [entries[number] for number in sorted(entries)]


_registration_count = 0
"""The number of registered folds and canonicalization patterns."""
_canonicalization_patterns: _Registry[Pattern] = _Registry()
_folds: _Registry[FoldFunction] = _Registry()
_materializers: list[Callable[[Attribute, Type], Op | None]] = []
dialect_materializers: dict[str | None, Callable[[Attribute, Type], Op | None]] = {}
"""The constant materializers that apply only to the fold results of one dialect, by its name."""


def canonical(
    *root_classes: type[Op], benefit: int = 1
) -> Callable[[Callable[[Any, Rewriter], bool | None]], Pattern]:
    """Like `pattern` with `benefit`, but also register the result as a canonicalization pattern."""
    return lambda function: _canonicalization_patterns.add_entry(
        root_classes, Pattern(root_classes, function, benefit)
    )


def register_fold[F: Callable[..., Any]](*root_classes: type[Op]) -> Callable[[F], F]:
    """Return a decorator that registers `(op) -> FoldResult` as a fold for the op classes `roots`.

    A fold creates no ops, and may modify only its own op, without a rewriter.
    """

    def register(function: F) -> F:
        _folds.add_entry(root_classes, function)
        get_fold_functions.clear()
        return function

    return register


def register_constant_materializer[F: Callable[..., Any]](function: F) -> F:
    """Register `function`, `(attribute, result_type) -> Op | None`, as a constant materializer."""
    _materializers.append(function)
    return function


def get_canonicalization_patterns(*op_classes: type[Op]) -> Iterable[Pattern]:
    """Return the canonicalization patterns that apply to any of `op_classes`, in registration order."""
    return _canonicalization_patterns.get_entries(*op_classes)


@LazyDict
def get_fold_functions(op_class: type[Op]) -> list[FoldFunction]:
    """Return the folds of `op_class`, in the order in which they are tried. A constant has none."""
    if op_class.traits & CONSTANT:
        return []
    functions = _folds.get_entries(op_class)
    return [*functions, _move_constants_last] if op_class.traits & COMMUTATIVE else functions


@requires_constant_operand
def _move_constants_last(op: Op) -> bool:
    has_constant = False
    for value in op.operands:
        if value.op is not None and value.op.traits & CONSTANT:
            has_constant = True
        elif has_constant:
            op.set_operands(sorted(op.operands, key=lambda operand: operand.constant is not None))
            return True
    return False


def materialize_constant(attribute: Attribute, result_type: Type, dialect: str | None = None) -> Op:
    """Return a detached constant op with the value `attribute` and the type `result_type`.

    `dialect` is that of the op that folded to `attribute`. Its own constant ops take precedence.
    """
    if dialect is not None:
        registry.import_dialect_module(_CANONICALIZE_MODULE, dialect)
    if dialect in dialect_materializers and (
        own_op := dialect_materializers[dialect](attribute, result_type)
    ):
        return own_op
    registry.import_dialect_module(_CANONICALIZE_MODULE, "arith")
    constant_op = next(filter(None, (function(attribute, result_type) for function in _materializers)), None)
    assert constant_op is not None, f"cannot materialize {attribute} as {result_type}"
    return constant_op
