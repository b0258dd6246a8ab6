"""Emulates floats of at most 8 bits, which LLVM lacks, in `f64`. The conversions are table lookups.

    %r = arith.addf %a, %b : f8E5M2

becomes

    %r = call @truncate(arith.addf (call @extend(%a)), (call @extend(%b)) : f64)
"""

import math
import struct
from itertools import pairwise, product

from pyopt.dialects import arith, func, vector
from pyopt.ir import (
    FloatType,
    Op,
    Type,
    Value,
    VectorType,
    clone_with_element_type,
    f64,
    get_element_type_or_self,
)
from pyopt.ir.symbols import get_nearest_symbol_table
from pyopt.reading import parse
from pyopt.rewrite import Rewriter
from pyopt.transforms.arith.expand_ops import expand_arith_ops
from pyopt.transforms.utils.expressions import Expr

_BIT_PRESERVING_OPS = ("arith.constant", "arith.bitcast", "arith.select")
_SCALE_TYPE_NAME = "f8E8M0FNU"
"""It has more magnitudes than a table has intervals, so its casts are expanded to integer ops."""
_CONVERSIONS = """
memref.global "private" constant @pyopt_values_{type} : memref<{count}xf64> = dense<"0x{values}">
memref.global "private" constant @pyopt_limits_{type} : memref<256xf64> = dense<"0x{limits}">
memref.global "private" constant @pyopt_codes_{type} : memref<2x256xi{width}> = dense<"0x{codes}">
func.func private @pyopt_extend_{type}(%value: {type}) -> f64 {{
  %bits = arith.bitcast %value : {type} to i{width}
  %index = arith.index_castui %bits : i{width} to index
  %values = memref.get_global @pyopt_values_{type} : memref<{count}xf64>
  %result = memref.load %values[%index] : memref<{count}xf64>
  return %result : f64
}}
func.func private @pyopt_truncate_{type}(%value: f64) -> {type} {{
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c8 = arith.constant 8 : index
  %c128 = arith.constant 128 : index
  %c63 = arith.constant 63 : i64
  %magnitude = math.absf %value : f64
  %limits = memref.get_global @pyopt_limits_{type} : memref<256xf64>
  %interval = scf.for %round = %c0 to %c8 step %c1 iter_args(%low = %c0) -> index {{
    %step = arith.shrui %c128, %round : index
    %middle = arith.addi %low, %step : index
    %limit = memref.load %limits[%middle] : memref<256xf64>
    %is_above = arith.cmpf oge, %magnitude, %limit : f64
    %next = arith.select %is_above, %middle, %low : index
    scf.yield %next : index
  }}
  %bits = arith.bitcast %value : f64 to i64
  %sign_bit = arith.shrui %bits, %c63 : i64
  %sign = arith.index_cast %sign_bit : i64 to index
  %codes = memref.get_global @pyopt_codes_{type} : memref<2x256xi{width}>
  %code = memref.load %codes[%sign, %interval] : memref<2x256xi{width}>
  %is_nan = arith.cmpf uno, %value, %value : f64
  %nan = arith.constant {nan} : i{width}
  %result_bits = arith.select %is_nan, %nan, %code : i{width}
  %result = arith.bitcast %result_bits : i{width} to {type}
  return %result : {type}
}}"""


def is_small_float(value_type: Type) -> bool:
    """Return whether `value_type` or its element type is a float of at most 8 bits."""
    element_type = get_element_type_or_self(value_type)
    return isinstance(element_type, FloatType) and element_type.width <= 8


def _has_tables(value_type: Type) -> bool:
    return is_small_float(value_type) and str(get_element_type_or_self(value_type)) != _SCALE_TYPE_NAME


def _write_conversions(float_type: FloatType) -> str:
    """Return MLIR for `float_type` conversions. `limits` has the least magnitude that rounds to each code."""
    encode, code_count = float_type.format.encode, 1 << float_type.width
    values = list(map(float_type.format.decode, range(code_count)))
    magnitudes = sorted({abs(value) for value in values if math.isfinite(value)})
    limits = [0.0]
    for lower_magnitude, upper_magnitude in pairwise([*magnitudes, 2 * magnitudes[-1] - magnitudes[-2]]):
        midpoint = (lower_magnitude + upper_magnitude) / 2
        limits.append(
            math.nextafter(midpoint, math.inf) if encode(midpoint) == encode(lower_magnitude) else midpoint
        )
    limits += [math.inf] * (256 - len(limits))
    return _CONVERSIONS.format(
        type=float_type,
        width=float_type.width,
        count=code_count,
        values=struct.pack(f"<{code_count}d", *values).hex(),
        limits=struct.pack("<256d", *limits).hex(),
        codes=bytes([encode(sign * limit) for sign in (1.0, -1.0) for limit in limits]).hex(),
        nan=encode(math.nan),
    )


def _convert(value: Value, result_type: Type, rewriter: Rewriter) -> Value:
    """Return the float or vector `value` as `result_type`. One of the two types has `f64` elements."""
    if value.type is result_type:
        return value
    is_extension = get_element_type_or_self(result_type) is f64
    narrow_type = value.type if is_extension else result_type
    if not _has_tables(narrow_type):
        return rewriter.value((arith.ExtFOp if is_extension else arith.TruncFOp)(value, result=result_type))
    if isinstance(result_type, VectorType):
        elements = [
            _convert(rewriter.value(vector.ExtractOp(value, position)), result_type.element_type, rewriter)
            for position in product(*map(range, result_type.shape))
        ]
        return rewriter.value(vector.FromElementsOp(elements, result=result_type))
    callee = f"pyopt_{'extend' if is_extension else 'truncate'}_{narrow_type}"
    return rewriter.value(func.CallOp([value], callee=callee, outputs=[result_type]))


def _widen_type(value_type: Type) -> Type:
    is_float = isinstance(get_element_type_or_self(value_type), FloatType)
    return clone_with_element_type(value_type, f64) if is_float else value_type


def _create_is_normal(wide_value: Expr, narrow_type: Type) -> Value:
    """Return whether `wide_value` is normal in `narrow_type`, whose subnormal values are normal in `f64`."""
    element_type = get_element_type_or_self(narrow_type)
    assert isinstance(element_type, FloatType)
    magnitude, min_normal = abs(wide_value), 2.0 ** (1 - element_type.format.bias)
    return (magnitude.compare("oge", min_normal) & magnitude.compare("olt", math.inf)).value


def emulate_small_floats(module: Op, rewriter: Rewriter) -> None:
    """Rewrite the arith and math ops of `module` that compute with a float of at most 8 bits."""
    for op in module.walk_materialized():
        if isinstance(op, arith.ScalingExtFOp | arith.ScalingTruncFOp):
            expand_arith_ops(op, rewriter)
    used_types: dict[tuple[Op, Type], None] = {}
    for op in module.walk_materialized():
        if op.dialect not in ("arith", "math") or op.name in _BIT_PRESERVING_OPS:
            continue
        small_types = list(filter(is_small_float, op.operand_types + op.result_types))
        has_rounding_mode = any(
            "round" in key and value not in (None, "to_nearest_even") for key, value in op.properties.items()
        )
        if not small_types or has_rounding_mode:
            continue
        symbol_table = get_nearest_symbol_table(op) or module
        used_types |= {
            (symbol_table, get_element_type_or_self(small_type)): None for small_type in small_types
        }
        builder = rewriter.before(op)
        values = [_convert(value, _widen_type(value.type), builder) for value in op.operands]
        if op.name == "math.isnormal":
            values = [_create_is_normal(Expr(values[0], builder.value), small_types[0])]
        elif not isinstance(op, arith.ExtFOp | arith.TruncFOp):
            wide_op = builder.clone(op, dict(zip(op.operands, values)))
            wide_op.set_result_types(map(_widen_type, op.result_types))
            values = list(wide_op.results)
        rewriter.replace(
            op, [_convert(*value_and_type, builder) for value_and_type in zip(values, op.result_types)]
        )
    for op in module.walk_materialized() if used_types else ():
        if isinstance(op, arith.ExtFOp | arith.TruncFOp):
            expand_arith_ops(op, rewriter, [_SCALE_TYPE_NAME])
    for symbol_table, float_type in used_types:
        assert isinstance(float_type, FloatType)
        if _has_tables(float_type):
            for op in parse(_write_conversions(float_type)).get_child_ops():
                rewriter.at_end(symbol_table.regions[0].entry).clone(op)
