"""Lowers a transfer to transfers of lower rank, or to scalar loads and stores.

    %v = vector.transfer_read %m[%i, %j], %pad : memref<?x?xf32>, vector<3x8xf32>

becomes, for each of the three rows, unrolled or in a loop that fills a buffer on the stack,

    scf.if %i + %row < dim(%m, 0) { vector.transfer_read %m[%i + %row, %j], %pad : vector<8xf32> }
"""

from collections.abc import Callable, Sequence

from pyopt.dialects import memref, scf, vector
from pyopt.dialects.vector.common import get_vector_dims, make_vector_type
from pyopt.ir import IntOrValue, MemRefType, Op, Type, Value, VectorType
from pyopt.ir.traits import ALLOCATION_SCOPE
from pyopt.rewrite import PatternSet, Rewriter, pattern
from pyopt.transforms.affine.builders import (
    d0,
    d1,
    get_or_create_index_value,
    get_or_create_index_values,
    make_composed_affine_apply,
)
from pyopt.transforms.vector.builder import VectorBuilder, check_unrolling, get_masking_op
from pyopt.transforms.vector.loads import is_contiguous
lazy from pyopt.transforms.utils.shapes import create_folded_dim
lazy from pyopt.transforms.vector.transfer_utils import (
    clone_with_axes,
    get_transfer_axes,
    has_array_layout,
    has_scalar_elements,
    permute_transfer,
)

RegionBuilder = Callable[[VectorBuilder], list[Value]]


def get_allocation_scope(op: Op) -> Op | None:
    """Return the allocation scope of `op`, skipping `scf.for`, where the stack would grow each iteration."""
    scopes = (ancestor for ancestor in op.iter_ancestors() if ancestor.traits & ALLOCATION_SCOPE)
    return next((ancestor for ancestor in scopes if not isinstance(ancestor, scf.ForOp)), None)


def create_stack_buffer(
    rewriter: Rewriter, op: Op, memref_type: MemRefType, alignment: int | None = None
) -> Value:
    scope = get_allocation_scope(op)
    assert scope is not None
    buffer = memref.AllocaOp.build(memref_type.static_shape, memref_type.element_type, alignment=alignment)
    return rewriter.at_start(scope.regions[0].entry).value(buffer)


class _UnrolledLowering:
    """Unrolls the `depth` outer dimensions of the vector of the transfer `op`.

    `state` is what the lower-rank transfers update: the vector that is read, or the tensor that is written.
    """

    def __init__(self, op: vector.TransferOp, depth: int) -> None:
        self.op = op
        self.depth = depth
        self.axes = get_transfer_axes(op)
        self.padding = op.padding if isinstance(op, vector.TransferReadOp) else None
        self.subvector_dims = get_vector_dims(op.vector_type)[depth:]

    def lower_transfer(self, builder: VectorBuilder) -> list[Value]:
        if self.padding is None:
            state = [self.op.base] * len(self.op.results)
        else:
            state = [builder.broadcast(self.padding, get_vector_dims(self.op.vector_type))]
        return self.lower_next_dim(builder, [], self.op.indices, state)

    def lower_next_dim(
        self, builder: VectorBuilder, position: list[IntOrValue], indices: list[Value], state: list[Value]
    ) -> list[Value]:
        if len(position) == self.depth:
            return self.create_transfer(builder, position, indices, state)
        return self.iterate_dim(builder, position, indices, state)

    def iterate_dim(
        self, builder: VectorBuilder, position: list[IntOrValue], indices: list[Value], state: list[Value]
    ) -> list[Value]:
        for step in range(self.op.vector_type.shape[len(position)]):
            state = self.lower_iteration(builder, [*position, step], indices, state)
        return state

    def lower_iteration(
        self, builder: VectorBuilder, position: list[IntOrValue], indices: list[Value], state: list[Value]
    ) -> list[Value]:
        axis = self.axes[len(position) - 1]
        if axis is None:
            return self.lower_next_dim(builder, position, indices, state)
        condition = self.create_condition(builder, position, axis, indices)

        def build_then(builder: VectorBuilder) -> list[Value]:
            return self.lower_next_dim(
                builder, position, self.offset_indices(builder, position, axis, indices), state
            )

        return (
            build_then(builder)
            if condition is None
            else self.create_guard(builder, condition, position, build_then, state)
        )

    def create_guard(
        self,
        builder: VectorBuilder,
        condition: Value,
        position: list[IntOrValue],
        build_then: RegionBuilder,
        state: list[Value],
    ) -> list[Value]:
        region_builders = [build_then, lambda _: state] if state else [build_then]
        return builder.create_if(condition, [value.type for value in state], *region_builders)

    def offset_indices(
        self, builder: VectorBuilder, position: list[IntOrValue], axis: int, indices: list[Value]
    ) -> list[Value]:
        shifted_index = get_or_create_index_value(
            builder.rewriter,
            make_composed_affine_apply(builder.rewriter, d0 + d1, [indices[axis], position[-1]]),
        )
        return [*indices[:axis], shifted_index, *indices[axis + 1 :]]

    def create_condition(
        self, builder: VectorBuilder, position: list[IntOrValue], axis: int, indices: list[Value]
    ) -> Value | None:
        condition = None
        if not self.op.in_bounds[len(position) - 1]:
            size = create_folded_dim(builder.rewriter, self.op.base, axis)
            condition = builder.compare(
                "sgt", size, self.offset_indices(builder, position, axis, indices)[axis]
            )
        if self.op.mask is not None and not self.has_inner_mask(len(position)):
            condition = builder.intersect_masks(
                condition, builder.extract(self.op.mask, *self.get_mask_position(position))
            )
        return condition

    def has_inner_mask(self, depth: int) -> bool:
        return self.op.mask is not None and any(axis is not None for axis in self.axes[depth:])

    def get_mask_position(self, position: list[IntOrValue]) -> list[IntOrValue]:
        return [step for step, axis in zip(position, self.axes) if axis is not None]

    def extract_mask(self, builder: VectorBuilder, position: list[IntOrValue]) -> Value:
        assert self.op.mask is not None
        return builder.extract(self.op.mask, *self.get_mask_position(position))

    def extract_subvector(self, builder: VectorBuilder, position: list[IntOrValue]) -> Value:
        # The broadcast turns a scalar into a 0-D vector.
        return builder.broadcast(builder.extract(self.op.vector, *position), self.subvector_dims)

    def insert_subvector(
        self, builder: VectorBuilder, subvector: Value, position: list[IntOrValue], state: list[Value]
    ) -> list[Value]:
        if isinstance(subvector.type, VectorType) and not subvector.type.rank:
            subvector = builder.extract(subvector)
        return [builder.insert(subvector, state[0], *position)]

    def create_transfer(
        self, builder: VectorBuilder, position: list[IntOrValue], indices: list[Value], state: list[Value]
    ) -> list[Value]:
        op = self.op
        mask = self.extract_mask(builder, position) if self.has_inner_mask(self.depth) else None
        axes, in_bounds = self.axes[self.depth :], op.in_bounds[self.depth :]
        if self.padding is not None:
            vector_type = make_vector_type(self.subvector_dims, op.vector_type.element_type)
            subvector = builder.value(
                clone_with_axes(op, axes, in_bounds, indices=indices, mask=mask, result=vector_type)
            )
            return self.insert_subvector(builder, subvector, position, state)
        subvector, base = self.extract_subvector(builder, position), state[0] if state else op.base
        write_op = clone_with_axes(
            op, axes, in_bounds, indices=indices, mask=mask, value_to_store=subvector, base=base
        )
        return builder.rewriter.insert(write_op).results


class _LoopLowering(_UnrolledLowering):
    """Iterates with `scf.for` instead of unrolling."""

    def iterate_dim(
        self, builder: VectorBuilder, position: list[IntOrValue], indices: list[Value], state: list[Value]
    ) -> list[Value]:
        trip_count = self.op.vector_type.shape[len(position)]
        return builder.create_for(
            trip_count,
            state,
            lambda body, step, iter_args: self.lower_iteration(body, [*position, step], indices, iter_args),
        )


class _BufferedLowering(_LoopLowering):
    """Loops over a stack copy of the vector, since rows cannot be extracted at a dynamic index."""

    def lower_transfer(self, builder: VectorBuilder) -> list[Value]:
        op, rewriter = self.op, builder.rewriter
        buffer = create_stack_buffer(rewriter, op, MemRefType((), op.vector_type))
        if op.mask is not None and self.has_inner_mask(self.depth):
            mask_buffer = create_stack_buffer(rewriter, op, MemRefType((), op.mask.type))
            rewriter.insert(memref.StoreOp(op.mask, mask_buffer, []))
            self.masks = _create_type_cast(
                builder, mask_buffer, len(self.get_mask_position([0] * self.depth))
            )
        if self.padding is None:
            rewriter.insert(memref.StoreOp(op.vector, buffer, []))
        self.views = [buffer]
        state = self.lower_next_dim(
            builder, [], op.indices, [op.base] * len(op.results) * (self.padding is None)
        )
        return state if self.padding is None else [builder.value(memref.LoadOp(buffer, []))]

    def iterate_dim(
        self, builder: VectorBuilder, position: list[IntOrValue], indices: list[Value], state: list[Value]
    ) -> list[Value]:
        self.views.append(_create_type_cast(builder, self.views[-1], 1))
        return super().iterate_dim(builder, position, indices, state)

    def create_guard(
        self,
        builder: VectorBuilder,
        condition: Value,
        position: list[IntOrValue],
        build_then: RegionBuilder,
        state: list[Value],
    ) -> list[Value]:
        if (padding := self.padding) is None:
            return super().create_guard(builder, condition, position, build_then, state)
        dims = get_vector_dims(self.op.vector_type)[len(position) :]
        return builder.create_if(
            condition,
            [],
            build_then,
            lambda else_builder: self.insert_subvector(
                else_builder, else_builder.broadcast(padding, dims), position, []
            ),
        )

    def extract_mask(self, builder: VectorBuilder, position: list[IntOrValue]) -> Value:
        return _create_load(builder, self.masks, self.get_mask_position(position))

    def extract_subvector(self, builder: VectorBuilder, position: list[IntOrValue]) -> Value:
        return _create_load(builder, self.views[-1], position)

    def insert_subvector(
        self, builder: VectorBuilder, subvector: Value, position: list[IntOrValue], state: list[Value]
    ) -> list[Value]:
        indices = get_or_create_index_values(builder.rewriter, position)
        builder.rewriter.insert(memref.StoreOp(subvector, self.views[len(position)], indices))
        return []


class _ScalarLowering(_LoopLowering):
    """Creates one scalar load or store for each lane of a 1-D transfer."""

    def lower_iteration(
        self, builder: VectorBuilder, position: list[IntOrValue], indices: list[Value], state: list[Value]
    ) -> list[Value]:
        if (axis := self.axes[0]) is None:
            return self.create_transfer(builder, position, indices, state)
        shifted_indices = self.offset_indices(builder, position, axis, indices)
        condition = self.create_condition(builder, position, axis, indices)

        def build_then(builder: VectorBuilder) -> list[Value]:
            return self.create_transfer(builder, position, shifted_indices, state)

        return (
            build_then(builder)
            if condition is None
            else self.create_guard(builder, condition, position, build_then, state)
        )

    def create_transfer(
        self, builder: VectorBuilder, position: list[IntOrValue], indices: list[Value], state: list[Value]
    ) -> list[Value]:
        if self.padding is not None:
            return self.insert_subvector(
                builder, _create_load(builder, self.op.base, indices), position, state
            )
        builder.rewriter.insert(
            memref.StoreOp(builder.extract(self.op.vector, *position), self.op.base, indices)
        )
        return []


def _create_load(builder: VectorBuilder, buffer: Value, indices: Sequence[IntOrValue]) -> Value:
    return builder.value(memref.LoadOp(buffer, get_or_create_index_values(builder.rewriter, indices)))


def _create_type_cast(builder: VectorBuilder, buffer: Value, count: int) -> Value:
    """Return a view of `buffer`, a memref of vectors, with `count` vector dimensions moved into the
    memref.
    """
    memref_type = buffer.type_as(MemRefType)
    vector_type = memref_type.element_type
    assert isinstance(vector_type, VectorType)
    row_type: Type = make_vector_type(get_vector_dims(vector_type)[count:], vector_type.element_type)
    view_type = MemRefType(memref_type.shape + vector_type.shape[:count], row_type)
    return builder.value(vector.TypeCastOp(buffer, result=view_type)) if count else buffer


def _can_unpack(op: vector.TransferOp, depth: int) -> bool:
    has_mask_dim = op.mask is None or any(axis is not None for axis in get_transfer_axes(op))
    return (
        has_scalar_elements(op)
        and has_mask_dim
        and not (get_masking_op(op) or any(op.vector_type.scalable[:depth]))
    )


def unpack_transfer(op: vector.TransferOp, rewriter: Rewriter, rank: int, *, unroll: bool) -> bool:
    """Lower `op` to transfers of `rank`, and return whether it matched."""
    depth, builder, axes = op.vector_type.rank - rank, VectorBuilder(rewriter), get_transfer_axes(op)
    if depth <= 0 or not _can_unpack(op, depth):
        return False
    if op.mask is not None:
        # The mask is in the order of the base, and must be sliced along with the vector.
        sorted_axes = iter(sorted([axis for axis in axes if axis is not None]))
        permutation = [
            dim if axis is None else axes.index(next(sorted_axes)) for dim, axis in enumerate(axes)
        ]
        if permute_transfer(op, builder, permutation):
            return True
    lowering_class: type[_UnrolledLowering] = _BufferedLowering
    is_mask_scalarized = op.mask is not None and all(axis is None for axis in axes[depth:])
    can_buffer = get_allocation_scope(op) is not None and (rank > 0 or has_array_layout(op.vector_type))
    if unroll or is_mask_scalarized or not can_buffer:
        check_unrolling(op, op.vector_type.shape[:depth])
        lowering_class = _UnrolledLowering
    return builder.replace(op, *lowering_class(op, depth).lower_transfer(builder))


@pattern(vector.TransferOp)
def scalarize_transfer(op: vector.TransferOp, rewriter: Rewriter) -> bool:
    """Lower the non-contiguous 1-D transfer `op` to scalar loads or stores."""
    rank = op.vector_type.rank
    if rank > 1 or op.is_on_tensor or is_contiguous(op) or not _can_unpack(op, rank):
        return False
    builder = VectorBuilder(rewriter)
    return builder.replace(op, *_ScalarLowering(op, rank).lower_transfer(builder))


def get_transfer_to_scf_patterns(rank: int = 1, *, unroll: bool = False, tensors: bool = False) -> PatternSet:
    """Return patterns that lower transfers to `rank`; those on tensors only if `tensors` is set."""

    @pattern(vector.TransferOp)
    def lower_transfer_to_scf(op: vector.TransferOp, rewriter: Rewriter) -> bool:
        return (tensors or not op.is_on_tensor) and unpack_transfer(op, rewriter, rank, unroll=unroll)

    return PatternSet(lower_transfer_to_scf, *[scalarize_transfer] * (rank == 1))
