"""The transform dialect of iree-llvm-sandbox, as of spring 2022. Its handles are untyped and single-use."""

from collections.abc import Sequence

from pyopt.dialects.pdl import pdl_operation
from pyopt.dialects.transform.base import Consumed, QueryOp, TransformOp
from pyopt.ir import (
    Body,
    OptionalOperand,
    OptionalProperty,
    OptionalResult,
    Property,
    Result,
    Results,
    Type,
    Value,
)
from pyopt.ir.constraints import to_constraint
from pyopt.ir.properties import BOOL, I64, I64_ARRAY, STRING, SYMBOL_REF, make_array_codec
from pyopt.ir.traits import NO_TERMINATOR
from pyopt.syntax import Fields

DIALECT = "iree_linalg_transform"


class SandboxTransformOp(TransformOp):
    """The base class of the transform ops of this dialect."""

    format = "attr-dict"

    def verify(self) -> None:
        for handle in self.results:
            if len(handle.uses) > 1:
                error = self.error(
                    f"expected result #{handle.index} to have at most one use, but got {len(handle.uses)}"
                )
                for user in handle.users:
                    error.attach_note("used here", user.location)
                raise error

    def _check_at_least(self, minimum: int, name: str, values: Sequence[int]) -> None:
        if any(value < minimum for value in values):
            raise self.error(f"expected '{name}' to be at least {minimum}, but got {min(values)}")


class _TargetOp(SandboxTransformOp):
    target = Consumed(to_constraint(pdl_operation))
    format = "$target attr-dict"


class _SingleResultOp(_TargetOp):
    transformed = Result(pdl_operation)


class _OptionalTargetOp(SandboxTransformOp):
    target = OptionalOperand(pdl_operation)
    format = "($target^)? attr-dict"

    def get_consumed_handles(self) -> list[Value]:
        return list(self.operands)


class SequenceOp(QueryOp, name=f"{DIALECT}.sequence"):
    """Apply the transform ops of the body in order, with a cleanup after each."""

    traits = NO_TERMINATOR
    default_dialect = DIALECT
    body = Body()
    format = "attr-dict-with-keyword $body"

    def verify(self) -> None:
        self.expect_count(self.body.entry.arguments, 0, "block argument")
        self.expect_nested_ops(self.body.entry.ops, SandboxTransformOp, f"'{DIALECT}' transform ops")


class MatchOp(SandboxTransformOp, name=f"{DIALECT}.match"):
    """Return the payload ops that match the PDL pattern."""

    edits_payload = False
    pattern = Property(SYMBOL_REF, key="targetMatcher")
    target = Result(pdl_operation)
    format = "$pattern attr-dict"


class TileOp(_TargetOp, name=f"{DIALECT}.tile"):
    """Tile each structured op with a nest of `scf.for` loops."""

    sizes = Property(I64_ARRAY)
    interchange = Property(I64_ARRAY, default=())
    tiled_linalg_op = Result(pdl_operation)
    loops = Results(pdl_operation)

    def infer_result_types(self) -> Sequence[Type]:
        return [pdl_operation] * (1 + sum(map(bool, self.properties.get("sizes", ()))))

    def verify(self) -> None:
        super().verify()
        self._check_at_least(0, "sizes", self.sizes)
        self.check_permutation("interchange", self.interchange)
        self.expect_types(self.result_types, self.infer_result_types(), "result")


class ScalarizeOp(_TargetOp, name=f"{DIALECT}.scalarize"):
    """Tile the dynamic dimensions of each structured op by 1."""

    result_name = "tiled_linalg_op"
    tiled_linalg_op = Result(pdl_operation)


class FuseOp(_SingleResultOp, name=f"{DIALECT}.fuse"):
    """Tile each structured op, and fuse its producers into the loops."""

    tile_sizes = Property(I64_ARRAY, default=())
    tile_interchange = Property(I64_ARRAY, default=())

    def verify(self) -> None:
        super().verify()
        self._check_at_least(0, "tile_sizes", self.tile_sizes)
        self.check_permutation("tile_interchange", self.tile_interchange)


class GeneralizeOp(_SingleResultOp, name=f"{DIALECT}.generalize"):
    """Rewrite each named structured op as a `linalg.generic`."""


class InterchangeOp(_SingleResultOp, name=f"{DIALECT}.interchange"):
    """Permute the loops of each `linalg.generic` by `iterator_interchange`."""

    iterator_interchange = Property(I64_ARRAY, default=())

    def verify(self) -> None:
        super().verify()
        self.check_permutation("iterator_interchange", self.iterator_interchange)


class PadOp(_SingleResultOp, name=f"{DIALECT}.pad"):
    """Pad the operands of each structured op, and optionally hoist the padding."""

    padding_values = Property(make_array_codec(STRING), default=())
    padding_dimensions = Property(I64_ARRAY, default=())
    pack_paddings = Property(I64_ARRAY, default=())
    hoist_paddings = Property(I64_ARRAY, default=())
    transpose_paddings = Property(make_array_codec(I64_ARRAY), default=())

    def verify(self) -> None:
        super().verify()
        if not {*self.pack_paddings} <= {0, 1}:
            raise self.error(
                f"expected each of 'pack_paddings' to be 0 or 1, but got {list(self.pack_paddings)}"
            )
        self._check_at_least(0, "padding_dimensions", self.padding_dimensions)
        self._check_at_least(0, "hoist_paddings", self.hoist_paddings)
        for permutation in self.transpose_paddings:
            self.check_permutation("transpose_paddings", permutation)


class GetParentLoopOp(_SingleResultOp, name=f"{DIALECT}.get_parent_loop"):
    """Return the `scf.for` that is `num_loops` levels above each target op."""

    edits_payload = False
    num_loops = Property(I64, default=1)

    def verify(self) -> None:
        super().verify()
        self._check_at_least(1, "num_loops", [self.num_loops])


class UnrollLoopOp(_TargetOp, name=f"{DIALECT}.unroll_loop"):
    """Unroll each loop by `factor`."""

    factor = Property(I64)

    def verify(self) -> None:
        self._check_at_least(1, "factor", [self.factor])


class PeelLoopOp(_SingleResultOp, name=f"{DIALECT}.peel_loop"):
    """Peel the last partial iteration of each loop."""


class OutlineLoopOp(_SingleResultOp, name=f"{DIALECT}.outline_loop"):
    """Move each loop into a new function `func_name`, and replace it with a call."""

    func_name = Property(STRING)


class PrintOp(_OptionalTargetOp, name=f"{DIALECT}.print"):
    """Print the first target op, or the payload root."""

    edits_payload = False
    title = Property(STRING, key="name")


class DecomposeOp(SandboxTransformOp, name=f"{DIALECT}.decompose"):
    """Rewrite all 2-D convolution and pooling ops with a unit window dimension as 1-D ops."""


class VectorizeOp(_OptionalTargetOp, name=f"{DIALECT}.vectorize"):
    """Vectorize the target ops, or without a target the ops of all functions."""

    vectorize_padding = OptionalProperty(BOOL)
    transformed = OptionalResult(pdl_operation)

    @classmethod
    def normalize_parsed_fields(cls, fields: Fields) -> None:
        fields["type(results)"] = [pdl_operation] if fields.get("target") else []
        # The option is always printed, so that the next op's `%name` is not parsed as the target.
        fields["attributes"] = {"vectorize_padding": BOOL.encode(False), **(fields.get("attributes") or {})}

    def verify(self) -> None:
        self.expect_count(self.results, len(self.operands), "result")
        if not self.is_unused:
            raise self.error("expected its result to be unused, since it holds no payload op")


class BufferizeOp(SandboxTransformOp, name=f"{DIALECT}.bufferize"):
    """Bufferize the payload module."""


class LowerVectorsOp(SandboxTransformOp, name=f"{DIALECT}.lower_vectors"):
    """Apply the vector lowering patterns of `stages` to all functions."""

    stages = Property(I64_ARRAY, default=tuple(range(7)))
    contraction_lowering = Property(STRING, default="outerproduct")
    multireduction_lowering = Property(STRING, default="innerparallel")
    split_transfers = Property(STRING, default="linalg-copy")
    unroll_vector_transfers = Property(BOOL, default=True)
    transpose_lowering = Property(STRING, default="eltwise")
    transpose_avx2_lowering = Property(BOOL, default=False)

    def verify(self) -> None:
        if not {*self.stages} <= {*range(8)}:
            raise self.error(f"expected each of 'stages' to be in [0, 7], but got {list(self.stages)}")


class LowerToLLVMOp(SandboxTransformOp, name=f"{DIALECT}.lower_to_llvm"):
    """Lower the payload to the llvm dialect. The options are not supported, so each must be false."""

    reassociate_fp_reductions = Property(BOOL, default=False)
    enable_index_optimizations = Property(BOOL, default=False)
    enable_arm_neon = Property(BOOL, default=False)
    enable_arm_sve = Property(BOOL, default=False)
    enable_amx = Property(BOOL, default=False)
    enable_x86vector = Property(BOOL, default=False)
    enable_async = Property(BOOL, default=False)
