"""Affine scopes and the validity rules for dimension and symbol operands."""

from collections.abc import Callable, Sequence
from math import inf

from pyopt.ir import AffineMap, IntegerAttr, IntegerSet, Op, Region, ShapedType, Value, index
from pyopt.ir.effects import is_memory_effect_free
from pyopt.ir.traits import AFFINE_SCOPE, CONSTANT, ISOLATED
from pyopt.ir.verifier import get_verified_values

MAX_SYMBOL_STEPS = 32
"""Definitions looked at to turn a dimension of an affine map into a symbol. Past it, it stays a dimension."""

_INDEX_OPS = ("affine.apply", "affine.delinearize_index", "affine.linearize_index")
# Before this release, `affine.apply` and the dim ops were the only ops that defined dimensions and symbols.
_FIRST_RELEASE_WITH_PURE_SYMBOLS = 20
_FIRST_RELEASE_WITH_CAST_SIZES = 18
_DIM_OPS = ("tensor.dim", "memref.dim")


def get_affine_scope(op: Op) -> Region | None:
    """Return the closest region that encloses `op` and belongs to an affine scope op, or `None`."""
    while (parent := op.parent) is not None and op.block is not None:
        if parent.traits & AFFINE_SCOPE:
            return op.block.region
        op = parent
    return None


def is_top_level(value: Value) -> bool:
    owner = value.block.parent
    return owner is not None and bool(owner.traits & AFFINE_SCOPE)


def is_affine_induction_variable(value: Value) -> bool:
    """Return whether `value` is an induction variable of an affine loop."""
    if value.op is not None or (owner := value.block.parent) is None:
        return False
    return owner.name == "affine.parallel" or (owner.name == "affine.for" and value.index == 0)


def _is_transitively_valid(
    value: Value,
    get_dependencies: Callable[[Value], Sequence[Value] | None],
    valid_values: set[Value],
    limit: float = inf,
) -> bool:
    """Return whether `value` and its transitive dependencies are valid, visiting at most `limit` values.

    `get_dependencies` returns the values that a value's validity depends on, or `None` if it is invalid.
    `valid_values` caches the values that are proven valid.
    """
    worklist, visited = [value], {value}
    while worklist:
        current_value = worklist.pop()
        if current_value in valid_values:
            continue
        if (
            len(visited) > limit
            or current_value.type is not index
            or (dependencies := get_dependencies(current_value)) is None
        ):
            return False
        worklist += [dependency for dependency in dependencies if dependency not in visited]
        visited.update(dependencies)
    valid_values |= visited
    return True


def _is_invariant_in(value: Value, scope: Region | None) -> bool:
    defining_region = value.block.region
    while scope is not None and scope is not defining_region:
        owner = scope.op
        scope = owner.block.region if owner and owner.block and not owner.traits & ISOLATED else None
    return scope is not None


def _get_size_operands(dim: Op, release: float) -> Sequence[Value] | None:
    """Return the values that must be symbols for the result of the op `dim` to be one, or `None` if it cannot
    be.
    """
    source, dim_attr = dim.operands[0], dim.operands[1].constant
    if is_top_level(source):
        return ()
    while release >= _FIRST_RELEASE_WITH_CAST_SIZES and source.op and source.op.name == "memref.cast":
        source = source.op.operands[0]
    defining_op, source_type = source.op, source.type
    if defining_op is None or defining_op.name not in ("memref.alloc", "memref.view", "memref.subview"):
        return None
    if not (isinstance(dim_attr, IntegerAttr) and isinstance(source_type, ShapedType)):
        return None
    if not 0 <= dim_attr.value < len(source_type.shape):
        return None
    if source_type.shape[dim_attr.value] is not None:
        return ()
    field = next(field for field in defining_op.declaration.operands if field.name.endswith("sizes"))
    return field.get_values(defining_op)[source_type.shape[: dim_attr.value].count(None) :][:1]


def preserves_symbols(op: Op) -> bool:
    """Return whether the results of `op` are valid symbols if its operands are."""
    # mlir-opt rejects the result of an integer division that may trap.
    return not op.regions and is_memory_effect_free(op) and (op.dialect != "arith" or op.is_speculatable())


def is_valid_symbol(value: Value, scope: Region | None, limit: float = inf, *, release: float = inf) -> bool:
    """Return whether `value` is invariant in `scope` under the rules of `release`.

    At most `limit` definitions are visited.
    """

    def get_dependencies(current: Value) -> Sequence[Value] | None:
        op = current.op
        if _is_invariant_in(current, scope) or (op is not None and op.traits & CONSTANT):
            return ()
        if op is not None and op.name in _DIM_OPS:
            return _get_size_operands(op, release)
        if op is not None and release < _FIRST_RELEASE_WITH_PURE_SYMBOLS and op.name != "affine.apply":
            return None
        return op.operands if op is not None and preserves_symbols(op) else None

    return _is_transitively_valid(
        value, get_dependencies, get_verified_values(("symbol", scope, release)), limit
    )


def is_valid_dim(value: Value, scope: Region | None, *, release: float = inf) -> bool:
    """Return whether `value` is affine in the symbols and induction variables of `scope`, in `release`."""
    index_ops = _INDEX_OPS if release >= _FIRST_RELEASE_WITH_PURE_SYMBOLS else ("affine.apply",)

    def get_dependencies(current: Value) -> Sequence[Value] | None:
        if current.op is not None and current.op.name in index_ops and not _is_invariant_in(current, scope):
            return current.op.operands
        return (
            ()
            if is_affine_induction_variable(current) or is_valid_symbol(current, scope, release=release)
            else None
        )

    return _is_transitively_valid(value, get_dependencies, get_verified_values(("dimension", scope, release)))


def is_symbol(value: Value) -> bool:
    """Return whether `value` is provably a valid symbol at its definition."""
    if is_top_level(value):
        return value.type is index
    return value.op is not None and is_valid_symbol(value, get_affine_scope(value.op), MAX_SYMBOL_STEPS)


def is_only_dim(value: Value) -> bool:
    """Return whether `value` is a valid dimension but not a valid symbol at its definition."""
    op = value.op
    if op is None:
        return is_affine_induction_variable(value)
    if op.name not in _INDEX_OPS or is_top_level(value):
        return False
    if not any(ancestor.name in ("affine.for", "affine.parallel") for ancestor in op.iter_ancestors()):
        return False
    scope = get_affine_scope(op)
    return is_valid_dim(value, scope) and not is_valid_symbol(value, scope)


def check_operand_count(op: Op, affine_map: AffineMap | IntegerSet, operands: Sequence[Value]) -> None:
    op.expect_count(operands, affine_map.dim_count + affine_map.symbol_count, "map operand")


def check_dims_and_symbols(op: Op, affine_map: AffineMap | IntegerSet, operands: Sequence[Value]) -> None:
    check_operand_count(op, affine_map, operands)
    scope = get_affine_scope(op)
    for operand_index, value in enumerate(operands):
        if operand_index < affine_map.dim_count and not is_valid_dim(value, scope):
            raise op.error(f"expected operand d{operand_index} to be a valid affine dimension")
        if operand_index >= affine_map.dim_count and not is_valid_symbol(value, scope):
            raise op.error(
                f"expected operand s{operand_index - affine_map.dim_count} to be a valid affine symbol"
            )
