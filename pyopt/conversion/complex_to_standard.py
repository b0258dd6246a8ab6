"""Converts complex arithmetic to arith and math ops on the real and imaginary parts."""

from pyopt.dialects import complex as complex_ops
from pyopt.ir import ComplexType, Op, Value
from pyopt.rewrite import Rewriter
from pyopt.transforms.complex.formulas import FORMULA_NAMES, Pair, build_formula
from pyopt.transforms.utils.expressions import Expr


def extract_parts(value: Value, builder: Rewriter) -> Pair:
    real_part, imaginary_part = builder.value(complex_ops.ReOp(value)), builder.value(complex_ops.ImOp(value))
    return Expr(real_part, builder.value), Expr(imaginary_part, builder.value)


def create_complex(parts: Pair, builder: Rewriter) -> Value:
    real_part, imaginary_part = parts[0].value, parts[1].value
    return builder.value(complex_ops.CreateOp(real_part, imaginary_part, result=ComplexType(real_part.type)))


def convert_complex_to_standard(root: Op, rewriter: Rewriter, *, scales_division: bool = True) -> None:
    """Convert the complex ops under `root`, except `create`, `re`, `im`, `constant` and `bitcast`.

    %r = complex.conj %z    ->    %a = complex.re %z
                                  %b = complex.im %z
                                  %n = arith.negf %b
                                  %r = complex.create %a, %n
    """
    for op in root.walk():
        if op.name in FORMULA_NAMES:
            builder = rewriter.before(op)
            operands = [
                extract_parts(operand, builder)
                if isinstance(operand.type, ComplexType)
                else Expr(operand, builder.value)
                for operand in op.operands
            ]
            result = build_formula(op.name, operands, scales_division=scales_division)
            rewriter.replace(
                op, [result.value if isinstance(result, Expr) else create_complex(result, builder)]
            )
