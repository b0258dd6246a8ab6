"""`transform.match.structured`, and the predicates in its body."""

from collections.abc import Sequence
from typing import ClassVar

from pyopt.dialects.transform.base import FUNCTIONAL_TYPE, Handle, Produced, ProducedList, QueryOp
from pyopt.dialects.transform.control import FAILURE_MODE
from pyopt.dialects.transform.navigation import check_positions
from pyopt.dialects.transform.types import ANY_HANDLE, OP_HANDLE, PARAMETER, VALUE_HANDLE
from pyopt.ir import (
    Body,
    Flag,
    FunctionType,
    Op,
    Operands,
    OptionalProperty,
    OptionalResult,
    ParseError,
    Property,
    Type,
)
from pyopt.ir.properties import DENSE_I64_ARRAY, I64, STRING, make_array_codec
from pyopt.ir.traits import TERMINATOR
from pyopt.syntax import Printer, builds, prints


@builds("transform_semi_function_type")
def _build_semi_function_type(signature: Type) -> tuple[list[Type], list[Type]]:
    if not isinstance(signature, FunctionType):
        return [signature], []
    if len(signature.inputs) != 1:
        raise ParseError(f"expected one operand type, but got {len(signature.inputs)}")
    return list(signature.inputs), list(signature.results)


@prints("transform_semi_function_type")
def _print_semi_function_type(
    printer: Printer, operand_type: Type, results: Sequence[Type] | Type | None
) -> str:
    result_types = [results] if isinstance(results, Type) else results
    return str(FunctionType((operand_type,), tuple(result_types)) if result_types else operand_type)


class MatchStructuredYieldOp(Op, name="transform.match.structured.yield"):
    """Return handles from the body of `transform.match.structured`."""

    traits = TERMINATOR
    handles = Operands(ANY_HANDLE)
    format = "$handles attr-dict (`:` type($handles)^)?"


class MatchStructuredOp(QueryOp, name="transform.match.structured"):
    """Succeed if the payload op is a structured op that satisfies the predicates in the body."""

    current = Handle()
    failure_propagation_mode = OptionalProperty(FAILURE_MODE)
    outputs = ProducedList(ANY_HANDLE)
    body = Body(terminator="transform.match.structured.yield")
    format = (
        "(`failures` `(` $failure_propagation_mode^ `)`)? $current `:`"
        " custom<transform_semi_function_type>(type($current), type($outputs)) attr-dict-with-keyword $body"
    )

    def verify_regions(self) -> None:
        block = self.body.entry
        if len(block.arguments) != 1 or not OP_HANDLE.accepts(block.arguments[0].type):
            raise self.error(
                "expected 'body' to have one argument, an op handle,"
                f" but got ({', '.join(str(argument.type) for argument in block.arguments)})"
            )
        self.expect_nested_ops(block.body_ops, QueryOp, "match ops")
        self.expect_count(block.terminator.operands, len(self.results), "yielded handle")


class StructuredPredicateOp(QueryOp):
    """A predicate on the block argument of the enclosing `transform.match.structured`."""

    allowed_parents = ("transform.match.structured",)
    exclusive_fields: ClassVar[tuple[str, ...]] = ()
    """The properties of which at most one may be set."""
    operand_handle = Handle()

    def verify(self) -> None:
        if self.operand_handle.op is not None or self.operand_handle.block is not self.block:
            raise self.error("expected its operand to be the argument of the enclosing matcher")
        values = {name: getattr(self, name) for name in self.exclusive_fields}
        names = [name for name, value in values.items() if value is not None and value is not False]
        if len(names) > 1:
            raise self.error(f"expected at most one of {list(values)}, but got {names}")


class MatchStructuredBodyOp(StructuredPredicateOp, name="transform.match.structured.body"):
    """Succeed if the body is a reduction, a passthrough, elementwise or a contraction."""

    exclusive_fields = ("reduction_position", "passthrough", "elementwise", "contraction")
    reduction_position = OptionalProperty(I64)
    passthrough = Flag()
    elementwise = Flag()
    contraction = OptionalProperty(make_array_codec(STRING))
    format = "$operand_handle attr-dict `:` type($operand_handle)"

    def verify(self) -> None:
        super().verify()
        if self.contraction is not None:
            self.expect_count(self.contraction, 2, "contraction op name")


class ClassifyContractionDimsOp(
    StructuredPredicateOp, name="transform.match.structured.classify_contraction_dims"
):
    """Return the batch, m, n and k loops of a contraction."""

    batch = Produced(PARAMETER)
    m = Produced(PARAMETER)
    n = Produced(PARAMETER)
    k = Produced(PARAMETER)
    format = f"$operand_handle {FUNCTIONAL_TYPE}"


class ClassifyConvolutionDimsOp(
    StructuredPredicateOp, name="transform.match.structured.classify_convolution_dims"
):
    """Return the loops of a convolution by role, and its strides and dilations."""

    batch = Produced(PARAMETER)
    output_image = Produced(PARAMETER)
    output_channel = Produced(PARAMETER)
    filter_loop = Produced(PARAMETER)
    input_channel = Produced(PARAMETER)
    depth = Produced(PARAMETER)
    strides = Produced(PARAMETER)
    dilations = Produced(PARAMETER)
    format = f"$operand_handle {FUNCTIONAL_TYPE}"


_SELECTION_FORMAT = (
    "$operand_handle `[` custom<transform_positions>($raw_position_list, $is_inverted, $is_all) `]` attr-dict"
    " `:` custom<transform_semi_function_type>(type($operand_handle), type($result))"
)


class MatchStructuredDimOp(StructuredPredicateOp, name="transform.match.structured.dim"):
    """Check the iterator types of the selected loops, and optionally return their static sizes."""

    exclusive_fields = ("parallel", "reduction")
    raw_position_list = Property(DENSE_I64_ARRAY, key="raw_dim_list")
    is_inverted = Flag()
    is_all = Flag()
    parallel = Flag()
    reduction = Flag()
    result = OptionalResult(PARAMETER)
    format = _SELECTION_FORMAT

    def verify(self) -> None:
        super().verify()
        check_positions(self)


class MatchStructuredOperandOp(StructuredPredicateOp):
    """Checks the indexing maps of operands, and optionally returns the operands, their ops or their maps."""

    exclusive_fields = ("permutation", "projected_permutation")
    raw_position_list = Property(DENSE_I64_ARRAY)
    is_inverted = Flag()
    is_all = Flag()
    permutation = Flag()
    projected_permutation = Flag()
    result = OptionalResult(ANY_HANDLE)
    format = _SELECTION_FORMAT

    def verify(self) -> None:
        super().verify()
        check_positions(self)
        if self.results and len(self.raw_position_list) > 1:
            raise self.error(
                f"expected one index to bind the result to, but got {list(self.raw_position_list)}"
            )


class MatchStructuredInputOp(MatchStructuredOperandOp, name="transform.match.structured.input"):
    """Check the selected inputs, and optionally return them, their defining ops or their indexing maps."""


class MatchStructuredInitOp(MatchStructuredOperandOp, name="transform.match.structured.init"):
    """Check the selected inits, and optionally return them, their defining ops or their indexing maps."""


class StructuredCountOp(StructuredPredicateOp):
    """Returns a count as a parameter."""

    result = Produced(PARAMETER)
    format = f"$operand_handle {FUNCTIONAL_TYPE}"


class MatchStructuredNumInputsOp(StructuredCountOp, name="transform.match.structured.num_inputs"):
    """Return the number of inputs."""


class MatchStructuredNumInitsOp(StructuredCountOp, name="transform.match.structured.num_inits"):
    """Return the number of inits."""


class MatchStructuredRankOp(StructuredCountOp, name="transform.match.structured.rank"):
    """Return the number of loops."""


class MatchStructuredResultOp(StructuredPredicateOp, name="transform.match.structured.result"):
    """Return result `position`, or `any` one of its users, or its `single` user."""

    exclusive_fields = ("any", "single")
    position = Property(I64)
    any = Flag()
    single = Flag()
    result = Produced(OP_HANDLE | VALUE_HANDLE)
    format = f"$operand_handle `[` $position `]` (`any` $any^)? (`single` $single^)? {FUNCTIONAL_TYPE}"

    def verify(self) -> None:
        super().verify()
        if (self.any or self.single) != OP_HANDLE.accepts(self.result.type):
            raise self.error(
                "expected 'any' or 'single' if and only if the result is an op handle"
                f", but got the result type {self.result.type}"
            )


class MatchElementalBitwidthOp(QueryOp, name="transform.match.structured.elemental_bitwidth"):
    """Return the bit width of the element type of the payload value."""

    operand_handle = Handle(VALUE_HANDLE)
    result = Produced(PARAMETER)
    format = f"$operand_handle {FUNCTIONAL_TYPE}"
