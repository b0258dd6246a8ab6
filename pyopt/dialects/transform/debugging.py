"""Transform ops that print, annotate or verify the payload."""

from pyopt.dialects.transform.base import TARGET_FORMAT, Handle, QueryOp, TransformOp
from pyopt.dialects.transform.types import OP_HANDLE, PARAMETER, VALUE_HANDLE
from pyopt.ir import Flag, OptionalOperand, OptionalProperty, Property
from pyopt.ir.properties import STRING


class AnnotateOp(TransformOp, name="transform.annotate"):
    """Set an attribute on each target op, to `param` or to `unit`."""

    target = Handle()
    key = Property(STRING.with_predicate("a non-empty string", bool), key="name")
    param = OptionalOperand(PARAMETER)
    format = "$target $key attr-dict (`=` $param^)? `:` type($target) (`,` type($param)^)?"


class PrintOp(QueryOp, name="transform.print"):
    """Print the target ops or the payload root, always without verification and without aliases."""

    target = OptionalOperand(OP_HANDLE)
    title = OptionalProperty(STRING, key="name")
    assume_verified = Flag()
    use_local_scope = Flag()
    skip_regions = Flag()
    format = "$target attr-dict (`:` type($target)^)?"


class VerifyOp(QueryOp, name="transform.verify"):
    """Run the verifier on each target op."""

    target = Handle()
    format = TARGET_FORMAT


class EmitRemarkAtOp(QueryOp, name="transform.debug.emit_remark_at"):
    """Emit `message` as a remark at each payload op or value."""

    at = Handle(OP_HANDLE | VALUE_HANDLE)
    message = Property(STRING)
    format = "$at `,` $message attr-dict `:` type($at)"


class EmitParamAsRemarkOp(QueryOp, name="transform.debug.emit_param_as_remark"):
    """Emit the attributes of `param` as a remark."""

    param = Handle(PARAMETER)
    anchor = OptionalOperand(OP_HANDLE)
    message = OptionalProperty(STRING)
    format = "$param (`,` $message^)? (`at` $anchor^)? attr-dict `:` type($param) (`,` type($anchor)^)?"
