"""Contraction ops with user-defined indexing maps: the matmul family and `linalg.contract`."""

from typing import ClassVar

from pyopt.dialects.linalg.named import CAST, NamedOp, parse_indexing_maps
from pyopt.dialects.linalg.scalars import Formula, build_multiply_add
from pyopt.dialects.linalg.structured import MAPS, Maps, infer_iterator_types
from pyopt.ir import OptionalProperty, Property


class ContractionOp(NamedOp):
    """Base class of ops that compute `init += lhs * rhs` in the element type of the init."""

    cast = OptionalProperty(CAST)
    formula: ClassVar[Formula] = build_multiply_add
    input_count = 2

    def verify_operands(self) -> None:
        super().verify_operands()
        self.expect_count(self.indexing_maps, 3, "indexing map")
        for map_index, indexing_map in enumerate(self.indexing_maps):
            if not indexing_map.is_projected_permutation:
                raise self.error(
                    f"expected indexing map #{map_index} to be a projected permutation, "
                    f"but got {indexing_map}"
                )


class ContractOp(ContractionOp, name="linalg.contract"):
    """A contraction that is defined by its `indexing_maps`."""

    indexing_maps = Property(MAPS)

    def verify_operands(self) -> None:
        super().verify_operands()
        lhs, rhs, init = [indexing_map.get_used_dims() for indexing_map in self.indexing_maps]
        for loop in range(self.indexing_maps[-1].dim_count):
            if loop not in init | lhs & rhs:
                raise self.error(f"expected loop d{loop} to index either both inputs or the init")
        if not lhs & rhs - init:
            raise self.error(
                "expected a contracting dimension, which indexes both inputs and not the init, but got none"
            )


class MatmulLike(ContractionOp):
    """Base class of matmuls, whose inputs may be transposed or broadcast. The last loop is contracted."""

    default_maps: ClassVar[Maps]
    batch_count: ClassVar[int] = 0

    @property
    def has_default_maps(self) -> bool:
        return "indexing_maps" not in self.properties

    def derive_iterators(self) -> tuple[str, ...]:
        return infer_iterator_types(self.default_maps[-1])

    def verify_operands(self) -> None:
        if self.has_default_maps:
            return NamedOp.verify_operands(self)
        super().verify_operands()
        for map_index, (indexing_map, default_map) in enumerate(zip(self.input_maps, self.default_maps)):
            loops, default_loops = indexing_map.dim_positions, default_map.dim_positions
            if len(loops) < len(default_loops):
                in_order = loops == tuple([loop for loop in default_loops if loop in loops])
                is_valid = in_order and default_map.dim_count - 1 in loops
            else:
                is_valid = (
                    set(loops) == set(default_loops)
                    and loops[: self.batch_count] == default_loops[: self.batch_count]
                )
            if not is_valid:
                raise self.error(
                    f"expected indexing map #{map_index} to transpose or broadcast {default_map}, "
                    f"but got {indexing_map}"
                )
        init_map, default_map = self.indexing_maps[-1], self.default_maps[-1]
        if init_map.get_used_dims() != default_map.get_used_dims() or (
            self.batch_count and init_map is not default_map
        ):
            raise self.error(f"expected the indexing map of the init to be {default_map}, but got {init_map}")
        return None


class MatmulOp(MatmulLike, name="linalg.matmul"):
    """Multiply two matrices and accumulate into the init."""

    default_maps = parse_indexing_maps("mnk: mk, kn -> mn")
    indexing_maps = Property(MAPS, default=default_maps)


class BatchMatmulOp(MatmulLike, name="linalg.batch_matmul"):
    """Multiply two batches of matrices and accumulate into the init."""

    batch_count = 1
    default_maps = parse_indexing_maps("bmnk: bmk, bkn -> bmn")
    indexing_maps = Property(MAPS, default=default_maps)


class BatchReduceMatmulOp(MatmulLike, name="linalg.batch_reduce_matmul"):
    """Multiply two batches of matrices and reduce over the batch dimension into the init."""

    batch_count = 1
    default_maps = parse_indexing_maps("bmnk: bmk, bkn -> mn")
    indexing_maps = Property(MAPS, default=default_maps)
