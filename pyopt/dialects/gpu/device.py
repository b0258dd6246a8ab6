"""The gpu ops that run in a kernel: ids and sizes, synchronization and printing."""

from collections.abc import Sequence

from pyopt.dialects.gpu.types import DIMENSIONS
from pyopt.ir import (
    Body,
    Flag,
    FloatType,
    IndexType,
    IntegerType,
    Op,
    Operand,
    Operands,
    OptionalProperty,
    Property,
    Result,
    VectorType,
    i1,
    i32,
    index,
)
from pyopt.ir.constraints import make_class_constraint
from pyopt.ir.core import Effect
from pyopt.ir.properties import INDEX, STRING, make_dialect_enum_codec
from pyopt.ir.traits import ISOLATED, PURE, SPECULATABLE, TERMINATOR

_SCALAR = make_class_constraint("an integer", IntegerType) | make_class_constraint("a float", FloatType)
_REDUCTION_KINDS = "add mul minui minsi minnumf maxui maxsi maxnumf and or xor minimumf maximumf"


class _IndexOp(Op):
    traits = PURE | SPECULATABLE
    upper_bound = OptionalProperty(INDEX)
    result = Result(index)
    format = "(`upper_bound` $upper_bound^)? attr-dict `:` type($result)"


class DimensionOp(_IndexOp):
    """The base class of the ops that return an id or a size along `dimension`."""

    dimension = Property(make_dialect_enum_codec("#gpu<dim ", " ".join(DIMENSIONS)))
    format = "` ` $dimension (`upper_bound` $upper_bound^)? attr-dict"

    @property
    def axis(self) -> int:
        return DIMENSIONS.index(self.dimension)

    def get_asm_result_names(self) -> Sequence[str | None]:
        return (f"{self.name.removeprefix('gpu.')}_{self.dimension}",)


class ThreadIdOp(DimensionOp, name="gpu.thread_id"):
    """Return the index of the thread in its block."""


class BlockIdOp(DimensionOp, name="gpu.block_id"):
    """Return the index of the block in the grid."""


class BlockDimOp(DimensionOp, name="gpu.block_dim"):
    """Return the number of threads in a block."""


class GridDimOp(DimensionOp, name="gpu.grid_dim"):
    """Return the number of blocks in the grid."""


class GlobalIdOp(DimensionOp, name="gpu.global_id"):
    """Return the index of the thread in the grid."""


class ClusterIdOp(DimensionOp, name="gpu.cluster_id"):
    """Return the index of the cluster in the grid."""


class ClusterDimOp(DimensionOp, name="gpu.cluster_dim"):
    """Return the number of clusters in the grid."""


class LaneIdOp(_IndexOp, name="gpu.lane_id"):
    """Return the index of the thread in its warp."""

    format = "(`upper_bound` $upper_bound^)? attr-dict"


class SubgroupIdOp(_IndexOp, name="gpu.subgroup_id"):
    """Return the index of the warp in its block."""


class NumSubgroupsOp(_IndexOp, name="gpu.num_subgroups"):
    """Return the number of warps in a block."""


class SubgroupSizeOp(_IndexOp, name="gpu.subgroup_size"):
    """Return the number of threads in a warp."""


class BarrierOp(Op, name="gpu.barrier"):
    """Wait for all threads of the block, and make their earlier memory accesses visible."""

    format = "attr-dict"


class ShuffleOp(Op, name="gpu.shuffle"):
    """Exchange `value` among the first `width` lanes of a warp. `mode` and `offset` select the source lane.

    It is not declared pure, because moving it across control flow changes which lanes take part.
    """

    value = Operand(_SCALAR | make_class_constraint("a vector", VectorType))
    offset = Operand(i32)
    width = Operand(i32)
    mode = Property(make_dialect_enum_codec("#gpu<shuffle_mode ", "xor up down idx"))
    result = Result(like="value")
    valid = Result(i1)
    format = "` ` $mode $value `,` $offset `,` $width attr-dict `:` type($value)"

    def get_asm_result_names(self) -> Sequence[str | None]:
        return ("shuffleResult", "valid")


class YieldOp(Op, name="gpu.yield"):
    """Yield the combined value from the body of `gpu.all_reduce`."""

    traits = PURE | TERMINATOR
    values = Operands()
    format = "attr-dict ($values^ `:` type($values))?"


class AllReduceOp(Op, name="gpu.all_reduce"):
    """Reduce `value` over all threads of the block, with either `kind` or `body`."""

    traits = ISOLATED
    value = Operand(_SCALAR)
    kind = OptionalProperty(make_dialect_enum_codec("#gpu<all_reduce_op ", _REDUCTION_KINDS), key="op")
    uniform = Flag()
    result = Result(like="value")
    body = Body("any")
    format = (
        "` ` ($kind^)? $value (`uniform` $uniform^)? $body attr-dict `:` functional-type(operands, results)"
    )

    @property
    def combiner_mnemonic(self) -> str:
        """The mnemonic of the `arith` op that computes `kind`."""
        assert self.kind is not None
        if self.kind in ("add", "mul") and isinstance(self.value.type, FloatType):
            return f"{self.kind}f"
        return f"{self.kind}i" if self.kind in ("add", "mul", "and", "or", "xor") else self.kind

    def verify_regions(self) -> None:
        value_type = self.value.type
        if (self.kind is None) != bool(self.body.blocks):
            raise self.error(
                "expected either a reduction kind or a non-empty body"
                f", but got {'neither' if self.kind is None else 'both'}"
            )
        if self.kind is not None:
            if self.combiner_mnemonic.endswith("f") != isinstance(value_type, FloatType):
                raise self.error(f"cannot apply the reduction '{self.kind}' to {value_type}")
            return
        self.expect_types(self.body.entry.argument_types, [value_type] * 2, "block argument")
        yield_ops = [block.last for block in self.body.blocks if isinstance(block.last, YieldOp)]
        if not yield_ops:
            raise self.error("expected a 'gpu.yield' in the body")
        for yield_op in yield_ops:
            self.expect_types(yield_op.operand_types, [value_type], "yielded value")


class PrintfOp(Op, name="gpu.printf"):
    """Print `arguments` with the C format string `format_string`."""

    format_string = Property(STRING, key="format")
    arguments = Operands(_SCALAR | make_class_constraint("index", IndexType))
    format = "$format_string attr-dict (`,` $arguments^ `:` type($arguments))?"

    def get_effects(self) -> Sequence[Effect]:
        return [("write", None)]
