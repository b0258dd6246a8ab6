"""Describes structured ops on memrefs by the stride of each operand along each loop."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from pyopt.analysis.affine_simplify import flatten_expr
from pyopt.analysis.reductions import Combiner
from pyopt.codegen.accumulators import find_reassociable_combiners
from pyopt.dialects import linalg, memref
from pyopt.dialects.memref.layouts import try_get_strided_layout
from pyopt.ir import (
    AffineConstant,
    AffineDim,
    AffineMap,
    Block,
    IntOrValue,
    MemRefType,
    StridedLayout,
    Type,
    Value,
)
from pyopt.ir.elements import get_element_byte_size
from pyopt.transforms.memref.views import StridedMetadata, compute_linear_offset
from pyopt.transforms.utils.kernel_builder import KernelBuilder


class Access(NamedTuple):
    """Iteration `(i, j, ...)` accesses element `offset + i * strides[0] + ...` of the 1-D memref `buffer`."""

    buffer: Value
    offset: IntOrValue
    strides: tuple[IntOrValue, ...]

    @property
    def element_type(self) -> Type:
        return self.buffer.type_as(MemRefType).element_type

    @property
    def element_size(self) -> int:
        """The bytes of one element in memory."""
        return get_element_byte_size(self.buffer.type_as(MemRefType))


@dataclass(frozen=True)
class Stage:
    """One structured op of a kernel. Without a `body` it copies its one input.

    An input is an access, a scalar, or `None` if it is unused. `loops` has the kernel loop of each op loop.
    """

    body: Block | None
    inputs: tuple[Access | Value | None, ...]
    loops: tuple[int, ...] = ()

    @property
    def accesses(self) -> list[Access]:
        return [operand for operand in self.inputs if isinstance(operand, Access)]

    @property
    def reads_outputs(self) -> bool:
        return self.body is not None and any(value.uses for value in self.body.arguments[len(self.inputs) :])


@dataclass(frozen=True)
class Kernel:
    """A loop nest that computes each element of `outputs` by `init`, then `root`, then `epilogue`.

    The first `parallel_count` loops are parallel, and only `root` runs in the others. `combiners` is empty if
    the reduction cannot be reassociated. `origins` has the value of `linalg.index` where each loop starts.
    `prefetches` are loaded into the cache, and with `is_nontemporal` the outputs may bypass it.
    """

    sizes: tuple[IntOrValue, ...]
    parallel_count: int
    outputs: tuple[Access, ...]
    root: Stage
    init: Stage | None = None
    epilogue: Stage | None = None
    combiners: tuple[Combiner, ...] = ()
    origins: tuple[IntOrValue, ...] = ()
    prefetches: tuple[Access, ...] = ()
    is_nontemporal: bool = False

    @property
    def parallel_loops(self) -> range:
        return range(self.parallel_count)

    @property
    def reduction_loops(self) -> range:
        return range(self.parallel_count, len(self.sizes))

    @property
    def stages(self) -> list[Stage]:
        return [stage for stage in (self.init, self.root, self.epilogue) if stage]

    @property
    def accesses(self) -> list[Access]:
        return [*self.outputs, *(access for stage in self.stages for access in stage.accesses)]


def _iter_terms(indexing_map: AffineMap) -> Iterator[tuple[int, int | None, int]]:
    """Yield each term's dimension, loop and coefficient in `indexing_map`; `ValueError` if nonlinear."""
    for dim, expr in enumerate(indexing_map.results):
        terms = flatten_expr(expr)
        if terms is None or not all(isinstance(term, AffineDim | AffineConstant) for term in terms):
            raise ValueError(f"expected a linear expression, but got {expr}")
        for term, coefficient in terms.items():
            yield dim, term.position if isinstance(term, AffineDim) else None, coefficient


def is_strided(value: Value) -> bool:
    """Return whether `value` is a memref whose static strides are nonnegative."""
    layout = try_get_strided_layout(value.type) if isinstance(value.type, MemRefType) else None
    return layout is not None and all((stride or 0) >= 0 for stride in layout.strides)


def has_linear_accesses(op: linalg.StructuredOp) -> bool:
    """Return whether each address of `op` is linear in the loops, and each output has the parallel loops."""
    for operand, indexing_map in zip(op.operands, op.indexing_maps):
        if isinstance(operand.type, MemRefType):
            try:
                list(_iter_terms(indexing_map))
            except ValueError:
                return False
            if not is_strided(operand):
                return False
    return bool(op.inits) and all(
        sorted([expr.position for expr in init_map.results if isinstance(expr, AffineDim)])
        == op.parallel_loops
        and all(isinstance(expr, AffineDim | AffineConstant) for expr in init_map.results)
        for init_map in op.init_maps
    )


def flatten_memref(builder: KernelBuilder, source: Value) -> tuple[Value, StridedMetadata]:
    """Return a 1-D view that starts at the first element of `source`, and the metadata of `source`."""

    def create_view() -> tuple[Value, StridedMetadata]:
        source_type = source.type_as(MemRefType)
        op = builder.rewriter.insert(memref.ExtractStridedMetadataOp(source))
        metadata = StridedMetadata(op.offset, op.sizes, op.strides).refine_with_type(source_type)
        last_indices = [builder.create_add(size, -1) for size in metadata.sizes]
        extent = builder.create_max(compute_linear_offset(builder, 1, last_indices, metadata.strides), 0)
        for size in metadata.sizes:
            extent = builder.create_mul(extent, builder.create_min(size, 1))
        static_extent, offset = [
            int_or_value if isinstance(int_or_value, int) else None
            for int_or_value in (extent, metadata.offset)
        ]
        view_type = source_type.with_shape([static_extent]).with_layout(StridedLayout([1], offset))
        view = memref.ReinterpretCastOp(op.base_buffer, [metadata.offset], [extent], [1], result=view_type)
        return builder.rewriter.value(view), metadata

    return builder.get_or_create((flatten_memref, source), create_view)


def _create_access(
    builder: KernelBuilder, operand: Value, indexing_map: AffineMap, loops: Sequence[int], loop_count: int
) -> Access:
    buffer, metadata = flatten_memref(builder, operand)
    # The last entry is the offset.
    strides: list[IntOrValue] = [0] * (loop_count + 1)
    for dim, loop, coefficient in _iter_terms(indexing_map):
        loop_index = -1 if loop is None else loops[loop]
        strides[loop_index] = compute_linear_offset(
            builder, strides[loop_index], [coefficient], [metadata.strides[dim]]
        )
    return Access(buffer, strides[-1], tuple(strides[:-1]))


def _create_stage(
    builder: KernelBuilder, op: linalg.StructuredOp, loops: Sequence[int], loop_count: int
) -> Stage:
    inputs: list[Access | Value | None] = []
    for operand_index, (operand, indexing_map) in enumerate(zip(op.inputs, op.input_maps)):
        if not op.reads_operand(operand_index):
            inputs.append(None)
        elif isinstance(operand.type, MemRefType):
            inputs.append(_create_access(builder, operand, indexing_map, loops, loop_count))
        else:
            inputs.append(operand)
    return Stage(op.read_only_body, tuple(inputs), tuple(loops))


def create_kernel(
    builder: KernelBuilder,
    root: linalg.StructuredOp,
    init: linalg.StructuredOp | None,
    epilogue: linalg.StructuredOp | None,
    prefetches: Sequence[Access] = (),
) -> Kernel:
    """Return the kernel of `root`. `init` and `epilogue` are elementwise ops on the one output of `root`."""
    output_loops = root.init_maps[0].dim_positions
    loop_order = [*(loop for loop in output_loops if loop is not None), *root.reduction_loops]
    loops, loop_count = [loop_order.index(loop) for loop in range(root.loop_count)], root.loop_count
    sizes = [
        flatten_memref(builder, value)[1].sizes[dim] if size is None else size
        for size, (value, dim) in zip(root.static_loop_sizes(), root.get_loop_size_sources())
    ]

    def create_elementwise_stage(op: linalg.StructuredOp | None) -> Stage | None:
        if op is None:
            return None
        dims = [op.init_maps[0].dim_positions.index(loop) for loop in range(op.loop_count)]
        return _create_stage(builder, op, dims, loop_count)

    combiners = find_reassociable_combiners(root)
    kernel = Kernel(
        sizes=tuple([sizes[loop] for loop in loop_order]),
        parallel_count=len(root.parallel_loops),
        outputs=tuple(
            [
                _create_access(builder, *init_and_map, loops, loop_count)
                for init_and_map in zip(root.inits, root.init_maps)
            ]
        ),
        root=_create_stage(builder, root, loops, loop_count),
        init=create_elementwise_stage(init),
        epilogue=create_elementwise_stage(epilogue),
        combiners=() if any(combiner.depends_on_zero_sign for combiner in combiners) else combiners,
        origins=(0,) * loop_count,
        prefetches=tuple(prefetches),
    )
    uses_indices = any(op and op.get_index_ops() for op in (root, init, epilogue))
    return kernel if uses_indices else collapse_loops(kernel)


def restrict_kernel(
    builder: KernelBuilder,
    kernel: Kernel,
    stage: Stage,
    origin: Sequence[IntOrValue],
    sizes: Sequence[IntOrValue],
) -> Kernel:
    """Return the kernel that runs only `stage` of `kernel`, on the `sizes` iterations from `origin`."""
    loop_count = len(sizes) if stage is kernel.root else kernel.parallel_count

    def restrict[T](operand: T) -> T | Access:
        if not isinstance(operand, Access):
            return operand
        offset = compute_linear_offset(builder, operand.offset, origin, operand.strides)
        return Access(operand.buffer, offset, operand.strides[:loop_count])

    return Kernel(
        sizes=tuple(sizes[:loop_count]),
        parallel_count=kernel.parallel_count,
        outputs=tuple([restrict(output) for output in kernel.outputs]),
        root=replace(stage, inputs=tuple([restrict(operand) for operand in stage.inputs])),
        origins=tuple([builder.create_add(*addends) for addends in zip(kernel.origins, origin)]),
    )


def collapse_loops(kernel: Kernel) -> Kernel:
    """Merge the adjacent loops of `kernel` that every access traverses as one. It must not read indices."""
    sizes, accesses = list(kernel.sizes), [*kernel.accesses, *kernel.prefetches]
    kept_loops: list[int] = []
    for loop, size in enumerate(kernel.sizes):
        if size == 1:
            continue
        if kept_loops and (kept_loops[-1] < kernel.parallel_count) == (loop < kernel.parallel_count):
            outer_loop = kept_loops[-1]
            outer_size = sizes[outer_loop]
            if isinstance(size, int) and isinstance(outer_size, int):
                inner_strides = [access.strides[loop] for access in accesses]
                expected = [stride * size if isinstance(stride, int) else None for stride in inner_strides]
                if expected == [access.strides[outer_loop] for access in accesses]:
                    sizes[loop] = size * outer_size
                    kept_loops.pop()
        kept_loops.append(loop)

    def project[T](operand: T) -> T | Access:
        if not isinstance(operand, Access):
            return operand
        return operand._replace(strides=tuple([operand.strides[loop] for loop in kept_loops]))

    def project_stage(stage: Stage) -> Stage:
        return Stage(stage.body, tuple([project(operand) for operand in stage.inputs]))

    return replace(
        kernel,
        sizes=tuple([sizes[loop] for loop in kept_loops]),
        parallel_count=sum([loop < kernel.parallel_count for loop in kept_loops]),
        outputs=tuple([project(output) for output in kernel.outputs]),
        root=project_stage(kernel.root),
        init=kernel.init and project_stage(kernel.init),
        epilogue=kernel.epilogue and project_stage(kernel.epilogue),
        origins=(0,) * len(kept_loops),
        prefetches=tuple([project(access) for access in kernel.prefetches]),
    )
