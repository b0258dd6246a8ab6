"""Legacy ops of the vector dialect."""

from itertools import product
from typing import Any

from pyopt.dialects import arith, vector
from pyopt.dialects.atomic_kinds import LEGACY_KIND_NAMES
from pyopt.dialects.vector.common import get_vector_dims, get_vector_type, make_vector_or_scalar_type
from pyopt.dialects.vector.transfers import IN_BOUNDS
from pyopt.ir import (
    Op,
    Operand,
    OptionalOperand,
    OptionalProperty,
    Property,
    Result,
    Value,
    VectorType,
    get_element_type_or_self,
    index,
)
from pyopt.ir.constraints import INTEGER_OR_INDEX, VECTOR
from pyopt.ir.properties import I64_ARRAY, PropertyCodec, make_dialect_enum_codec
from pyopt.ir.traits import PURE
from pyopt.releases.legacy_op import (
    DowngradeError,
    LegacyOp,
    convert_op,
    define_legacy_op,
    expansions,
    register_first_release,
)
from pyopt.rewrite import Rewriter

register_first_release(
    {
        18: "vector.print:punctuation vector.print:string_literal vector.reduction:fastmath",
        19: "vector.step vector.from_elements vector.interleave vector.deinterleave",
        21: "vector.to_elements vector.load:alignment vector.store:alignment",
        22: " ".join(
            [
                f"vector.{name}:alignment"
                for name in ("maskedload", "maskedstore", "gather", "scatter", "expandload", "compressstore")
            ]
            + ["vector.scatter:result"]
        ),
    }
)


def _expand_from_elements(op: vector.FromElementsOp, rewriter: Rewriter) -> list[Value]:
    result = rewriter.value(vector.BroadcastOp(op.elements[0], result=op.result.type))
    positions = product(*map(range, get_vector_type(result).shape))
    for element, position in list(zip(op.elements, positions))[1:]:
        result = rewriter.value(vector.InsertOp(element, result, position, result=result.type))
    return [result]


def _expand_to_elements(op: vector.ToElementsOp, rewriter: Rewriter) -> list[Value]:
    positions = product(*map(range, get_vector_type(op.source).shape))
    return [rewriter.value(vector.ExtractOp(op.source, position)) for position in positions]


def _expand_interleave(op: vector.InterleaveOp, rewriter: Rewriter) -> list[Value] | None:
    if (source_type := get_vector_type(op.lhs)).rank != 1 or source_type.is_scalable:
        return None
    size = source_type.element_count
    mask = tuple(start_lane + lane for lane in range(size) for start_lane in (0, size))
    return [rewriter.value(vector.ShuffleOp(op.lhs, op.rhs, mask=mask))]


# Canonicalization creates these ops from the ops of any release.
expansions[vector.FromElementsOp] = _expand_from_elements
expansions[vector.ToElementsOp] = _expand_to_elements
expansions[vector.InterleaveOp] = _expand_interleave


class Splat(LegacyOp, name="vector.splat", until=21):
    current = vector.BroadcastOp
    is_default = False
    traits = PURE
    source = Operand(like="result", via=get_element_type_or_self)
    result = Result(VECTOR)
    format = "$source attr-dict `:` type($result)"

    @classmethod
    def can_represent(cls, op: Any) -> bool:
        return not VECTOR.accepts(op.source.type)


class _ElementAccess(LegacyOp):
    """Accesses an element of a 0-D or 1-D vector. Until release 17, no other op has a dynamic position."""

    traits = PURE
    element_index: OptionalOperand

    @classmethod
    def can_represent(cls, op: Any) -> bool:
        vector_value, element = (
            (op.source, op.result) if isinstance(op, vector.ExtractOp) else (op.dest, op.value_to_store)
        )
        was_parsed_as_legacy = op.source_version_class is cls
        is_needed = not op.position or not isinstance(op.position[0], int)
        return (
            get_vector_type(vector_value).rank <= 1
            and not VECTOR.accepts(element.type)
            and (was_parsed_as_legacy or is_needed)
        )

    def upgrade(self, rewriter: Rewriter) -> Op:
        position = self.element_index
        if position is not None and position.type is not index:
            position = rewriter.value(arith.IndexCastOp(position, result=index))
        return convert_op(self, self.current, element_index=None, position=[position] if position else [])

    @classmethod
    def downgrade(cls, op: Any, rewriter: Rewriter) -> Op:
        position = _materialize_position(op, rewriter) if op.position else None
        return convert_op(op, cls, position=None, element_index=position)


def _materialize_position(op: Any, rewriter: Rewriter) -> Value:
    """Return the position of `op` as a value. If the upgrade cast it to index, undo the cast."""
    [position] = op.position
    if isinstance(position, int):
        return rewriter.value(arith.ConstantOp.build(position))
    cast = position.op
    if (
        not isinstance(cast, arith.IndexCastOp)
        or cast.source_version_class is not None
        or len(position.uses) > 1
    ):
        return position
    integer_value = cast.operand
    rewriter.replace(cast, [integer_value])
    return integer_value


class ExtractElement(_ElementAccess, name="vector.extractelement", until=20):
    current = vector.ExtractOp
    source = Operand(VECTOR)
    element_index = OptionalOperand(INTEGER_OR_INDEX)
    result = Result(like="source", via=get_element_type_or_self)
    format = "$source `[` ($element_index^ `:` type($element_index))? `]` attr-dict `:` type($source)"


class InsertElement(_ElementAccess, name="vector.insertelement", until=20):
    current = vector.InsertOp
    value_to_store = Operand(like="result", via=get_element_type_or_self)
    dest = Operand(like="result")
    element_index = OptionalOperand(INTEGER_OR_INDEX)
    result = Result(VECTOR)
    format = (
        "$value_to_store `,` $dest `[` ($element_index^ `:` type($element_index))? `]`"
        " attr-dict `:` type($result)"
    )


class _StaticPosition(LegacyOp):
    traits = PURE
    position = Property(I64_ARRAY)

    @classmethod
    def can_represent(cls, op: Any) -> bool:
        return not (ExtractElement if isinstance(op, vector.ExtractOp) else InsertElement).can_represent(op)

    @classmethod
    def downgrade(cls, op: Any, rewriter: Rewriter) -> Op:
        if not all(isinstance(position_index, int) for position_index in op.position):
            raise DowngradeError(op, "a dynamic position requires a vector of rank 1 in that release")
        return convert_op(op, cls)


class Extract16(_StaticPosition, name="vector.extract", until=17):
    current = vector.ExtractOp
    source = Operand(VECTOR)
    result = Result()
    format = "$source `` $position attr-dict `:` type($source)"

    def infer_result_types(self) -> list[Any] | None:
        source_type = self.source.type
        if not isinstance(source_type, VectorType):
            return None
        return [
            make_vector_or_scalar_type(
                get_vector_dims(source_type)[len(self.position) :], source_type.element_type
            )
        ]


class Insert16(_StaticPosition, name="vector.insert", until=17):
    current = vector.InsertOp
    value_to_store = Operand()
    dest = Operand(VECTOR)
    result = Result(like="dest")
    format = vector.InsertOp.format


define_legacy_op(vector.ShuffleOp, 19, mask=Property(I64_ARRAY))
define_legacy_op(vector.ConstantMaskOp, 19, mask_dim_sizes=Property(I64_ARRAY))
define_legacy_op(vector.TransposeOp, 17, permutation=Property(I64_ARRAY, key="transp"))
define_legacy_op(vector.MultiDimReductionOp, 19, since=18, reduction_dims=Property(I64_ARRAY))

_OLD_KIND = make_dialect_enum_codec(
    "#vector.kind<", "add mul minui minsi maxui maxsi and or xor minf maxf", angled=True
)


def _rename_kind(kind_mapping: dict[str, str], kind: str | None) -> Any:
    return kind and kind_mapping.get(kind, kind)


def _get_legacy_kind(kind: str) -> str:
    return _rename_kind(
        {current_kind: legacy_kind for legacy_kind, current_kind in LEGACY_KIND_NAMES.items()}, kind
    )


_KIND_16: PropertyCodec[str] = PropertyCodec(
    _OLD_KIND.description,
    lambda attribute: _rename_kind(LEGACY_KIND_NAMES, _OLD_KIND.decode(attribute)),
    lambda kind: _OLD_KIND.encode(_get_legacy_kind(kind)),
).with_syntax(
    _OLD_KIND.symbol,
    lambda kind, _: f"<{_get_legacy_kind(kind)}>",
    lambda parsed_value: _rename_kind(LEGACY_KIND_NAMES, _OLD_KIND.from_syntax(parsed_value)),
)


class _Combining16(LegacyOp):
    @classmethod
    def downgrade(cls, op: Any, rewriter: Rewriter) -> Op:
        if op.kind.endswith("numf"):
            raise DowngradeError(op, f"that release has no combining kind '{op.kind}'")
        return convert_op(op, cls)


class Reduction16(_Combining16, vector.ReductionOp, name="vector.reduction", until=17):
    kind = Property(_KIND_16)
    fastmath = None  # type: ignore[assignment]
    format = (vector.ReductionOp.format or "").replace(arith.FASTMATH_CLAUSE, "")


class MultiReduction16(_Combining16, vector.MultiDimReductionOp, name="vector.multi_reduction", until=17):
    kind = Property(_KIND_16)
    reduction_dims = Property(I64_ARRAY)


class Scan16(_Combining16, vector.ScanOp, name="vector.scan", until=17):
    kind = Property(_KIND_16)


class OuterProduct16(_Combining16, vector.OuterProductOp, name="vector.outerproduct", until=17):
    kind = Property(_KIND_16, default="add")


class Contraction16(_Combining16, vector.ContractionOp, name="vector.contract", until=17):
    kind = Property(_KIND_16, default="add")


class _Transfer19(LegacyOp):
    """A transfer whose `in_bounds` is optional in the generic form, and true for broadcast dimensions."""

    in_bounds = OptionalProperty(IN_BOUNDS)
    permutation_map: Any

    def upgrade(self, rewriter: Rewriter) -> Op:
        return convert_op(
            self, self.current, in_bounds=self.in_bounds or (False,) * len(self.permutation_map.results)
        )

    @classmethod
    def downgrade(cls, op: Any, rewriter: Rewriter) -> Op:
        dims = op.permutation_map.dim_positions
        return convert_op(
            op, cls, in_bounds=[is_in_bounds or dim is None for is_in_bounds, dim in zip(op.in_bounds, dims)]
        )


class TransferRead19(_Transfer19, vector.TransferReadOp, name="vector.transfer_read", until=19): ...  # type: ignore[misc]


class TransferWrite19(_Transfer19, vector.TransferWriteOp, name="vector.transfer_write", until=19): ...  # type: ignore[misc]
