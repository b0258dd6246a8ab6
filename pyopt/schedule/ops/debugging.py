"""Adapters of the transform ops that print, annotate or verify the payload."""

from pyopt.debugging import format_op
from pyopt.dialects.transform.debugging import (
    AnnotateOp,
    EmitParamAsRemarkOp,
    EmitRemarkAtOp,
    PrintOp,
    VerifyOp,
)
from pyopt.ir import Diagnostic, Op, PyoptError, TransformError, Value, VerifyError, unit, verify
from pyopt.ir.diagnostics import emit_diagnostic, format_count
from pyopt.schedule import TransformState, applies


@applies(AnnotateOp)
def _apply_annotate(transform_op: AnnotateOp, state: TransformState) -> None:
    ops = state.ops(transform_op.target)
    attributes = state.get_parameters(transform_op.param) if transform_op.param else [unit]
    if len(attributes) not in (1, len(ops)):
        raise TransformError(
            f"expected one parameter, or one for each of {format_count(len(ops), 'target op')},"
            f" but got {len(attributes)}"
        )
    for op in ops:
        if transform_op.key in op.declaration.property_by_key:
            raise TransformError(
                "expected a discardable attribute name,"
                f" but '{transform_op.key}' is a property of '{op.name}'",
                op.location,
            )
    for op_index, op in enumerate(ops):
        state.rewriter.set_attribute(op, transform_op.key, attributes[op_index % len(attributes)])


def _elide_regions(text: str) -> str:
    """Return the printed op `text` with each region body (indented lines and labels) replaced by `...`."""
    top_level_lines = [line for line in text.splitlines() if not line.startswith((" ", "^"))]
    return "...".join(top_level_lines)


@applies(PrintOp)
def _apply_print(transform_op: PrintOp, state: TransformState) -> None:
    header_words = [transform_op.title, None if transform_op.target else "top-level"]
    print("[[[ IR printer:", *filter(None, header_words), "]]]")
    for op in state.ops(transform_op.target) if transform_op.target else [state.root]:
        text = format_op(op)
        print(_elide_regions(text) if transform_op.skip_regions else text)


@applies(VerifyOp)
def _apply_verify(transform_op: VerifyOp, state: TransformState) -> None:
    for op in state.ops(transform_op.target):
        try:
            verify(op)
        except VerifyError as error:
            cause = error.diagnostic
            raise PyoptError("the payload failed to verify").attach_note(
                cause.message, cause.location
            ) from None


def _describe_definition(value: Value) -> str:
    if value.op is not None:
        return f"an op result #{value.index}"
    block, region, owner = value.block, value.block.region, value.block.parent
    assert region is not None and owner is not None
    return (
        f"a block argument #{value.index} in block #{region.get_block_index(block)}"
        f" in region #{owner.regions.index(region)}"
    )


@applies(EmitRemarkAtOp)
def _emit_remark_at(transform_op: EmitRemarkAtOp, state: TransformState) -> None:
    for entity in state.get_payload_view(transform_op.at):
        assert isinstance(entity, Op | Value)
        remark = Diagnostic("remark", transform_op.message, entity.location)
        if isinstance(entity, Value):
            remark.attach_note(f"value handle points to {_describe_definition(entity)}", entity.location)
        emit_diagnostic(remark)


@applies(EmitParamAsRemarkOp)
def _emit_param_as_remark(transform_op: EmitParamAsRemarkOp, state: TransformState) -> None:
    text = " ".join(
        filter(None, [transform_op.message, ", ".join(map(str, state.get_payload_view(transform_op.param)))])
    )
    for op in state.ops(transform_op.anchor) if transform_op.anchor else [transform_op]:
        emit_diagnostic(Diagnostic("remark", text, op.location))
