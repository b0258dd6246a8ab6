"""The base class of structured ops, and `linalg.yield` and `linalg.index`."""

from collections.abc import Sequence
from functools import lru_cache
from typing import TYPE_CHECKING, Any, ClassVar, Protocol

from pyopt.ir import (
    AffineConstant,
    AffineMap,
    Block,
    Body,
    MemRefType,
    Op,
    Operands,
    Property,
    Result,
    Results,
    Shape,
    TensorType,
    Type,
    UnrankedMemRefType,
    UnrankedTensorType,
    Value,
    index,
)
from pyopt.ir.constraints import RANKED_MEMREF, RANKED_TENSOR
from pyopt.ir.core import Effect
from pyopt.ir.diagnostics import format_count
from pyopt.ir.field_checks import cache_by_signature
from pyopt.ir.lazy_dict import LazyDict
from pyopt.ir.properties import AFFINE_MAP, I64, make_array_codec
from pyopt.ir.traits import PARENT_DEPENDENT, PURE, RECURSIVE_EFFECTS, SPECULATABLE, TERMINATOR

Maps = tuple[AffineMap, ...]
PARALLEL, REDUCTION = "parallel", "reduction"
MAPS = make_array_codec(AFFINE_MAP)
TENSOR_OR_MEMREF = RANKED_TENSOR | RANKED_MEMREF
_INDEXED = (TensorType, MemRefType)
_UNRANKED = {UnrankedTensorType, UnrankedMemRefType}

if TYPE_CHECKING:

    class _Accessor[T](Protocol):
        def __get__(self, op: Any, owner: Any = ..., /) -> T: ...


def get_operand_shape(operand_type: Type) -> Shape:
    """Return the shape of `operand_type` that an indexing map addresses. A vector counts as a scalar."""
    return operand_type.shape if isinstance(operand_type, _INDEXED) else ()


def get_payload_type(operand_type: Type) -> Type:
    """Return the type of the block argument for an operand of `operand_type`."""
    return operand_type.element_type if isinstance(operand_type, _INDEXED) else operand_type


payload_types = LazyDict(get_payload_type)


class StructuredOp(Op):
    """A loop nest that runs `body` on one element of each operand and stores the yielded values.

    `indexing_maps` has one map from the loops to each operand, and `body` one argument per operand. An op
    that does not store its maps or iterator types overrides `derive_maps` and `derive_iterators`.
    """

    traits = RECURSIVE_EFFECTS
    inputs = Operands()
    inits = Operands(TENSOR_OR_MEMREF)
    outputs = Results(RANKED_TENSOR)
    body = Body()
    indexing_maps: ClassVar[_Accessor[Maps]] = property(lambda op: op.derive_maps())
    iterator_types: ClassVar[_Accessor[tuple[str, ...]]] = property(lambda op: op.derive_iterators())

    def derive_maps(self) -> Maps:
        raise NotImplementedError

    def derive_iterators(self) -> tuple[str, ...]:
        """Return the iterator types. By default, a loop that does not index the last init is a reduction."""
        return infer_iterator_types(self.indexing_maps[-1])

    @property
    def loop_count(self) -> int:
        return len(self.iterator_types)

    @property
    def parallel_loops(self) -> list[int]:
        return [loop for loop, iterator_type in enumerate(self.iterator_types) if iterator_type == PARALLEL]

    @property
    def reduction_loops(self) -> list[int]:
        return [loop for loop, iterator_type in enumerate(self.iterator_types) if iterator_type == REDUCTION]

    @property
    def input_maps(self) -> Maps:
        return self.indexing_maps[: self.segments[0]]

    @property
    def init_maps(self) -> Maps:
        return self.indexing_maps[self.segments[0] :]

    @property
    def read_only_body(self) -> Block:
        """The body block, or its shared template if it is not materialized. Do not modify it."""
        region = self.regions[0]
        return region.template_block or region.blocks[0]

    @property
    def input_arguments(self) -> list[Value]:
        return self.regions[0].blocks[0].arguments[: self.segments[0]]

    @property
    def init_arguments(self) -> list[Value]:
        return self.body.entry.arguments[self.segments[0] :]

    @property
    def yielded_values(self) -> list[Value]:
        return self.body.entry.terminator.operands

    @property
    def has_tensor_semantics(self) -> bool:
        """Whether no operand is a memref."""
        return MemRefType not in [type(value.type) for value in self.operands]

    @property
    def has_buffer_semantics(self) -> bool:
        """Whether no operand is a tensor."""
        return TensorType not in [type(value.type) for value in self.operands]

    def reads_operand(self, operand_index: int) -> bool:
        """Return whether the body uses the block argument of operand `operand_index`."""
        return bool(self.read_only_body.arguments[operand_index].uses)

    def get_index_ops(self) -> list[IndexOp]:
        """Return the `linalg.index` ops that refer to the loops of this op."""
        nested_ops = self.find_ops(IndexOp)
        return [op for op in nested_ops if op.get_parent_of_type(StructuredOp) is self]

    def get_loop_size_sources(self) -> list[tuple[Value, int]]:
        """Return, for each loop, the first operand and dimension that define its size."""
        return [
            (self.operands[operand_dims[0][0]], operand_dims[0][1])
            for operand_dims in get_loop_operand_dims(self.indexing_maps)
        ]

    def static_loop_sizes(self) -> list[int | None]:
        """Return the static size of each loop, or `None` where no operand type defines it."""
        return list(_get_static_loop_sizes(self.indexing_maps, tuple(self.operand_types)))

    def infer_result_types(self) -> Sequence[Type]:
        return [value.type for value in self.inits if isinstance(value.type, TensorType)]

    def get_effects(self) -> Sequence[Effect]:
        effects: list[Effect] = []
        input_count = self.segments[0]
        for value, argument in zip(self.operands, self.read_only_body.arguments):
            if isinstance(value.type, MemRefType):
                if argument.uses:
                    effects.append(("read", value))
                if argument.index >= input_count:
                    effects.append(("write", value))
        return effects

    def verify_operands(self) -> None:
        """Verify the preconditions for deriving the maps and iterator types, from types and properties."""

    @cache_by_signature
    def verify(self) -> None:
        self.verify_operands()
        if error_message := _get_indexing_error(self.indexing_maps, self.operand_types, self.loop_count):
            raise self.error(error_message)
        self.expect_types(self.result_types, self.infer_result_types(), "result")
        if 0 < len(self.results) < len(self.inits):
            # Transforms pair result `i` with init `i`.
            raise self.error(
                "expected inits that are all tensors or all memrefs,"
                f" but got {len(self.results)} tensors among {len(self.inits)} inits"
            )

    def verify_body_arguments(self) -> None:
        expected_types = [payload_types[value.type] for value in self.operands]
        self.expect_types(self.regions[0].blocks[0].argument_types, expected_types, "body argument")

    def verify_regions(self) -> None:
        self.verify_body_arguments()
        self.expect_terminator(self.regions[0].blocks[0], YieldOp)


@lru_cache(maxsize=1024)
def infer_iterator_types(init_map: AffineMap) -> tuple[str, ...]:
    """Return the iterator types for `init_map`: a loop that it does not use is a reduction."""
    used_dims = init_map.get_used_dims()
    return tuple([PARALLEL if loop in used_dims else REDUCTION for loop in range(init_map.dim_count)])


@lru_cache(maxsize=1024)
def get_loop_operand_dims(indexing_maps: Maps) -> list[list[tuple[int, int]]]:
    """Return the `(operand_index, dim)` pairs that each loop indexes directly in `indexing_maps`."""
    operand_dims: list[list[tuple[int, int]]] = [
        [] for _ in range(indexing_maps[0].dim_count if indexing_maps else 0)
    ]
    for operand_index, indexing_map in enumerate(indexing_maps):
        for dim, loop in enumerate(indexing_map.dim_positions):
            if loop is not None:
                operand_dims[loop].append((operand_index, dim))
    return operand_dims


@lru_cache(maxsize=1024)
def _get_static_loop_sizes(indexing_maps: Maps, operand_types: tuple[Type, ...]) -> Shape:
    shapes = list(map(get_operand_shape, operand_types))
    loop_sizes = [
        [shapes[operand_index][dim] for operand_index, dim in operand_dims]
        for operand_dims in get_loop_operand_dims(indexing_maps)
    ]
    return tuple([next((size for size in sizes if size is not None), None) for sizes in loop_sizes])


def _get_indexing_error(maps: Maps, types: Sequence[Type], loop_count: int) -> str:
    """Return an error message, empty if `maps` index operands of `types` from `loop_count` loops."""
    shapes, ranks = [], []
    for operand_type in types:
        if type(operand_type) in _UNRANKED:
            return f"expected ranked operands, but got ({', '.join(map(str, types))})"
        shapes.append(shape := get_operand_shape(operand_type))
        ranks.append(len(shape))
    if error_message := _get_rank_error(maps, loop_count, *ranks):
        return error_message
    size_sources, dependent_dims = _partition_operand_dims(maps)
    loop_sizes = [size for index, dim in size_sources if (size := shapes[index][dim]) is not None]
    for operand_index, dim, loop in dependent_dims if len(loop_sizes) == loop_count else ():
        size = shapes[operand_index][dim]
        if size and (loop is None or size != loop_sizes[loop]):
            if error_message := _get_bounds_error(maps, operand_index, dim, size, loop_sizes):
                return error_message
    return ""


@lru_cache(maxsize=1024)
def _get_rank_error(maps: Maps, loop_count: int, *ranks: int) -> str:
    """Return an error message, empty if `maps` agree with `loop_count` and the operand `ranks`."""
    if len(maps) != len(ranks):
        return f"expected {format_count(len(ranks), 'indexing map')}, one per operand, but got {len(maps)}"
    for operand_index, (indexing_map, rank) in enumerate(zip(maps, ranks)):
        if indexing_map.symbol_count:
            return f"expected no symbols in indexing map #{operand_index}, but got {indexing_map}"
        if indexing_map.dim_count != loop_count:
            return (
                f"expected indexing map #{operand_index} to have {format_count(loop_count, 'dimension')},"
                f" one per loop, but got {indexing_map}"
            )
        if len(indexing_map.results) != rank:
            return (
                f"expected indexing map #{operand_index} to have {format_count(rank, 'result')} (the "
                f"operand rank), but got {indexing_map}"
            )
    sources = get_loop_operand_dims(maps) if maps else [[]] * loop_count
    if [] in sources:
        return f"expected loop d{sources.index([])} to be a result of an indexing map, which defines its size"
    return ""


@lru_cache(maxsize=1024)
def _partition_operand_dims(maps: Maps) -> tuple[list[tuple[int, int]], list[tuple[int, int, int | None]]]:
    """Return the `(operand_index, dim)` that defines the size of each loop of `maps`, and the other
    dimensions as `(operand_index, dim, loop)`. `loop` is `None` unless one loop indexes the dimension.
    """
    size_sources = [operand_dims[0] for operand_dims in get_loop_operand_dims(maps)]
    return size_sources, [
        (operand_index, dim, loop)
        for operand_index, indexing_map in enumerate(maps)
        for dim, loop in enumerate(indexing_map.dim_positions)
        if loop is None or size_sources[loop] != (operand_index, dim)
    ]


def _get_bounds_error(maps: Maps, operand_index: int, dim: int, size: int, loop_sizes: Sequence[int]) -> str:
    """Return an error message, empty if the first and last iterations agree with the `size` of `dim`."""
    expr, loop = maps[operand_index].results[dim], maps[operand_index].dim_positions[dim]
    last_indices = [loop_size - 1 for loop_size in loop_sizes]
    boundary_exprs = [expr.replace([0] * len(last_indices)), expr.replace(last_indices)]
    boundary_indices = [
        boundary_expr.value for boundary_expr in boundary_exprs if isinstance(boundary_expr, AffineConstant)
    ]
    dim_description = f"dimension {dim} of operand #{operand_index}"
    if len(boundary_indices) != 2 or min(boundary_indices) < 0:
        return (
            f"expected a non-negative, defined index into {dim_description} in every iteration, "
            f"but got {expr}"
        )
    if max(boundary_indices) >= size or (loop is not None and max(boundary_indices) + 1 != size):
        bound = "at least " if loop is None else ""
        return f"expected {dim_description} to have size {bound}{max(boundary_indices) + 1}, but got {size}"
    return ""


def _get_structured_parent(op: Op) -> StructuredOp:
    if not isinstance(owner := op.parent, StructuredOp):
        raise op.error(f"expected a structured op as the parent, but got '{owner.name if owner else None}'")
    return owner


class YieldOp(Op, name="linalg.yield"):
    """Terminate the body of a structured op, with one value per init."""

    traits = PURE | TERMINATOR
    values = Operands()
    format = "($values^)? attr-dict (`:` type($values)^)?"

    def verify(self) -> None:
        owner = _get_structured_parent(self)
        self.expect_types(
            self.operand_types, [payload_types[init.type] for init in owner.inits], "yielded value"
        )


class IndexOp(Op, name="linalg.index"):
    """Return the current iteration index of loop `dim` of the enclosing structured op."""

    traits = PURE | SPECULATABLE | PARENT_DEPENDENT
    dim = Property(I64.with_predicate("a non-negative integer", lambda dim: dim >= 0))
    result = Result(index)
    format = "$dim attr-dict `:` type($result)"

    def verify(self) -> None:
        owner = _get_structured_parent(self)
        if self.dim >= owner.loop_count:
            raise self.error(
                f"expected 'dim' to be less than the loop count {owner.loop_count}, but got {self.dim}"
            )
