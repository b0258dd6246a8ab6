"""`gpu.launch` and `gpu.launch_func`."""

from collections.abc import Sequence
from typing import Any, Self

from pyopt.dialects import builtin
from pyopt.dialects.function_like import Attributes
from pyopt.dialects.gpu.host import ParsedAsync, print_async
from pyopt.dialects.gpu.kernels import (
    KERNEL_KEY,
    WORKGROUP_COUNT_KEY,
    FuncOp,
    KernelBodyOp,
    ParsedAttributions,
    print_attributions,
)
from pyopt.dialects.gpu.types import DIMENSIONS, async_token
from pyopt.dialects.loop_like import build_single_block_region
from pyopt.ir import (
    Body,
    IntegerAttr,
    Op,
    Operand,
    Operands,
    OptionalOperand,
    OptionalProperty,
    OptionalResult,
    ParseError,
    Property,
    SymbolRefAttr,
    Type,
    Value,
    i32,
    i64,
    index,
)
from pyopt.ir.properties import SYMBOL_PATH, SYMBOL_REF
from pyopt.ir.symbols import SymbolTableCollection
from pyopt.ir.traits import (
    AFFINE_SCOPE,
    ALLOCATION_SCOPE,
    CONCURRENT_REGIONS,
    PURE,
    RECURSIVE_EFFECTS,
    TERMINATOR,
)
from pyopt.syntax import Argument, Fields, Printer, RegionText, builds, prints

CONTAINER_KEY = "gpu.container_module"
_LEVELS = ("cluster", "grid", "block")


def make_size_fields[T](level: str, sizes: Sequence[T]) -> dict[str, T]:
    """Return `sizes` by the names of the operands of `level`, which is "cluster", "grid" or "block"."""
    return {f"{level}_size_{dimension}": size for dimension, size in zip(DIMENSIONS, sizes)}


class _LaunchBase(Op):
    dependencies = Operands(async_token)
    grid_size_x = Operand()
    grid_size_y = Operand()
    grid_size_z = Operand()
    block_size_x = Operand()
    block_size_y = Operand()
    block_size_z = Operand()
    cluster_size_x = OptionalOperand()
    cluster_size_y = OptionalOperand()
    cluster_size_z = OptionalOperand()
    dynamic_shared_memory_size = OptionalOperand(i32)
    token = OptionalResult(async_token)

    @property
    def grid_sizes(self) -> list[Value]:
        return [self.grid_size_x, self.grid_size_y, self.grid_size_z]

    @property
    def block_sizes(self) -> list[Value]:
        return [self.block_size_x, self.block_size_y, self.block_size_z]

    @property
    def cluster_sizes(self) -> list[Value]:
        """The number of blocks in a cluster along each dimension, or `[]` without clusters."""
        return [size for size in (self.cluster_size_x, self.cluster_size_y, self.cluster_size_z) if size]

    def verify_sizes(self, size_type: Type) -> None:
        if self.cluster_sizes:
            self.expect_count(self.cluster_sizes, 3, "cluster size")
        size_types = [size.type for size in self.grid_sizes + self.block_sizes + self.cluster_sizes]
        self.expect_types(size_types, [size_type] * len(size_types), "size")

    def format_shared_memory_size(self, printer: Printer) -> str:
        size = self.dynamic_shared_memory_size
        return f" dynamic_shared_memory_size {printer.format_value(size)}" if size else ""


def _make_launch_fields(
    parsed_async: ParsedAsync, sizes: Sequence[list[str] | None], size_type: Type, memory_size: str | None
) -> Fields:
    """Return the fields that both launch ops have. `sizes` has the operand names for each of `_LEVELS`."""
    fields: Fields = dict(zip(("type(token)", "dependencies"), parsed_async))
    for level, names in zip(_LEVELS, sizes):
        if names is not None and len(names) != 3:
            raise ParseError(f"expected 3 {level} sizes, but got {len(names)}")
        for field_name, name in make_size_fields(level, names or ()).items():
            fields |= {field_name: name, f"type({field_name})": size_type}
    return fields | {"dynamic_shared_memory_size": memory_size}


class TerminatorOp(Op, name="gpu.terminator"):
    """End the body of a `gpu.launch`."""

    traits = PURE | TERMINATOR
    allowed_parents = ("gpu.launch",)
    format = "attr-dict"


class LaunchOp(_LaunchBase, KernelBodyOp, name="gpu.launch"):
    """Run `body` on each thread of a grid of blocks.

    The block arguments are three each of block ids, thread ids, grid sizes and block sizes; with clusters,
    of cluster ids and cluster sizes; and then the attributions.
    """

    traits = AFFINE_SCOPE | ALLOCATION_SCOPE | RECURSIVE_EFFECTS | CONCURRENT_REGIONS
    module = OptionalProperty(SYMBOL_REF)
    function = OptionalProperty(SYMBOL_REF)
    body = Body("any")
    format = "custom<gpu_launch>"

    @classmethod
    def build(cls, grid_sizes: Sequence[Value], block_sizes: Sequence[Value]) -> Self:
        """Build a synchronous launch of `grid_sizes` and `block_sizes` whose body has only its terminator."""
        return cls(
            [],
            *grid_sizes,
            *block_sizes,
            token=[],
            body=build_single_block_region(TerminatorOp(), [index] * 12),
            attributes={WORKGROUP_COUNT_KEY: IntegerAttr(0, i64)},
        )

    @property
    def first_attribution_index(self) -> int:
        return 18 if self.cluster_sizes else 12

    @property
    def thread_ids(self) -> Sequence[Value]:
        return self.body.entry.arguments[3:6]

    def verify(self) -> None:
        self.verify_sizes(index)
        self.verify_attributions()
        argument_count = self.first_attribution_index
        self.expect_types(
            self.body.entry.argument_types[:argument_count], [index] * argument_count, "block argument"
        )

    def verify_regions(self) -> None:
        for block in self.body.blocks:
            if block.last and not block.successors and not isinstance(block.last, TerminatorOp):
                raise block.last.error(
                    "expected 'gpu.terminator' or a branch at the end of a launch's block"
                    f", but got '{block.last.name}'"
                )


@builds("gpu_launch")
def _parse_launch(
    parsed_async: ParsedAsync,
    levels: list[Any],
    memory_size: str | None,
    symbols: list[str | None],
    attributions: ParsedAttributions,
    region: RegionText,
    attributes: Attributes | None,
) -> Fields:
    sizes = [level and [size for _, size in level[1]] for level in levels]
    level_names: list[tuple[list[str], list[str]]] = [
        (level[0], [name for name, _ in level[1]]) if level else ([], []) for level in levels
    ]
    if any(level and len(level[0]) != 3 for level in levels):
        raise ParseError(
            "expected 3 ids for each of 'clusters', 'blocks' and 'threads'"
            f", but got {[len(level[0]) for level in levels if level]}"
        )
    cluster, grid, block = level_names
    names = [*grid[0], *block[0], *grid[1], *block[1], *cluster[0], *cluster[1]]
    workgroup, private = attributions
    return _make_launch_fields(parsed_async, sizes, index, memory_size) | {
        "module": symbols[0],
        "function": symbols[1],
        "arguments(body)": [*[Argument(name, index) for name in names], *workgroup, *private],
        "body": region,
        "attributes": {**(attributes or {}), WORKGROUP_COUNT_KEY: IntegerAttr(len(workgroup), i64)},
    }


@prints("gpu_launch")
def _print_launch(printer: Printer, op: LaunchOp) -> str:
    arguments = op.body.entry.arguments
    levels = [
        ("clusters", 12, 15, op.cluster_sizes),
        ("blocks", 0, 6, op.grid_sizes),
        ("threads", 3, 9, op.block_sizes),
    ]
    clauses = [print_async(printer, op.results, op.dependencies)] + [
        f"{keyword}({printer.format_values(arguments[id_index : id_index + 3])})"
        f" in ({printer.format_assignments(arguments[size_index:], sizes)})"
        for keyword, id_index, size_index, sizes in levels
        if sizes
    ]
    symbols = [
        f" {key}({SymbolRefAttr(name)})"
        for key, name in (("module", op.module), ("function", op.function))
        if name
    ]
    attributes = {key: value for key, value in op.attributes.items() if key != WORKGROUP_COUNT_KEY}
    return (
        f"{' '.join(filter(None, clauses))}{op.format_shared_memory_size(printer)}{''.join(symbols)}"
        f"{print_attributions(printer, op)} {printer.format_region(op.body, arguments=False)}"
        f"{printer.format_dictionary(attributes)}"
    )


class LaunchFuncOp(_LaunchBase, name="gpu.launch_func"):
    """Run the function `kernel` with `arguments` on each thread of a grid of blocks."""

    kernel = Property(SYMBOL_PATH)
    arguments = Operands()
    stream = OptionalOperand()
    format = "custom<gpu_launch_func>"

    @property
    def container(self) -> Op:
        """The module from which `kernel` is resolved."""
        return self.get_parent_of_type(builtin.ModuleOp) or self

    def verify(self) -> None:
        if self.grid_size_x.type not in (index, i32, i64):
            raise self.error(f"expected sizes of type index, i32 or i64, but got {self.grid_size_x.type}")
        self.verify_sizes(self.grid_size_x.type)
        if self.stream:
            raise self.error("has a stream operand, which is not supported")
        if CONTAINER_KEY not in self.container.attributes:
            raise self.error(f"expected the enclosing module to have the attribute '{CONTAINER_KEY}'")

    def verify_symbol_uses(self, symbols: SymbolTableCollection) -> None:
        kernel = symbols.lookup(self.container, self.kernel)
        if kernel is None or len(self.kernel.path) != 2 or KERNEL_KEY not in kernel.attributes:
            raise self.error(f"expected {self.kernel} to refer to a kernel in a 'gpu.module'")
        if isinstance(kernel, FuncOp):
            self.expect_types(
                [value.type for value in self.arguments], kernel.function_type.inputs, "argument"
            )


@builds("gpu_launch_func")
def _parse_launch_func(
    parsed_async: ParsedAsync,
    module_name: str,
    kernel_name: str,
    sizes_and_type: list[Any],
    memory_size: str | None,
    arguments: list[tuple[str, Type]] | None,
    attributes: Attributes | None,
) -> Fields:
    *sizes, size_type = sizes_and_type
    return _make_launch_fields(parsed_async, sizes, size_type or index, memory_size) | {
        "kernel": SymbolRefAttr(module_name, kernel_name),
        "arguments": [name for name, _ in arguments or ()],
        "type(arguments)": [argument_type for _, argument_type in arguments or ()],
        "attributes": attributes,
    }


@prints("gpu_launch_func")
def _print_launch_func(printer: Printer, op: LaunchFuncOp) -> str:
    levels = (("clusters", op.cluster_sizes), ("blocks", op.grid_sizes), ("threads", op.block_sizes))
    sizes = " ".join([f"{keyword} in ({printer.format_values(sizes)})" for keyword, sizes in levels if sizes])
    size_type = "" if op.grid_size_x.type is index else f": {op.grid_size_x.type}"
    arguments = ", ".join([printer.format_typed_values([value]) for value in op.arguments])
    return (
        f"{print_async(printer, op.results, op.dependencies)} {op.kernel} {sizes} {size_type}"
        f"{op.format_shared_memory_size(printer)}{arguments and f' args({arguments})'}"
        f"{printer.format_dictionary(op.attributes)}"
    )
