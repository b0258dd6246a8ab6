"""Converts math ops to calls of the C math library."""

from collections.abc import Mapping
from functools import partial

from pyopt.conversion.scalar_calls import (
    LibraryFunction,
    can_unroll,
    create_call,
    declare_library_functions,
    replace_elementwise,
)
from pyopt.ir import FunctionType, Op, Value, f32, f64, get_element_type_or_self
from pyopt.rewrite import Rewriter
lazy from pyopt.transforms.utils.expressions import Expr

_SAME_NAME = (
    "acos acosh asin asinh atan atan2 atanh cbrt ceil cos cosh erf erfc exp exp2 expm1 floor fma log log10 "
    "log1p log2 round roundeven sin sinh sqrt tan tanh trunc"
)
# Most C libraries lack `rsqrt`.
FUNCTION_NAMES = {f"math.{name}": name for name in _SAME_NAME.split()} | {
    "math.absf": "fabs",
    "math.powf": "pow",
    "math.rsqrt": "sqrt",
}


def _find_function(op: Op, function_names: Mapping[str, str]) -> LibraryFunction | None:
    if op.name not in function_names or not can_unroll(op):
        return None
    element_type = get_element_type_or_self(op.results[0].type)
    if str(element_type) in ("f16", "bf16"):
        # With `fmaf`, the second rounding would often be visible.
        element_type = f64 if op.name == "math.fma" else f32
    if element_type not in (f32, f64):
        return None
    name = function_names[op.name] + ("f" if element_type is f32 else "")
    return LibraryFunction(name, FunctionType((element_type,) * len(op.operands), (element_type,)))


def _call_function(op: Op, function: LibraryFunction, operands: list[Value], builder: Rewriter) -> Value:
    (call_type,) = function.function_type.results
    arguments = [Expr(operand, builder.value).resize_float(call_type).value for operand in operands]
    result = Expr(create_call(function.name, arguments, call_type, builder), builder.value)
    return (1 / result if op.name == "math.rsqrt" else result).resize_float(operands[0].type).value


def convert_math_to_libm(
    module: Op, rewriter: Rewriter, function_names: Mapping[str, str] = FUNCTION_NAMES
) -> None:
    """Convert the math ops on f16, bf16, f32 and f64 scalars and vectors under `module`.

    `function_names` has the `double` function for each op name.

    %r = math.erf %x : f32    ->    %r = func.call @erff(%x) : (f32) -> f32
    """
    callers = [(op, function) for op in module.walk() if (function := _find_function(op, function_names))]
    declare_library_functions(callers, rewriter)
    for op, function in callers:
        replace_elementwise(op, partial(_call_function, op, function), rewriter)
