"""The bufferization dialect: ops that convert between tensors and memrefs."""

from collections.abc import Sequence

from pyopt.dialects.shaped import check_dynamic_sizes, check_same_shape_and_elements
from pyopt.ir import (
    AffineMap,
    Attribute,
    Flag,
    Op,
    Operand,
    Operands,
    OptionalOperand,
    OptionalProperty,
    OptionalResult,
    Result,
    Results,
    ShapedType,
    StridedLayout,
    TensorType,
    Type,
    UnrankedTensorType,
    get_element_type_or_self,
    get_shape,
    i1,
    index,
)
from pyopt.ir.constraints import MEMREF, TENSOR
from pyopt.ir.core import Effect
from pyopt.ir.properties import ATTRIBUTE, BOOL, STRING
from pyopt.ir.traits import PURE
from pyopt.ir.verifier import AttributeTarget, attribute_verifiers


class AllocTensorOp(Op, name="bufferization.alloc_tensor"):
    """Create a tensor that bufferizes to a new allocation, optionally initialized from `copy`."""

    dynamic_sizes = Operands(index)
    copy = OptionalOperand(TENSOR, like="result")
    size_hint = OptionalOperand(index)
    memory_space = OptionalProperty(ATTRIBUTE)
    result = Result(TENSOR)
    format = (
        "`(` $dynamic_sizes `)` (`copy` `(` $copy^ `)`)? (`size_hint` `` `=` `` $size_hint^)? attr-dict"
        " `:` type($result)"
    )

    def verify(self) -> None:
        if self.copy is None:
            if not isinstance(self.result.type, TensorType):
                raise self.error(f"expected a ranked result or a 'copy' operand, but got {self.result.type}")
            check_dynamic_sizes(self, self.dynamic_sizes, self.result.type)
        elif self.dynamic_sizes:
            raise self.error(
                f"expected no dynamic sizes with a 'copy' operand, but got {len(self.dynamic_sizes)}"
            )


class DeallocTensorOp(Op, name="bufferization.dealloc_tensor"):
    """Deallocate the buffer of a tensor."""

    tensor = Operand(TENSOR)
    format = "$tensor attr-dict `:` type($tensor)"


class CloneOp(Op, name="bufferization.clone"):
    """Copy a memref into a new buffer."""

    input = Operand(MEMREF, access="read")
    result = Result(MEMREF, access=("write", "allocate"))
    format = "$input attr-dict `:` type($input) `to` type($result)"


class MaterializeInDestinationOp(Op, name="bufferization.materialize_in_destination"):
    """Require that the contents of `source` are stored in the buffer of `dest`."""

    source = Operand(TENSOR)
    dest = Operand(TENSOR | MEMREF)
    restrict = Flag()
    writable = Flag()
    result = OptionalResult(TENSOR)
    format = (
        "$source `in` (`restrict` $restrict^)? (`writable` $writable^)? $dest attr-dict"
        " `:` functional-type(operands, results)"
    )

    def infer_result_types(self) -> Sequence[Type]:
        return [self.dest.type] if TENSOR.accepts(self.dest.type) else []

    def get_effects(self) -> Sequence[Effect]:
        return () if self.results else [("write", self.dest)]

    def verify(self) -> None:
        self.expect_types(self.result_types, self.infer_result_types(), "result")
        if self.results and (self.restrict or self.writable):
            raise self.error(
                f"expected a memref 'dest' with 'restrict' or 'writable', but got {self.dest.type}"
            )
        if not self.results and not self.writable:
            raise self.error(f"expected the 'writable' attribute for the memref destination {self.dest.type}")
        _check_compatible_types(self, self.source.type, self.dest.type)


def _check_compatible_types(op: Op, lhs_type: Type, rhs_type: Type) -> None:
    check_same_shape_and_elements(op, lhs_type, rhs_type)
    if isinstance(lhs_type, ShapedType) != isinstance(rhs_type, ShapedType):
        raise op.error(
            f"expected both types to be ranked or both unranked, but got {lhs_type} and {rhs_type}"
        )


def _check_buffer_of_tensor(op: Op, buffer: Type, tensor: Type) -> None:
    _check_compatible_types(op, buffer, tensor)
    if get_shape(buffer) != get_shape(tensor):
        raise op.error(
            f"expected the buffer and the tensor to have the same shape, but got {buffer} and {tensor}"
        )


class ToTensorOp(Op, name="bufferization.to_tensor"):
    """Create a tensor from the memref `buffer`."""

    buffer = Operand(MEMREF, access="read")
    restrict = Flag()
    writable = Flag()
    result = Result(TENSOR)
    format = (
        "$buffer (`restrict` $restrict^)? (`writable` $writable^)? attr-dict"
        " `:` type($buffer) `to` type($result)"
    )

    def infer_result_types(self) -> Sequence[Type]:
        return [get_tensor_type(self.buffer.type)]

    def verify(self) -> None:
        _check_buffer_of_tensor(self, self.buffer.type, self.result.type)


def get_tensor_type(buffer: Type) -> Type:
    element_type = get_element_type_or_self(buffer)
    return (
        TensorType(buffer.shape, element_type)
        if isinstance(buffer, ShapedType)
        else UnrankedTensorType(element_type)
    )


class ToBufferOp(Op, name="bufferization.to_buffer"):
    """Return the buffer of `tensor` as a memref."""

    traits = PURE
    tensor = Operand(TENSOR)
    read_only = Flag()
    result = Result(MEMREF)
    format = "$tensor (`read_only` $read_only^)? attr-dict `:` type($tensor) `to` type($result)"

    def verify(self) -> None:
        _check_buffer_of_tensor(self, self.result.type, self.tensor.type)


class DeallocOp(Op, name="bufferization.dealloc"):
    """Deallocate each of `memrefs` whose condition is true and that aliases no `retained` memref."""

    memrefs = Operands(MEMREF)
    conditions = Operands(i1)
    retained = Operands(MEMREF)
    updated_conditions = Results(i1)
    format = (
        "(` ` `(` $memrefs^ `:` type($memrefs) `)` `if` ` ` `(` $conditions `)`)?"
        " (`retain` ` ` `(` $retained^ `:` type($retained) `)`)? attr-dict"
    )

    def infer_result_types(self) -> Sequence[Type]:
        return [i1] * len(self.retained)

    def verify(self) -> None:
        self.expect_count(self.conditions, len(self.memrefs), "condition")
        self.expect_count(self.results, len(self.retained), "result")


def _check_attribute(op: Op, key: str, value: Attribute, attribute_site: AttributeTarget) -> None:
    match attribute_site, key.removeprefix("bufferization."):
        case "result", _:
            return
        case "argument", "writable":
            if BOOL.decode(value) is None:
                raise op.error(f"expected '{key}' to be a boolean, but got {value}")
            if not op.regions[0].blocks:
                raise op.error(f"expected '{key}' on a function with a body, but got a declaration")
        case "argument", "access":
            if STRING.decode(value) not in ("none", "read", "write", "read-write"):
                raise op.error(
                    f"expected '{key}' to be 'none', 'read', 'write' or 'read-write', but got {value}"
                )
        case "argument", "buffer_layout":
            if not isinstance(value, AffineMap | StridedLayout):
                raise op.error(f"expected '{key}' to be a memref layout, but got {value}")
        case "op", "manual_deallocation":
            if not any(effect_kind in ("allocate", "free") for effect_kind, _ in op.get_effects() or ()):
                raise op.error(f"expected an op with an allocate or free effect for the attribute '{key}'")
        case "op", "escape":
            pass  # Valid until MLIR 17.
        case _:
            raise op.error(f"has the unsupported bufferization {attribute_site} attribute '{key}'")


attribute_verifiers["bufferization"] = _check_attribute
