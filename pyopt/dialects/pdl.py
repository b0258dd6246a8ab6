"""The pdl dialect: rewrite patterns represented as IR."""

from collections.abc import Sequence

from pyopt.ir import (
    Body,
    Op,
    OpaqueType,
    Operand,
    Operands,
    OptionalOperand,
    OptionalProperty,
    Property,
    Result,
    Results,
    StringAttr,
    Type,
    Value,
    i16,
    registry,
)
from pyopt.ir.constraints import Constraint
from pyopt.ir.properties import (
    ATTRIBUTE,
    BOOL,
    I32,
    STRING,
    SYMBOL_NAME,
    TYPE,
    make_array_codec,
    make_integer_codec,
)
from pyopt.ir.traits import ISOLATED, NO_TERMINATOR, PURE, SYMBOL, TERMINATOR
from pyopt.syntax import Printer, builds, prints, register_dialect_syntax

_ELEMENT_TYPE_NAMES = ("attribute", "operation", "type", "value")
pdl_attribute, pdl_operation, pdl_type, pdl_value = (
    OpaqueType(f"!pdl.{name}") for name in _ELEMENT_TYPE_NAMES
)
_RANGE_TYPES: dict[Type, Type] = {
    OpaqueType(f"!pdl.{name}"): OpaqueType(f"!pdl.range<{name}>") for name in _ELEMENT_TYPE_NAMES
}
pdl_types, pdl_values = _RANGE_TYPES[pdl_type], _RANGE_TYPES[pdl_value]

register_dialect_syntax("!pdl.range", "pdl_range_type")
builds("pdl_range_type")(lambda keywords: _RANGE_TYPES[OpaqueType(f"!pdl.{keywords[0]}")])


def _make_type_constraint(*types: Type) -> Constraint:
    return Constraint(" or ".join(map(str, types)), lambda value_type: value_type in types)


_ANY_PDL_TYPE = Constraint(
    "a pdl type", lambda value_type: value_type in _RANGE_TYPES or value_type in _RANGE_TYPES.values()
)
_VALUES, _TYPES = _make_type_constraint(pdl_value, pdl_values), _make_type_constraint(pdl_type, pdl_types)
_PATTERN, _REWRITE = ("pdl.pattern",), ("pdl.rewrite",)


def _is_bound(op: Op) -> bool:
    """Return whether a result of `op` has a user that binds it during matching."""
    users = [user for result in op.results for user in result.users]
    return any(not isinstance(user, ResultOp | ResultsOp) or _is_bound(user) for user in users)


class _VariableOp(Op):
    """An op that defines a pattern variable, or a constant if it has a property."""

    def verify(self) -> None:
        if not self.properties and isinstance(self.parent, PatternOp) and not _is_bound(self):
            raise self.error("expected a user that binds its result")


class AttributeOp(_VariableOp, name="pdl.attribute"):
    """Match or create an attribute."""

    value_type = OptionalOperand(pdl_type)
    value = OptionalProperty(ATTRIBUTE)
    result = Result(pdl_attribute)
    format = "(`:` $value_type^)? (`=` $value^)? attr-dict-with-keyword"

    def verify(self) -> None:
        if self.value is None and isinstance(self.parent, RewriteOp):
            raise self.error("expected a constant value inside 'pdl.rewrite'")
        if self.value is not None and self.value_type:
            raise self.error("expected a type or a value, but got both")
        super().verify()


class OperandOp(_VariableOp, name="pdl.operand"):
    """Match one operand."""

    allowed_parents = _PATTERN
    value_type = OptionalOperand(pdl_type)
    result = Result(pdl_value)
    format = "(`:` $value_type^)? attr-dict"


class OperandsOp(_VariableOp, name="pdl.operands"):
    """Match a range of operands."""

    allowed_parents = _PATTERN
    value_type = OptionalOperand(pdl_types)
    result = Result(pdl_values)
    format = OperandOp.format


class TypeOp(_VariableOp, name="pdl.type"):
    """Match or create a type."""

    constant_type = OptionalProperty(TYPE, key="constantType")
    result = Result(pdl_type)
    format = "attr-dict (`:` $constant_type^)?"


class TypesOp(_VariableOp, name="pdl.types"):
    """Match or create a range of types."""

    constant_types = OptionalProperty(make_array_codec(TYPE), key="constantTypes")
    result = Result(pdl_types)
    format = "attr-dict (`:` $constant_types^)?"


class OperationOp(Op, name="pdl.operation"):
    """Match an op, or create one inside `pdl.rewrite`."""

    op_name = OptionalProperty(STRING, key="opName")
    operand_values = Operands(_VALUES)
    attribute_values = Operands(pdl_attribute)
    attribute_names = Property(make_array_codec(STRING), key="attributeValueNames")
    type_values = Operands(_TYPES)
    result = Result(pdl_operation)
    format = (
        "($op_name^)? (`(` $operand_values^ `:` type($operand_values) `)`)?"
        " custom<pdl_named_attributes>($attribute_values, $attribute_names)"
        " (`->` `(` $type_values^ `:` type($type_values) `)`)? attr-dict"
    )

    def verify(self) -> None:
        self.expect_count(self.attribute_values, len(self.attribute_names), "attribute value")
        if not isinstance(self.parent, RewriteOp):
            if not _is_bound(self):
                raise self.error("expected a user that binds its result")
        elif self.op_name is None:
            raise self.error("expected an op name inside 'pdl.rewrite'")
        elif (op_class := registry.find_op(self.op_name)) and not self._has_result_types(op_class):
            raise self.error(
                f"expected the result types of the new '{self.op_name}' to be explicit or inferable"
            )

    def _has_result_types(self, op_class: type[Op]) -> bool:
        results = op_class.declaration.results
        if op_class.infer_result_types is not Op.infer_result_types or any(
            field.like or field.fixed_type for field in results
        ):
            return True
        if any(
            isinstance(user, ReplaceOp) and operand_index and not self._is_replaced_op_created_later(user)
            for user, operand_index in self.result.uses
        ):
            return True
        if not self.type_values:
            return all(field.is_variadic for field in results)
        return all(self._is_type_bound(type_value) for type_value in self.type_values)

    def _is_replaced_op_created_later(self, replace_op: ReplaceOp) -> bool:
        """Return whether the op that `replace_op` replaces is created after this op."""
        replaced_op = replace_op.op_value.op
        return (
            replaced_op is not None
            and replaced_op.block is self.block
            and not replaced_op.is_before_in_block(self)
        )

    def _is_type_bound(self, type_value: Value) -> bool:
        defining_op = type_value.op
        if isinstance(defining_op, TypeOp | TypesOp) and not defining_op.properties:
            return any(
                user.block is not self.block and isinstance(user, _TYPE_BINDING_OPS)
                for user in type_value.users
            )
        return True


_TYPE_BINDING_OPS = (OperandOp, OperandsOp, OperationOp)


@builds("pdl_named_attributes")
def _build_named_attributes(*named_values: list[str]) -> tuple[list[str], tuple[str, ...]]:
    return [value for _, value in named_values], tuple([name for name, _ in named_values])


@prints("pdl_named_attributes")
def _print_named_attributes(printer: Printer, values: Sequence[Value], names: Sequence[str]) -> str:
    entries = [f"{StringAttr(name)} = {printer.format_value(value)}" for name, value in zip(names, values)]
    return f" {{{', '.join(entries)}}}" if entries else ""


class ResultOp(Op, name="pdl.result"):
    """Select result `index` of an op."""

    traits = PURE
    owner = Operand(pdl_operation)
    index = Property(I32)
    result = Result(pdl_value)
    format = "$index `of` $owner attr-dict"


class ResultsOp(Op, name="pdl.results"):
    """Select result group `index` of an op, or all its results."""

    traits = PURE
    owner = Operand(pdl_operation)
    index = OptionalProperty(I32)
    result = Result(_VALUES)
    format = "($index^ `of` $owner ` ` ` ` `->` type($result)):(`of` $owner ` `)? attr-dict"

    def infer_result_types(self) -> Sequence[Type]:
        return [pdl_values]

    def verify(self) -> None:
        if self.index is None:
            self.expect_types(self.result_types, [pdl_values], "result")


class ApplyNativeConstraintOp(Op, name="pdl.apply_native_constraint"):
    """Apply a registered constraint function to `args`."""

    allowed_parents = _PATTERN
    function = Property(STRING, key="name")
    args = Operands(_ANY_PDL_TYPE)
    is_negated = Property(BOOL, default=False, key="isNegated")
    outputs = Results(_ANY_PDL_TYPE)
    format = "$function `(` $args `:` type($args) `)` (`:` type($outputs)^)? attr-dict"

    def verify(self) -> None:
        if not self.args:
            raise self.error("expected at least one argument")
        if pdl_operation in self.result_types:
            raise self.error(
                "expected no result of type !pdl.operation,"
                f" but got one at index {self.result_types.index(pdl_operation)}"
            )


class ApplyNativeRewriteOp(Op, name="pdl.apply_native_rewrite"):
    """Apply a registered rewrite function to `args`."""

    allowed_parents = _REWRITE
    function = Property(STRING, key="name")
    args = Operands(_ANY_PDL_TYPE)
    outputs = Results(_ANY_PDL_TYPE)
    format = "$function (`(` $args^ `:` type($args) `)`)? (`:` type($outputs)^)? attr-dict"

    def verify(self) -> None:
        if not self.args and not self.outputs:
            raise self.error("expected at least one argument or result")


class EraseOp(Op, name="pdl.erase"):
    """Erase a matched op."""

    allowed_parents = _REWRITE
    op_value = Operand(pdl_operation)
    format = "$op_value attr-dict"


class RangeOp(Op, name="pdl.range"):
    """Concatenate values or types into one range."""

    traits = PURE
    allowed_parents = _REWRITE
    arguments = Operands(_ANY_PDL_TYPE)
    result = Result(_make_type_constraint(pdl_types, pdl_values))
    format = "($arguments^ `:` type($arguments) ` `):(` ` `:` type($result))? attr-dict"

    def infer_result_types(self) -> Sequence[Type]:
        return [_RANGE_TYPES.get(operand_type, operand_type) for operand_type in self.operand_types[:1]]

    def verify(self) -> None:
        for operand_type in self.operand_types:
            if _RANGE_TYPES.get(operand_type, operand_type) is not self.result.type:
                raise self.error(
                    f"expected operands compatible with the result type {self.result.type},"
                    f" but got {operand_type}"
                )


class ReplaceOp(Op, name="pdl.replace"):
    """Replace a matched op with another op or with values."""

    allowed_parents = _REWRITE
    op_value = Operand(pdl_operation)
    replacement_op = OptionalOperand(pdl_operation)
    replacement_values = Operands(_VALUES)
    format = (
        "$op_value `with` (`(` $replacement_values^ `:` type($replacement_values) `)`)?"
        " ($replacement_op^)? attr-dict"
    )

    def verify(self) -> None:
        if self.replacement_op and self.replacement_values:
            raise self.error("expected a replacement op or replacement values, but got both")


class RewriteOp(Op, name="pdl.rewrite"):
    """Terminate a pattern with its rewrite: a region, or the name of an external rewrite."""

    traits = TERMINATOR | NO_TERMINATOR
    allowed_parents = _PATTERN
    default_dialect = "pdl"
    root = OptionalOperand(pdl_operation)
    function = OptionalProperty(STRING, key="name")
    external_args = Operands(_ANY_PDL_TYPE)
    body = Body("optional")
    format = (
        "($root^)? (`with` $function^ (`(` $external_args^ `:` type($external_args) `)`)?)? ($body^)?"
        " attr-dict-with-keyword"
    )

    def verify_regions(self) -> None:
        if (self.function is None) != bool(self.body.blocks):
            raise self.error(
                "expected exactly one of a region and an external rewrite name"
                f", but got {'neither' if self.function is None else 'both'}"
            )
        if self.body.blocks and (self.external_args or self.body.entry.arguments):
            raise self.error(
                "expected no arguments when the rewrite is a region"
                f", but got {len(self.external_args) + len(self.body.entry.arguments)}"
            )


class PatternOp(Op, name="pdl.pattern"):
    """Define a rewrite pattern: the match ops, followed by a `pdl.rewrite`."""

    traits = ISOLATED | SYMBOL
    default_dialect = "pdl"
    benefit = Property(
        make_integer_codec(i16).with_predicate(
            "a non-negative integer of type i16", lambda benefit: benefit >= 0
        )
    )
    sym_name = OptionalProperty(SYMBOL_NAME)
    body = Body()
    format = "($sym_name^)? `:` `benefit` `(` $benefit `)` attr-dict-with-keyword $body"

    @property
    def rewrite(self) -> RewriteOp:
        last_op = self.body.entry.last
        assert isinstance(last_op, RewriteOp)
        return last_op

    def verify_regions(self) -> None:
        block = self.body.entry
        self.expect_terminator(block, RewriteOp)
        for op in self.body.walk():
            if op.dialect != "pdl":
                raise self.error(f"expected only pdl ops in its body, but got '{op.name}'").attach_note(
                    "the invalid op", op.location
                )
        if not any(isinstance(op, OperationOp) for op in block.ops):
            raise self.error("expected at least one 'pdl.operation'")
        candidates: list[Op] = [op for op in block.ops if isinstance(op, _GRAPH_NODE_OPS)]
        rewrite_inputs = [
            op for op in candidates if any(self.rewrite.contains(user) for user in op.results[0].users)
        ]
        component = _get_connected_component(rewrite_inputs[:1], set(candidates))
        for op in rewrite_inputs:
            if op not in component:
                error = self.error("expected the ops that its rewrite uses to form one connected component")
                raise error.attach_note("this op is disconnected", op.location)


_GRAPH_NODE_OPS = (OperandOp, OperandsOp, ResultOp, ResultsOp, OperationOp)


def _get_connected_component(worklist: list[Op], candidates: set[Op]) -> set[Op]:
    """Return the `candidates` that use-def edges connect to the ops in `worklist`."""
    component = set(worklist)
    for op in worklist:
        for neighbor in (*[value.op for value in op.operands], *op.results[0].users):
            if neighbor is not None and neighbor in candidates and neighbor not in component:
                component.add(neighbor)
                worklist.append(neighbor)
    return component
