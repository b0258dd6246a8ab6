"""Transform ops that cast, merge, split and filter handles."""

from pyopt.dialects.transform.base import FUNCTIONAL_TYPE, Handle, Produced, ProducedList, QueryOp
from pyopt.dialects.transform.types import ANY_HANDLE, PARAMETER, can_hold_entity, get_entity_class
from pyopt.ir import Flag, IntegerAttr, Operands, OptionalProperty, Property
from pyopt.ir.properties import ATTRIBUTE, BOOL, I64, STRING
from pyopt.syntax import Fields


class CastOp(QueryOp, name="transform.cast"):
    """Return a handle of another type to the same payload ops."""

    input = Handle()
    output = Produced()
    format = "$input attr-dict `:` type($input) `to` type($output)"


class MergeHandlesOp(QueryOp, name="transform.merge_handles"):
    """Concatenate the payloads of `handles`."""

    handles = Operands(ANY_HANDLE, like="result")
    deduplicate = Flag()
    result = Produced(ANY_HANDLE)
    format = "(`deduplicate` $deduplicate^)? $handles attr-dict `:` type($result)"

    def verify(self) -> None:
        if not self.handles:
            raise self.error("expected at least one handle")


class SplitHandleOp(QueryOp, name="transform.split_handle"):
    """Return one handle for each payload entity of `handle`."""

    handle = Handle(ANY_HANDLE)
    pass_through_empty_handle = Property(BOOL, default=True)
    fail_on_payload_too_small = Property(BOOL, default=True)
    overflow_result = OptionalProperty(I64)
    outputs = ProducedList(ANY_HANDLE)
    format = f"$handle {FUNCTIONAL_TYPE}"

    def verify(self) -> None:
        if self.overflow_result is not None and not 0 <= self.overflow_result < len(self.results):
            raise self.error(
                f"expected 'overflow_result' in [0, {len(self.results)}), but got {self.overflow_result}"
            )
        for result_type in self.result_types:
            if get_entity_class(result_type) is not get_entity_class(self.handle.type):
                raise self.error(
                    f"expected each result to be the same kind of handle as {self.handle.type},"
                    f" but got {result_type}"
                )


class ReplicateOp(QueryOp, name="transform.replicate"):
    """Repeat the payload of each handle once for each payload op of `pattern`."""

    pattern = Handle()
    handles = Operands(ANY_HANDLE)
    replicated = ProducedList(ANY_HANDLE)
    format = "`num` `(` $pattern `)` $handles attr-dict `:` type($pattern) `,` type($handles)"

    @classmethod
    def normalize_parsed_fields(cls, fields: Fields) -> None:
        fields["type(replicated)"] = fields.get("type(handles)")

    def verify(self) -> None:
        self.expect_types(self.result_types, self.operand_types[1:], "result")


class SelectOp(QueryOp, name="transform.select"):
    """Return the target ops that are named `op_name`."""

    target = Handle()
    op_name = Property(STRING)
    result = Produced()
    format = f"$op_name `in` $target {FUNCTIONAL_TYPE}"


class NumAssociationsOp(QueryOp, name="transform.num_associations"):
    """Return the number of payload entities of `handle` as a parameter."""

    handle = Handle(ANY_HANDLE)
    num = Produced(PARAMETER)
    format = f"$handle {FUNCTIONAL_TYPE}"

    def verify(self) -> None:
        if not can_hold_entity(self.num.type, IntegerAttr(0)):
            raise self.error(f"expected a result type that can hold an i64, but got {self.num.type}")


class ParamConstantOp(QueryOp, name="transform.param.constant"):
    """Return a parameter that holds `value`."""

    value = Property(ATTRIBUTE)
    param = Produced(PARAMETER)
    format = "$value attr-dict `->` type($param)"
