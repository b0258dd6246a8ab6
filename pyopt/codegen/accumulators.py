"""Represents the partial results that the lanes of a vector accumulate in a reduction."""

from collections.abc import Sequence
from dataclasses import dataclass

from pyopt.analysis.reductions import Combiner, match_combiner
from pyopt.codegen.small_floats import is_small_float
from pyopt.dialects import arith, linalg, vector
from pyopt.ir import FloatAttr, ScalarAttr, Type, Value, VectorType, f32, i32
from pyopt.transforms.utils.kernel_builder import KernelBuilder

_MAGNITUDE_MASK = 0x7FFFFFFF
_NAN_COUNT = (1 << 23) - 1
"""The number of `f32` NaNs of one sign."""


def find_reassociable_combiners(op: linalg.StructuredOp) -> tuple[Combiner, ...]:
    """Return the combiner of each init of `op`, or `()` if `op` must accumulate in order.

    A float of at most 8 bits must: it may have no identity, and its rounding errors are too large.
    """
    combiners = [match_combiner(op, init_index) for init_index in range(len(op.inits))]
    has_small_floats = any(is_small_float(init.type) for init in op.inits)
    return tuple(filter(None, combiners)) if all(combiners) and not has_small_floats else ()


def get_exact_identity(combiner: Combiner) -> ScalarAttr:
    """Return the identity of `combiner`. That of a float sum is -0.0, because -0.0 + 0.0 is 0.0."""
    identity = combiner.identity
    is_float_sum = combiner.kind == "addf" and isinstance(identity, FloatAttr)
    return FloatAttr(-0.0, identity.type) if is_float_sum else identity


@dataclass(frozen=True)
class LaneAccumulator:
    """Holds partial results of `combiner` as they are, in a vector of `vector_type`."""

    combiner: Combiner
    vector_type: VectorType

    def create_identity(self, builder: KernelBuilder) -> Value:
        return builder.create_constant(get_exact_identity(self.combiner), self.vector_type)

    def encode(self, builder: KernelBuilder, value: Value) -> Value:
        """Return the accumulator that holds `value`."""
        return value

    def decode(self, builder: KernelBuilder, accumulator: Value) -> Value:
        """Return the value that `accumulator` holds."""
        return accumulator

    def get_body_argument(self, builder: KernelBuilder, accumulator: Value) -> Value:
        """Return what the reduction's body receives for `accumulator`."""
        return accumulator

    def create_update(self, builder: KernelBuilder, yielded: Value, accumulator: Value) -> Value:
        """Return the successor of `accumulator`, for which the body has computed `yielded`."""
        return yielded

    def create_merge(self, builder: KernelBuilder, lhs: Value, rhs: Value) -> Value:
        # No lane of a compare-and-select holds a NaN, so the op `kind` is equivalent.
        return self.combiner._replace(predicate="").create_merge(builder.rewriter, lhs, rhs)

    def merge_lanes(
        self, builder: KernelBuilder, accumulators: Sequence[Value], initial_value: Value
    ) -> Value:
        """Return the scalar `initial_value` merged with each lane of `accumulators`."""
        merged = accumulators[0]
        for accumulator in accumulators[1:]:
            merged = self.create_merge(builder, accumulator, merged)
        while (half_width := merged.type_as(VectorType).shape[0] // 2) > 0:
            low_half, high_half = [
                builder.shuffle(merged, merged, range(start_lane, start_lane + half_width))
                for start_lane in (0, half_width)
            ]
            merged = self.create_merge(builder, high_half, low_half)
        extract_op = vector.ExtractOp(self.decode(builder, merged), [0], result=initial_value.type)
        return self.combiner.create_merge(builder.rewriter, builder.rewriter.value(extract_op), initial_value)


class _ExtremumAccumulator(LaneAccumulator):
    """Holds an `f32` maximum or minimum as an integer key, whose signed order is that of the floats.

    An offset wraps the NaNs of one sign around to those of the other, where they win each comparison.
    """

    @property
    def _key_offset(self) -> int:
        return -_NAN_COUNT if self.combiner.kind == "maximumf" else _NAN_COUNT

    def encode(self, builder: KernelBuilder, value: Value) -> Value:
        bits = _invert_negative_magnitudes(builder, _create_bitcast(builder, value, i32))
        return builder.create_value(arith.AddIOp, bits, builder.create_constant(self._key_offset, bits.type))

    def decode(self, builder: KernelBuilder, accumulator: Value) -> Value:
        offset = builder.create_constant(self._key_offset, accumulator.type)
        bits = builder.create_value(arith.SubIOp, accumulator, offset)
        return _create_bitcast(builder, _invert_negative_magnitudes(builder, bits), f32)

    def get_body_argument(self, builder: KernelBuilder, accumulator: Value) -> Value:
        # LLVM folds the body's combiner with its identity, which leaves the element.
        return self.create_identity(builder)

    def create_update(self, builder: KernelBuilder, yielded: Value, accumulator: Value) -> Value:
        return self.create_merge(builder, self.encode(builder, yielded), accumulator)

    def create_merge(self, builder: KernelBuilder, lhs: Value, rhs: Value) -> Value:
        op_class = arith.MaxSIOp if self.combiner.kind == "maximumf" else arith.MinSIOp
        return builder.create_value(op_class, lhs, rhs)


def _create_bitcast(builder: KernelBuilder, value: Value, element_type: Type) -> Value:
    result_type = VectorType(value.type_as(VectorType).shape, element_type)
    return builder.create_value(arith.BitcastOp, value, result=result_type)


def _invert_negative_magnitudes(builder: KernelBuilder, bits: Value) -> Value:
    signs = builder.create_value(arith.ShRSIOp, bits, builder.create_constant(31, bits.type))
    mask = builder.create_value(arith.AndIOp, signs, builder.create_constant(_MAGNITUDE_MASK, bits.type))
    return builder.create_value(arith.XOrIOp, bits, mask)


def select_accumulator(combiner: Combiner, vector_type: VectorType) -> LaneAccumulator:
    """Return the cheapest representation of a `vector_type` of partial results of `combiner`."""
    # The NaNs and signed zeros of one `maximumf` take six dependent instructions.
    is_extremum = combiner.kind in ("maximumf", "minimumf") and vector_type.element_type is f32
    return (_ExtremumAccumulator if is_extremum else LaneAccumulator)(combiner, vector_type)
