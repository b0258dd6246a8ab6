"""Legacy versions of the control-flow transform ops."""

from pyopt.dialects.transform.control import ForeachOp, SequenceOp
from pyopt.ir import Flag, Op
from pyopt.releases import DowngradeError, LegacyOp, register_first_release
from pyopt.releases.legacy_op import convert_op
from pyopt.rewrite import Rewriter

register_first_release(
    {19: "transform.named_sequence transform.include transform.foreach_match transform.collect_matching"}
)


class Sequence16(LegacyOp, SequenceOp, name="transform.sequence", until=16):
    """The version without `extra_bindings`."""

    extra_bindings = None  # type: ignore[assignment]
    format = (
        "($root^ `:` type($root))? (`->` type($outputs)^)? `failures` `(` $failure_propagation_mode `)`"
        " attr-dict-with-keyword $body"
    )


class Foreach19(LegacyOp, ForeachOp, name="transform.foreach", until=19):
    """The version with a `zip_shortest` attribute instead of a keyword."""

    since = 17
    with_zip_shortest = Flag(key="zip_shortest")
    format = "$targets `:` type($targets) (`->` type($outputs)^)? $body attr-dict"


class Foreach16(LegacyOp, ForeachOp, name="transform.foreach", until=16):
    """The version with exactly one target handle."""

    @classmethod
    def downgrade(cls, op: ForeachOp, rewriter: Rewriter) -> Op:
        if len(op.targets) != 1 or op.with_zip_shortest:
            raise DowngradeError(
                op,
                "that release supports only one target handle, without 'with_zip_shortest'"
                f", but got {len(op.targets)} and with_zip_shortest={op.with_zip_shortest}",
            )
        return convert_op(op, cls)
