"""Emulates vectors of `bf16`, which LLVM splits into scalars, with a library call to round each lane.

    %r = llvm.fadd %a, %b : vector<8xbf16>
    %s = llvm.shufflevector %r, %r [...] : vector<8xbf16>

becomes the following, with integer ops for the conversions:

    %r = truncf (llvm.fadd (extf %a), (extf %b) : vector<8xf32>)
    %s = bitcast (llvm.shufflevector (bitcast %r), (bitcast %r) [...] : vector<8xi16>)
"""

from pyopt.dialects import arith, llvm
from pyopt.ir import (
    Op,
    Type,
    Value,
    VectorType,
    bf16,
    clone_with_element_type,
    f32,
    get_element_type_or_self,
    i16,
)
from pyopt.rewrite import Rewriter
from pyopt.transforms.arith.expand_ops import expand_arith_ops

_MOVES = (
    *("load", "store", "select", "shufflevector", "insertelement", "extractelement"),
    *("intr.masked.load", "intr.masked.store", "intr.masked.gather", "intr.masked.scatter"),
)
_ARITHMETIC = (
    *("fadd", "fsub", "fmul", "fdiv", "fneg", "fcmp", "fpext", "fptosi", "fptoui", "intr.sqrt", "intr.fabs"),
    *("intr.maximum", "intr.minimum", "intr.maxnum", "intr.minnum", "intr.floor", "intr.ceil"),
)
"""Rounding their `f32` result again is exact, which does not hold for `fma` or a conversion from integers."""
_EMULATED_TYPES: dict[str, Type] = {
    **{f"llvm.{name}": i16 for name in _MOVES},
    **{f"llvm.{name}": f32 for name in _ARITHMETIC},
}


def uses_bf16_vector(op: Op) -> bool:
    """Return whether an operand or a result of `op` is a vector of `bf16`."""
    return any(
        isinstance(value.type, VectorType) and value.type.element_type is bf16
        for value in (*op.operands, *op.results)
    )


def _replace_bf16(value_type: Type, element_type: Type) -> Type:
    has_bf16 = get_element_type_or_self(value_type) is bf16
    return clone_with_element_type(value_type, element_type) if has_bf16 else value_type


def _convert(value: Value, result_type: Type, rewriter: Rewriter) -> Value:
    """Return `value` as `result_type`. If they differ, one has `bf16` elements, the other `f32` or `i16`."""
    if value.type is result_type:
        return value
    element_types = get_element_type_or_self(value.type), get_element_type_or_self(result_type)
    if i16 in element_types:
        return rewriter.value(llvm.BitcastOp(value, result=result_type))
    cast_class = arith.ExtFOp if element_types[0] is bf16 else arith.TruncFOp
    return rewriter.value(cast_class(value, result=result_type))


def emulate_bf16_vectors(root: Op, rewriter: Rewriter) -> None:
    """Rewrite the LLVM ops under `root` that move or compute vectors of `bf16`. This creates arith ops."""
    for op in filter(uses_bf16_vector, root.walk_materialized()):
        builder = rewriter.before(op)
        element_types = map(get_element_type_or_self, op.operand_types + op.result_types)
        if op.name in ("llvm.fpext", "llvm.fptrunc") and f32 in element_types:
            rewriter.replace(op, [_convert(op.operands[0], op.result_types[0], builder)])
        elif element_type := _EMULATED_TYPES.get(op.name):
            mapping = {
                value: _convert(value, _replace_bf16(value.type, element_type), builder)
                for value in op.operands
            }
            new_op = builder.clone(op, mapping)
            new_op.set_result_types([_replace_bf16(old_type, element_type) for old_type in op.result_types])
            rewriter.replace(op, [_convert(*pair, builder) for pair in zip(new_op.results, op.result_types)])
    expand_arith_ops(root, rewriter, ["bf16"])
