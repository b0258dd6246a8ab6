"""Computation slices: the iterations of a source nest that one iteration of a destination nest needs.

Fusion executes the slice at the start of the body of the destination's loop at some depth. An iteration of
the loops up to that depth is called a step. Legality is decided from the bounds that are actually emitted.
"""

from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import product, takewhile

from pyopt.analysis.affine_accesses import Access, AliasAnalysis
from pyopt.analysis.affine_compose import AffineValueMap, compose_map_and_operands
from pyopt.analysis.affine_relations import IterationSpace
from pyopt.analysis.integer_relations import (
    PointSet,
    Relation,
    format_lexicographic_order,
    get_constant_range,
    get_extremum,
    get_prefix_relation,
    parse_relation,
    project_output,
    unite,
)
from pyopt.dialects.affine import AffineForOp
from pyopt.ir import AffineMap, Block, Op, Value
from pyopt.transforms.affine.fusion.nests import Nest, get_common_loops
from pyopt.transforms.affine.loop_utils import combine_maps

Bounds = tuple[AffineValueMap, AffineValueMap]


class NestPair:
    """The dependences within and between the nests `source` and `destination`."""

    def __init__(self, source: Nest, destination: Nest, aliases: AliasAnalysis) -> None:
        self.source, self.destination, self.aliases = source, destination, aliases
        self.parameters: dict[Value, str] = {}
        self._access_models: dict[Access, tuple[IterationSpace, Relation]] = {}
        # Few of the destination's accesses matter, and it grows with each fusion, so those are built on use.
        for access in source.accesses:
            self._get_access_model(access)

    def _get_access_model(self, access: Access) -> tuple[IterationSpace, Relation]:
        if access not in self._access_models:
            nest = self.source if self.source.op.contains(access.op) else self.destination
            space = IterationSpace(access.op, nest.op, self.parameters)
            self._access_models[access] = space, space.build_access_relation(access)
        return self._access_models[access]

    def get_relation(self, access: Access) -> Relation:
        """Return the relation from the instances of `access`, of either nest, to its elements."""
        return self._get_access_model(access)[1]

    def get_depth(self, access: Access) -> int:
        return self._get_access_model(access)[0].depth

    @cached_property
    def source_body_spaces(self) -> dict[Op, IterationSpace]:
        """The instances of the terminator of each source loop."""
        terminators = [loop.body.terminator for loop in self.source.op.find_ops(AffineForOp)]
        return {op: IterationSpace(op, self.source.op, self.parameters) for op in terminators}

    def is_exact(self, access: Access) -> bool:
        return self._get_access_model(access)[0].is_exact

    def get_overlap(self, first: Access, second: Access) -> Relation:
        """Return the pairs of instances of `first` and `second` that may touch one element."""
        lhs, rhs = self.get_relation(first), self.get_relation(second)
        if first.memref is second.memref and first.memref and not self.source.op.contains(first.memref):
            return lhs.apply_range(rhs.reverse())
        universe_relation = parse_relation(self.get_depth(first), self.get_depth(second))
        return universe_relation.intersect_domain(lhs.domain()).intersect_range(rhs.domain())

    def _iter_conflicts(self, other_nest: Nest) -> Iterator[tuple[Access, Access, Relation]]:
        for first_access, second_access in product(self.source.accesses, other_nest.accesses):
            if (first_access.is_write or second_access.is_write) and self.aliases.may_alias(
                first_access.memref, second_access.memref
            ):
                yield first_access, second_access, self.get_overlap(first_access, second_access)

    @cached_property
    def cross_dependences(self) -> list[tuple[Access, Access, Relation]]:
        """The conflicting instances of each source access and each destination access."""
        return list(self._iter_conflicts(self.destination))

    @cached_property
    def source_dependences(self) -> list[tuple[Access, Access, Relation]]:
        """The conflicting instances of two source accesses, of which the first executes earlier."""
        positions = {access: position for position, access in enumerate(self.source.accesses)}
        dependences = []
        for first_access, second_access, overlap in self._iter_conflicts(self.source):
            common_depth = len(get_common_loops([first_access.op, second_access.op], self.source.op))
            order_constraint = format_lexicographic_order(
                common_depth, or_equal=positions[first_access] < positions[second_access]
            )
            depths = self.get_depth(first_access), self.get_depth(second_access)
            if not (dependence := overlap.intersect(parse_relation(*depths, [order_constraint]))).is_empty():
                dependences.append((first_access, second_access, dependence))
        return dependences

    def reads_only_own_writes(self, read: Access) -> bool:
        """Return whether an earlier source write defines the element of each instance of `read`."""
        uncovered_domain = self.get_relation(read).domain()
        for write, second_access, dependence in self.source_dependences:
            if (
                second_access == read
                and write.memref is read.memref
                and self.is_exact(write)
                and self.is_exact(read)
            ):
                uncovered_domain = uncovered_domain.subtract(dependence.range())
        return set(read.extents) <= {1} and uncovered_domain.is_empty()

    @cached_property
    def is_source_idempotent(self) -> bool:
        """Whether executing the source again writes the same values."""
        source = self.source
        write_accesses = [access for access in source.accesses if access.is_write]
        return all(access.is_affine and self.is_exact(access) for access in write_accesses) and all(
            not self.aliases.may_conflict([access], write_accesses)
            or (access.is_affine and self.reads_only_own_writes(access))
            for access in source.accesses
            if not access.is_write
        )


class Slice:
    """The source loops `loops`, restricted to `bounds`, in each iteration of the destination's `steps`.

    An entry of `bounds` is `None` for a loop that keeps its own bounds.
    """

    def __init__(
        self,
        pair: NestPair,
        loops: Sequence[AffineForOp],
        bounds: Sequence[Bounds | None],
        steps: Sequence[AffineForOp],
    ) -> None:
        self.pair, self.steps, self.depth = pair, steps, len(steps)
        self.bounds = {loop: bound for loop, bound in zip(loops, bounds) if bound}
        self._executions: dict[Block | None, Relation] = {}
        self.is_exact = True

    def get_executions(self, op: Op) -> Relation:
        """Return the relation from each step to the instances of the source op `op` that it executes."""
        if op.block not in self._executions:
            iteration_space = IterationSpace(
                self.steps[-1].body.terminator, self.pair.destination.op, self.pair.parameters
            )
            iteration_space.other_root = self.pair.source.op
            for loop in get_common_loops([op], self.pair.source.op):
                lower_bound, upper_bound = self.bounds.get(loop) or (loop.lower, loop.upper)
                iteration_space.add_loop(loop.induction_variable, lower_bound, upper_bound, loop.step)
            self.is_exact &= iteration_space.is_exact
            instance_count = iteration_space.depth - self.depth
            suffix = [f"o{k} = i{k + self.depth}" for k in range(instance_count)]
            to_instance = parse_relation(
                iteration_space.depth, instance_count, [*iteration_space.constraints, *suffix]
            )
            self._executions[op.block] = to_instance.apply_domain(
                get_prefix_relation(iteration_space.depth, self.depth)
            )
        return self._executions[op.block]

    def get_footprint(self, access: Access) -> Relation:
        """Return the relation from each step to the elements that `access`, of either nest, touches in it."""
        relation = self.pair.get_relation(access)
        if self.pair.source.op.contains(access.op):
            return self.get_executions(access.op).apply_range(relation)
        return relation.apply_domain(get_prefix_relation(self.pair.get_depth(access), self.depth))

    @cached_property
    def _executions_and_instances(self) -> list[tuple[PointSet, PointSet]]:
        """The executed and the original instances of each source loop body."""
        spaces = self.pair.source_body_spaces
        self.is_exact &= all(space.is_exact for space in spaces.values())
        return [(self.get_executions(op).range(), space.build_domain()) for op, space in spaces.items()]

    @cached_property
    def is_maximal(self) -> bool:
        """Whether all source instances are executed."""
        return all(instances.is_subset(executed) for executed, instances in self._executions_and_instances)

    @cached_property
    def is_bijective(self) -> bool:
        """Whether each source access is executed exactly once."""
        accesses = self.pair.source.accesses
        return self.is_maximal and all(self.get_executions(access.op).is_injective() for access in accesses)

    def is_closed(self, memref: Value | None = None) -> bool:
        """Return whether each step executes both or neither of two dependent source instances.

        With `memref`, only the dependences through it count.
        """
        for first_access, second_access, dependence in self.pair.source_dependences:
            if memref and first_access.memref is not memref:
                continue
            earlier_executions, later_executions = (
                self.get_executions(first_access.op),
                self.get_executions(second_access.op),
            )
            if not earlier_executions.apply_range(dependence).is_subset(later_executions):
                return False
            if not later_executions.apply_range(dependence.reverse()).is_subset(earlier_executions):
                return False
        return True

    def _is_ordered(self, step_pairs: Relation) -> bool:
        order_constraint = format_lexicographic_order(self.depth, or_equal=True)
        return step_pairs.is_subset(parse_relation(self.depth, self.depth, [order_constraint]))

    def is_legal(self) -> bool:
        """Return whether fusion preserves all values, if the source is erased when `is_bijective`."""
        nest_pair = self.pair
        is_in_bounds = all(
            executed.is_subset(instances) for executed, instances in self._executions_and_instances
        )
        if not is_in_bounds or not self.is_exact:
            return False
        if self.is_bijective:
            for first_access, second_access, dependence in nest_pair.source_dependences:
                later_steps = self.get_executions(second_access.op).reverse()
                if not self._is_ordered(
                    self.get_executions(first_access.op).apply_range(dependence).apply_range(later_steps)
                ):
                    return False
        elif not (nest_pair.is_source_idempotent and self.is_closed()):
            return False
        for first_access, second_access, dependence in nest_pair.cross_dependences:
            if dependence.is_empty():
                continue
            if not self.steps[-1].contains(second_access.op):
                return False
            required_iterations = dependence.apply_range(
                get_prefix_relation(nest_pair.get_depth(second_access), self.depth)
            ).reverse()
            executions = self.get_executions(first_access.op)
            if (
                not self.is_bijective
                and first_access.is_write
                and not required_iterations.is_subset(executions)
            ):
                return False
            # A recomputed write has the same value each time, so it may also follow a read.
            if (self.is_bijective or second_access.is_write) and not self._is_ordered(
                executions.apply_range(required_iterations.reverse())
            ):
                return False
        return True


def compute_slice(
    nest_pair: NestPair,
    loops: Sequence[AffineForOp],
    accesses: Sequence[Access],
    uses: Sequence[Access],
    steps: Sequence[AffineForOp],
) -> Slice | None:
    """Return the slice of the source `loops` whose `accesses` touch the elements of `uses` in each step.

    It is the bounding box of those iterations. Return `None` if there are none.
    """
    # An iteration of a loop with iter args depends on all earlier ones, which no memory dependence shows.
    loops = list(takewhile(lambda loop: not loop.results, loops))
    required_iterations = unite(
        [
            nest_pair.get_overlap(use, access)
            .apply_domain(get_prefix_relation(nest_pair.get_depth(use), len(steps)))
            .apply_range(get_prefix_relation(nest_pair.get_depth(access), len(loops)))
            for access, use in product(accesses, uses)
            if access.memref is use.memref
        ]
    )
    if required_iterations.is_empty():
        return None
    bounds: list[Bounds | None] = []
    for dim in range(len(loops)):
        iterations = project_output(required_iterations, dim)
        min_bound, max_bound = (
            compute_bound(iterations, nest_pair, steps, is_max=is_max) for is_max in (False, True)
        )
        bounds.append(
            min_bound and max_bound and (min_bound, combine_maps(lambda results: [results[0] + 1], max_bound))
        )
    return Slice(nest_pair, loops, bounds, steps)


def compute_bound(
    indices: Relation, nest_pair: NestPair, steps: Sequence[AffineForOp], *, is_max: bool
) -> AffineValueMap | None:
    """Return an inclusive bound of the one output of `indices` in each of `steps`, or `None`.

    It is exact if one affine expression of values that dominate the step equals it, and else a constant.
    """
    variables = [loop.induction_variable for loop in steps]
    if (extremum := get_extremum(indices, is_max=is_max)) is not None:
        operands = [*variables, *nest_pair.parameters]
        bound = compose_map_and_operands(AffineMap(len(operands), 0, [extremum]), operands)
        if not any(
            nest_pair.source.op.contains(value)
            or (nest_pair.destination.op.contains(value) and value not in variables)
            for value in bound[1]
        ):
            return bound
    constants = get_constant_range(indices.range())
    return (AffineMap(0, 0, [constants[-1 if is_max else 0]]), []) if constants else None
