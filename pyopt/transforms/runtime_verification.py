"""Inserts assertions for the preconditions of ops."""

from pyopt.dialects.cf import AssertOp
from pyopt.interfaces.runtime_verification import RuntimeVerifiableOpInterface
from pyopt.ir import Op
from pyopt.ir.locations import get_location_attr
from pyopt.rewrite import Rewriter
from pyopt.syntax import Printer


def generate_runtime_verification(root: Op, rewriter: Rewriter, *, verbose: bool = True) -> None:
    """Assert the preconditions of each op in `root` before it. With `verbose`, a message quotes the op.

    memref.load %m[%i]    ->    cf.assert %i_is_in_bounds, "ERROR: Runtime op verification failed..."
                                memref.load %m[%i]
    """
    models = [model for op in root.walk_materialized()[1:] if (model := RuntimeVerifiableOpInterface.get(op))]
    printer = Printer(local_scope=True)
    op_texts = (
        list(printer.format_nested_ops([model.op for model in models])) if verbose else [""] * len(models)
    )
    for model, op_text in zip(models, op_texts):
        op = model.op
        builder = rewriter.before(op)
        quoted_op = op_text.partition("\n")[0] + "\n" if verbose else ""
        location = printer.format_attribute(get_location_attr(op.location))
        for condition, failure_reason in model.generate_checks(builder):
            message = (
                f"ERROR: Runtime op verification failed\n{quoted_op}^ {failure_reason}\nLocation: {location}"
            )
            builder.insert(AssertOp(condition, msg=message))
