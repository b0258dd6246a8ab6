"""Legacy versions of the transform ops that apply patterns or passes."""

from pyopt.dialects.transform.base import FUNCTIONAL_TYPE
from pyopt.dialects.transform.cleanup import ApplyRegisteredPassOp, format_pass_options
from pyopt.ir import Attribute, DictionaryAttr, Op, Property, StringAttr, unit
from pyopt.ir.properties import STRING
from pyopt.releases import DowngradeError, LegacyOp, register_first_release
from pyopt.releases.legacy_op import convert_op
from pyopt.rewrite import Rewriter
lazy from pyopt.syntax.pass_options import split_options, unwrap_value

register_first_release(
    {
        19: "transform.apply_cse transform.apply_dce transform.apply_patterns transform.apply_registered_pass"
        " transform.annotate transform.verify transform.debug.emit_remark_at"
        " transform.debug.emit_param_as_remark transform.print:assume_verified"
        " transform.print:use_local_scope transform.print:skip_regions"
    }
)


class ApplyRegisteredPass19(
    LegacyOp, ApplyRegisteredPassOp, name="transform.apply_registered_pass", until=20
):
    """The version whose `options` attribute is one string."""

    since = 17
    options = dynamic_options = None  # type: ignore[assignment]
    text = Property(STRING, default="", key="options")
    format = f"$pass_name `to` $target {FUNCTIONAL_TYPE}"

    def upgrade(self, rewriter: Rewriter) -> Op:
        options: dict[str, Attribute] = {}
        for name, value in split_options(self.text):
            option = unit if value is None else StringAttr(unwrap_value(value))
            # A dictionary has each key once, so the values of a repeated list option are concatenated.
            if isinstance(previous_option := options.get(name), StringAttr) and isinstance(
                option, StringAttr
            ):
                option = StringAttr(f"{previous_option.value},{option.value}")
            options[name] = option
        return convert_op(self, ApplyRegisteredPassOp, text=None, options=DictionaryAttr(options))

    @classmethod
    def downgrade(cls, op: ApplyRegisteredPassOp, rewriter: Rewriter) -> Op:
        if op.dynamic_options:
            raise DowngradeError(
                op,
                "that release does not support parameters as pass options"
                f", but got {len(op.dynamic_options)}",
            )
        return convert_op(op, cls, options=None, text=format_pass_options(op.options, lambda _: ()))
