"""Transform ops that change the signatures of functions and insert calls."""

from pyopt.dialects.transform.base import FUNCTIONAL_TYPE, Consumed, Handle, Produced, TransformOp
from pyopt.dialects.transform.types import OP_HANDLE, VALUE_HANDLE
from pyopt.ir import Flag, OptionalOperand, OptionalProperty, Property
from pyopt.ir.properties import DENSE_I32_ARRAY, SYMBOL_REF


class _SignatureOp(TransformOp):
    module = Consumed()
    function_name = Property(SYMBOL_REF)
    transformed_module = Produced()
    transformed_function = Produced()


class ReplaceFuncSignatureOp(_SignatureOp, name="transform.func.replace_func_signature"):
    """Permute the arguments and the results of a function, and with `adjust_func_calls` of its calls."""

    args_interchange = Property(DENSE_I32_ARRAY)
    results_interchange = Property(DENSE_I32_ARRAY)
    adjust_func_calls = Flag()
    format = (
        "$function_name `args_interchange` `=` $args_interchange "
        f"`results_interchange` `=` $results_interchange `at` $module {FUNCTIONAL_TYPE}"
    )


class DeduplicateFuncArgsOp(_SignatureOp, name="transform.func.deduplicate_func_args"):
    """Merge the arguments of a function to which its only call passes the same value."""

    format = f"$function_name `at` $module {FUNCTIONAL_TYPE}"


class CastAndCallOp(TransformOp, name="transform.func.cast_and_call"):
    """Call a function on `inputs` next to `insertion_point`, and replace the uses of `outputs`."""

    insertion_point = Handle()
    insert_after = Flag()
    inputs = OptionalOperand(VALUE_HANDLE)
    outputs = OptionalOperand(VALUE_HANDLE)
    function_name = OptionalProperty(SYMBOL_REF)
    function = OptionalOperand(OP_HANDLE)
    result = Produced()
    format = (
        "($function_name^)? ($function^)? (`(` $inputs^ `)`)? (`->` $outputs^)? "
        f"(`after` $insert_after^):(`before`)? $insertion_point {FUNCTIONAL_TYPE}"
    )

    def verify(self) -> None:
        if (self.function is None) == (self.function_name is None):
            raise self.error(
                "expected either a 'function' handle or a 'function_name', but got both or neither"
            )
