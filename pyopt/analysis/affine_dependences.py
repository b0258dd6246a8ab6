"""The dependence analysis that decides which affine loops may be reordered or run in parallel."""

from collections.abc import Iterator, Sequence
from itertools import combinations

from pyopt.analysis.affine_accesses import MAX_MEMREFS, Access, AliasAnalysis, collect_accesses
from pyopt.analysis.affine_relations import IterationSpace
from pyopt.analysis.buffer_origins import get_view_base, is_allocation
from pyopt.analysis.integer_relations import (
    Relation,
    get_prefix_relation,
    limit_isl_operations,
    parse_relation,
    unite,
)
from pyopt.dialects.affine import AffineForOp
from pyopt.ir import AffineDim, Op, Value
lazy from pyopt.analysis.memory_accesses import has_injective_layout


def _iter_written_memrefs(root: Op, aliases: AliasAnalysis) -> Iterator[list[Access] | None]:
    """Yield the accesses under `root` to each memref that it writes; `None` if it may have aliases."""
    accesses_by_memref: dict[Value | None, list[Access]] = {}
    for access in collect_accesses(root):
        accesses_by_memref.setdefault(access.memref, []).append(access)
    for buffer in [*filter(None, accesses_by_memref)]:
        if root.contains(base := get_view_base(buffer)) and is_allocation(base):
            del accesses_by_memref[buffer]  # Each iteration has its own.
    for memref, accesses in accesses_by_memref.items():
        if any(access.is_write for access in accesses):
            may_have_aliases = (
                memref is None
                or root.contains(memref)
                or len(accesses_by_memref) > MAX_MEMREFS
                or any(
                    other_memref is not memref and aliases.may_alias(memref, other_memref)
                    for other_memref in accesses_by_memref
                )
            )
            yield None if may_have_aliases else accesses


@limit_isl_operations
def _are_independent(band: Sequence[AffineForOp], accesses: list[Access] | None, condition: str) -> bool:
    """Return `has_no_conflict` for only `accesses`, an item of `_iter_written_memrefs`."""
    root, depth = band[0], len(band)
    parameters: dict[Value, str] = {}

    def build_footprint(access: Access) -> Relation:
        space = IterationSpace(access.op, root, parameters)
        return space.build_access_relation(access).apply_domain(get_prefix_relation(space.depth, depth))

    if accesses is None:
        domain = IterationSpace(band[-1].body.terminator, root, parameters).build_domain()
        conflicts = parse_relation(depth, depth).intersect_domain(domain).intersect_range(domain)
    else:
        footprints = {access: build_footprint(access) for access in accesses}
        write_footprint = unite(footprints[access] for access in accesses if access.is_write)
        conflicts = write_footprint.apply_range(unite(footprints.values()).reverse())
    return conflicts.intersect(parse_relation(depth, depth, [condition])).is_empty()


def has_no_conflict(band: Sequence[AffineForOp], aliases: AliasAnalysis, condition: str) -> bool:
    """Return whether no two iterations `[i0, ...]` and `[o0, ...]` of `band` under `condition` conflict.

    `band` is a perfect nest, and `condition` a symmetric constraint in isl syntax. Only memory is considered,
    not iter args.
    """
    return all(
        _are_independent(band, accesses, condition) for accesses in _iter_written_memrefs(band[0], aliases)
    )


def _find_shared_subscripts(accesses: Sequence[Access]) -> set[Value]:
    """Return each value that is the only index in one dimension for all of `accesses` to one memref."""
    memref = accesses[0].memref
    if memref is None or not all(access.is_affine for access in accesses) or not has_injective_layout(memref):
        return set()

    def get_plain_subscripts(access: Access) -> set[tuple[int, Value]]:
        affine_map, operands = access.subscripts
        return {
            (dim, operands[expr.position])
            for dim, (expr, extent) in enumerate(zip(affine_map.results, access.extents))
            if isinstance(expr, AffineDim) and extent == 1
        }

    return {value for _, value in set.intersection(*map(get_plain_subscripts, accesses))}


def find_parallel_dims(band: Sequence[AffineForOp], aliases: AliasAnalysis) -> list[int]:
    """Return the indices of the loops of the perfect nest `band` in which no dependence has a distance."""
    dims = list(range(len(band)))
    for accesses in _iter_written_memrefs(band[0], aliases):
        subscripts = _find_shared_subscripts(accesses) if accesses else ()
        dims = [
            dim
            for dim in dims
            if band[dim].induction_variable in subscripts
            or _are_independent(band, accesses, f"i{dim} != o{dim}")
        ]
        if not dims:
            break
    return dims


def is_parallel(loop: AffineForOp, aliases: AliasAnalysis) -> bool:
    """Return whether `loop` carries no memory dependence."""
    return bool(find_parallel_dims([loop], aliases))


def is_permutable(band: Sequence[AffineForOp], aliases: AliasAnalysis) -> bool:
    """Return whether no memory dependence has a negative distance in a loop of the perfect nest `band`."""
    opposite_signs = " or ".join(
        f"(i{a} < o{a} and i{b} > o{b}) or (i{a} > o{a} and i{b} < o{b})"
        for a, b in combinations(range(len(band)), 2)
    )
    return not opposite_signs or has_no_conflict(band, aliases, opposite_signs)


@limit_isl_operations
def is_disjoint_from(access: Access, root: Op, other: Access) -> bool:
    """Return whether no instance of `access` under `root` touches an element that `other` touches once.

    Both access the same memref. The subscripts of `other` keep their values while `root` executes.
    """
    parameters: dict[Value, str] = {}
    accessed_elements = IterationSpace(access.op, root, parameters).build_access_relation(access).range()
    other_elements = IterationSpace(other.op, other.op, parameters).build_access_relation(other).range()
    return accessed_elements.intersect(other_elements).is_empty()
