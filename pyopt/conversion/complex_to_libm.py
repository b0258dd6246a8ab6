"""Converts complex functions to calls of the C math library."""

from pyopt.conversion.complex_to_standard import create_complex, extract_parts
from pyopt.conversion.scalar_calls import LibraryFunction, create_call, declare_library_functions
from pyopt.dialects.complex import get_part_type
from pyopt.ir import ComplexType, FunctionType, Op, Type, Value, f32, f64
from pyopt.rewrite import Rewriter
from pyopt.transforms.complex.formulas import resize_parts
from pyopt.transforms.utils.expressions import Expr

_FUNCTION_NAMES = {
    f"complex.{name}": f"c{name}" for name in ("abs", "cos", "log", "pow", "sin", "sqrt", "tan", "tanh")
} | {"complex.angle": "carg", "complex.conj": "conj"}


def _find_function(op: Op) -> LibraryFunction | None:
    if op.name not in _FUNCTION_NAMES or get_part_type(op.results[0].type) not in (f32, f64):
        return None
    result_type = ComplexType(f64) if isinstance(op.results[0].type, ComplexType) else f64
    function_type = FunctionType((ComplexType(f64),) * len(op.operands), (result_type,))
    return LibraryFunction(_FUNCTION_NAMES[op.name], function_type)


def _resize_value(value: Value, part_type: Type, builder: Rewriter) -> Value:
    if get_part_type(value.type) is part_type:
        return value
    if isinstance(value.type, ComplexType):
        return create_complex(resize_parts(extract_parts(value, builder), part_type), builder)
    return Expr(value, builder.value).resize_float(part_type).value


def convert_complex_to_libm(module: Op, rewriter: Rewriter) -> None:
    """Convert the complex functions on f32 and f64 under `module` to calls such as `@csqrt`.

    The f64 function serves both: on x86-64, C does not pass a `float complex` as LLVM passes two floats.
    """
    callers = [(op, function) for op in module.walk() if (function := _find_function(op))]
    declare_library_functions(callers, rewriter)
    for op, (name, function_type) in callers:
        builder = rewriter.before(op)
        arguments = [_resize_value(operand, f64, builder) for operand in op.operands]
        result = create_call(name, arguments, function_type.results[0], builder)
        rewriter.replace(op, [_resize_value(result, get_part_type(op.results[0].type), builder)])
