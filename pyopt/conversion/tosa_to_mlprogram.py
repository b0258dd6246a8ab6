"""The lowering of tosa's variables to the globals of the ml_program dialect."""

from pyopt.dialects import ml_program, tosa
from pyopt.ir import Op
from pyopt.ir.symbols import SymbolTableCollection
from pyopt.rewrite import Rewriter
from pyopt.transforms.utils.shapes import create_cast_if_needed


def convert_tosa_to_mlprogram(root: Op, rewriter: Rewriter) -> None:
    """Replace each variable in the module `root` by a mutable `ml_program.global`.

    %x = tosa.variable_read @v    ->    %x = ml_program.global_load @v
    tosa.variable_write @v, %y          ml_program.global_store @v = %y
    """
    symbols = SymbolTableCollection()
    for op in root.find_ops(tosa.VariableAccessOp):
        accessed_variable, builder = symbols.lookup(op, op.symbol), rewriter.before(op)
        assert isinstance(accessed_variable, tosa.VariableOp)
        if isinstance(op, tosa.VariableWriteOp):
            value = create_cast_if_needed(builder, op.input, accessed_variable.value_type)
            builder.replace_with(op, ml_program.GlobalStoreOp(value, symbol=op.symbol))
        else:
            value = builder.value(
                ml_program.GlobalLoadOp(symbol=op.symbol, result=accessed_variable.value_type)
            )
            builder.replace(op, [create_cast_if_needed(builder, value, op.tensor.type)])
    for variable in root.find_ops(tosa.VariableOp):
        global_op = ml_program.GlobalOp(
            sym_name=variable.sym_name, type=variable.value_type, is_mutable=True, value=variable.value
        )
        rewriter.before(variable).replace_with(variable, global_op)
