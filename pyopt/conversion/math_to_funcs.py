"""Converts `math.ipowi`, `math.fpowi` and `math.ctlz` to calls of generated functions."""

from functools import partial

from pyopt.conversion.scalar_calls import can_unroll, create_call, replace_elementwise
from pyopt.dialects import math
from pyopt.ir import IntegerType, Op, Type, Value, get_bit_width, get_element_type_or_self, i1
from pyopt.ir.diagnostics import Source
from pyopt.ir.symbols import get_nearest_symbol_table
from pyopt.rewrite import Rewriter
from pyopt.syntax.parser import Parser
from pyopt.transforms.utils.symbols import generate_symbol_name

# Exponentiation by squaring on the exponent's magnitude, which is unsigned so that the minimum works too.
_POWER_BODY = """
  %zero = arith.constant 0 : {exponent}
  %one = arith.constant 1 : {exponent}
  %unit = arith.constant {unit} : {base}
  %is_negative = arith.cmpi slt, %n, %zero : {exponent}
  %negated = arith.subi %zero, %n : {exponent}
  %magnitude = arith.select %is_negative, %negated, %n : {exponent}
  cf.br ^loop(%unit, %x, %magnitude : {base}, {base}, {exponent})
^loop(%product: {base}, %square: {base}, %bits: {exponent}):
  %low_bit = arith.andi %bits, %one : {exponent}
  %is_odd = arith.cmpi ne, %low_bit, %zero : {exponent}
  %multiplied = {multiply} %product, %square : {base}
  %power = arith.select %is_odd, %multiplied, %product : {base}
  %is_last = arith.cmpi ule, %bits, %one : {exponent}
  cf.cond_br %is_last, ^sign, ^next
^next:
  %next_square = {multiply} %square, %square : {base}
  %next_bits = arith.shrui %bits, %one : {exponent}
  cf.br ^loop(%power, %next_square, %next_bits : {base}, {base}, {exponent})
^sign:
  cf.cond_br %is_negative, ^invert, ^exit(%power : {base})
^invert:
  {invert}
  cf.br ^exit(%inverse : {base})
^exit(%result: {base}):
  return %result : {base}
"""
_INVERT_FLOAT = "%inverse = arith.divf %unit, %power : {0}"
# `1 / x` is `x` for 1 and -1, and otherwise 0. Dividing by the power would trap where that wraps to 0.
_INVERT_INTEGER = """%reciprocal = arith.divsi %unit, %x : {0}
  %is_unit = arith.cmpi ne, %reciprocal, %zero : {0}
  %inverse = arith.select %is_unit, %power, %zero : {0}"""
_CTLZ_BODY = """
  %zero = arith.constant 0 : {0}
  %one = arith.constant 1 : {0}
  %width = arith.constant {1} : {0}
  cf.br ^loop(%x, %width : {0}, {0})
^loop(%bits: {0}, %count: {0}):
  %is_zero = arith.cmpi eq, %bits, %zero : {0}
  cf.cond_br %is_zero, ^exit, ^next
^next:
  %next_bits = arith.shrui %bits, %one : {0}
  %next_count = arith.subi %count, %one : {0}
  cf.br ^loop(%next_bits, %next_count : {0}, {0})
^exit:
  return %count : {0}
"""
# On `i1`, a shift by 1 is poison and `1 / x` overflows.
_BOOLEAN_CTLZ_BODY = """
  %true = arith.constant true
  %count = arith.xori %x, %true : i1
  return %count : i1
"""
_BOOLEAN_POWER_BODY = """
  %true = arith.constant true
  %power = arith.select %n, %x, %true : i1
  return %power : i1
"""


def _build_function(op: Op, name: str, types: list[Type]) -> Op:
    """Return a detached function `name` that computes `op` on scalars of `types`."""
    base_type = types[0]
    if base_type is i1:
        body = _BOOLEAN_POWER_BODY if isinstance(op, math.IPowIOp) else _BOOLEAN_CTLZ_BODY
    elif isinstance(op, math.CountLeadingZerosOp):
        body = _CTLZ_BODY.format(base_type, get_bit_width(base_type))
    else:
        is_float = isinstance(op, math.FPowIOp)
        body = _POWER_BODY.format(
            base=base_type,
            exponent=types[1],
            unit="1.0" if is_float else "1",
            multiply="arith.mulf" if is_float else "arith.muli",
            invert=(_INVERT_FLOAT if is_float else _INVERT_INTEGER).format(base_type),
        )
    parameters = ", ".join(f"%{parameter}: {value_type}" for parameter, value_type in zip("xn", types))
    source = Source(
        f"func.func private @{name}({parameters}) -> {base_type} "
        f"attributes {{llvm.linkage = #llvm.linkage<linkonce_odr>}} {{{body}}}"
    )
    function = Parser(source).parse_file().regions[0].entry.ops[0].clone()
    for nested_op in function.walk():
        nested_op.location = op.location
    return function


def _call_function(name: str, operands: list[Value], builder: Rewriter) -> Value:
    return create_call(name, operands, operands[0].type, builder)


def convert_math_to_funcs(
    module: Op, rewriter: Rewriter, *, min_fpowi_width: int = 1, convert_ctlz: bool = False
) -> None:
    """Convert `ipowi`, `fpowi` whose exponent has at least `min_fpowi_width` bits, and optionally `ctlz`.

    %r = math.ipowi %x, %n : i32    ->    %r = func.call @__mlir_math_ipowi_i32(%x, %n)
    """
    names: dict[tuple[Op, str], str] = {}
    for op in module.walk():
        is_selected = (
            isinstance(op, math.IPowIOp)
            or (isinstance(op, math.FPowIOp) and get_bit_width(op.rhs.type) >= min_fpowi_width)
            or (isinstance(op, math.CountLeadingZerosOp) and convert_ctlz)
        )
        if not is_selected or not can_unroll(op):
            continue
        element_types = [get_element_type_or_self(operand_type) for operand_type in op.operand_types]
        if isinstance(op, math.CountLeadingZerosOp) and not isinstance(element_types[0], IntegerType):
            continue
        symbol_table = get_nearest_symbol_table(op) or module
        base_name = "_".join(["__mlir", op.name.replace(".", "_"), *map(str, dict.fromkeys(element_types))])
        if (symbol_table, base_name) not in names:
            names[symbol_table, base_name] = generate_symbol_name(base_name, symbol_table, rewriter)
            function = _build_function(op, names[symbol_table, base_name], element_types)
            rewriter.at_end(symbol_table.regions[0].blocks[0]).insert(function)
        replace_elementwise(op, partial(_call_function, names[symbol_table, base_name]), rewriter)
