"""The gpu ops that manage device memory and order asynchronous work."""

from collections.abc import Sequence

from pyopt.dialects.gpu.types import async_token
from pyopt.dialects.shaped import check_dynamic_sizes, check_same_shape_and_elements
from pyopt.ir import (
    Flag,
    Op,
    Operand,
    Operands,
    OptionalResult,
    Result,
    Type,
    UnrankedMemRefType,
    Value,
    get_element_type_or_self,
    index,
)
from pyopt.ir.constraints import RANKED_MEMREF, make_class_constraint
from pyopt.syntax import Printer, builds, prints

_ASYNC = "custom<gpu_async>(type($token), $dependencies)"
_UNRANKED_MEMREF = make_class_constraint("an unranked memref", UnrankedMemRefType)

type ParsedAsync = tuple[list[Type], list[str]]


@builds("gpu_async")
def _parse_async(keyword: object, dependencies: list[str] | None) -> ParsedAsync:
    return [async_token] if keyword else [], dependencies or []


@prints("gpu_async")
def print_async(printer: Printer, token_types: object, dependencies: Sequence[Value]) -> str:
    """Return `async [%a, %b]`, without the parts for which `token_types` or `dependencies` is empty."""
    clauses = [
        "async" if token_types else "",
        f"[{printer.format_values(dependencies)}]" if dependencies else "",
    ]
    return " ".join(filter(None, clauses))


class WaitOp(Op, name="gpu.wait"):
    """Wait for `dependencies`, or with `async` return a token that joins them."""

    dependencies = Operands(async_token)
    token = OptionalResult(async_token)
    format = f"{_ASYNC} attr-dict"


class AllocOp(Op, name="gpu.alloc"):
    """Allocate a memref in device memory."""

    dependencies = Operands(async_token)
    dynamic_sizes = Operands(index)
    symbol_operands = Operands(index)
    host_shared = Flag(key="hostShared")
    memref = Result(RANKED_MEMREF, access="allocate")
    token = OptionalResult(async_token)
    format = (
        f"{_ASYNC} (`host_shared` $host_shared^)? ` ` `(` $dynamic_sizes `)`"
        " (`` `[` $symbol_operands^ `]`)? attr-dict `:` type($memref)"
    )

    def get_asm_result_names(self) -> Sequence[str | None]:
        return ("memref", "asyncToken")[: len(self.results)]

    def verify(self) -> None:
        check_dynamic_sizes(self, self.dynamic_sizes, self.memref.type)


class DeallocOp(Op, name="gpu.dealloc"):
    """Free a memref from `gpu.alloc`."""

    dependencies = Operands(async_token)
    memref = Operand(RANKED_MEMREF, access="free")
    token = OptionalResult(async_token)
    format = f"{_ASYNC} $memref attr-dict `:` type($memref)"


class MemcpyOp(Op, name="gpu.memcpy"):
    """Copy `source` to `target`. Each is in host or in device memory."""

    dependencies = Operands(async_token)
    target = Operand(RANKED_MEMREF, access="write")
    source = Operand(RANKED_MEMREF, access="read")
    token = OptionalResult(async_token)
    format = f"{_ASYNC} $target `,` $source `:` type($target) `,` type($source) attr-dict"

    def verify(self) -> None:
        check_same_shape_and_elements(self, self.source.type, self.target.type)


class MemsetOp(Op, name="gpu.memset"):
    """Set each element of `target` to `value`."""

    dependencies = Operands(async_token)
    target = Operand(RANKED_MEMREF, access="write")
    value = Operand()
    token = OptionalResult(async_token)
    format = f"{_ASYNC} $target `,` $value `:` type($target) `,` type($value) attr-dict"

    def verify(self) -> None:
        self.expect_types([self.value.type], [get_element_type_or_self(self.target.type)], "value")


class HostRegisterOp(Op, name="gpu.host_register"):
    """Make the host memory of `memref` accessible from the device."""

    memref = Operand(_UNRANKED_MEMREF)
    format = "$memref attr-dict `:` type($memref)"


class HostUnregisterOp(Op, name="gpu.host_unregister"):
    """Undo `gpu.host_register`."""

    memref = Operand(_UNRANKED_MEMREF)
    format = "$memref attr-dict `:` type($memref)"
