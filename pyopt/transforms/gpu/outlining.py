"""Moves the body of each `gpu.launch` to a kernel function."""

import re
from collections.abc import Sequence

from pyopt.dialects import gpu, memref
from pyopt.dialects.function_like import FunctionLike
from pyopt.dialects.gpu.kernels import KERNEL_KEY, WORKGROUP_COUNT_KEY
from pyopt.dialects.gpu.launches import CONTAINER_KEY
from pyopt.dialects.gpu.types import is_address_space
from pyopt.ir import (
    Attribute,
    Block,
    FunctionType,
    IntegerAttr,
    MemRefType,
    Op,
    OpaqueAttr,
    Region,
    SymbolRefAttr,
    TransformError,
    Value,
    fold_to_int_or_value,
    i64,
    unit,
)
from pyopt.ir.symbols import (
    UniqueNameGenerator,
    get_symbol_name,
    get_symbols_by_name,
    iter_symbol_references,
)
from pyopt.ir.traits import SYMBOL_TABLE
from pyopt.rewrite import Rewriter
lazy from pyopt.transforms.utils.op_lists import remap_operands

_ARGUMENT_OPS = (
    gpu.BlockIdOp,
    gpu.ThreadIdOp,
    gpu.GridDimOp,
    gpu.BlockDimOp,
    gpu.ClusterIdOp,
    gpu.ClusterDimOp,
)
"""The op that replaces each group of three block arguments of a launch."""


def parse_data_layout(text: str) -> Attribute | None:
    """Return the `#dlti.dl_spec<...>` attribute `text` with `key = value` entries, or `None` for ""."""
    if not text:
        return None
    if not re.fullmatch(r"#dlti\.dl_spec<.*>", text) or text.count("<") != text.count(">"):
        raise TransformError(f"expected 'data-layout-str' to be a #dlti.dl_spec<...>, but got {text!r}")
    text = re.sub(r"#dlti\.dl_entry<\s*([^,<>]+?)\s*,\s*((?:[^<>]|<[^<>]*>)+)>", r"\1 = \2", text)
    return OpaqueAttr(
        re.sub(r'"[^"]*"|\s*([:=])\s*', lambda match: f" {match[1]} " if match[1] else match[0], text)
    )


def _get_known_sizes(sizes: Sequence[Value]) -> tuple[int, ...] | None:
    constants = [
        size for size in map(fold_to_int_or_value, sizes) if isinstance(size, int) and 0 <= size < 2**31
    ]
    return tuple(constants) if len(constants) == 3 else None


def _collect_used_symbols(roots: list[Op], symbols: dict[str, Op]) -> dict[str, Op]:
    """Return the entries of `symbols` that `roots` and their nested ops refer to, directly or indirectly."""
    used_symbols: dict[str, Op] = {}
    while roots:
        for op in roots.pop().walk_materialized():
            for name, *nested_names in [reference.path for reference in iter_symbol_references(op)]:
                if not nested_names and name in symbols and name not in used_symbols:
                    used_symbols[name] = symbols[name]
                    roots.append(symbols[name])
    return used_symbols


def _is_mutable_global(symbol: Op | None) -> bool:
    """Return whether `symbol` is a global whose copy in a kernel module could have other contents."""
    return (
        isinstance(symbol, memref.GlobalOp)
        and not symbol.constant
        and isinstance(symbol.type, MemRefType)
        and not is_address_space(symbol.type.memory_space, gpu.WORKGROUP)
    )


def _check_outlinable(launch_op: gpu.LaunchOp, symbols: dict[str, Op]) -> None:
    if launch_op.module in symbols and not isinstance(symbols[launch_op.module], gpu.ModuleOp):
        raise TransformError(
            f"expected {SymbolRefAttr(launch_op.module)} to be a 'gpu.module',"
            f" but got '{symbols[launch_op.module].name}'",
            launch_op.location,
        )
    used_symbols = _collect_used_symbols(launch_op.get_materialized_ops(), symbols)
    kernel_symbols = get_symbols_by_name(symbols[launch_op.module]) if launch_op.module in symbols else {}
    for name, symbol in used_symbols.items():
        is_declaration = isinstance(symbol, FunctionLike) and symbol.is_declaration
        if name in kernel_symbols and not is_declaration and str(kernel_symbols[name]) != str(symbol):
            raise TransformError(
                f"cannot outline a launch that uses {SymbolRefAttr(name)}: its 'gpu.module' has another"
                " definition of that symbol",
                launch_op.location,
            )
    for name, symbol in _collect_used_symbols(list(used_symbols.values()), symbols).items():
        if _is_mutable_global(symbol):
            raise TransformError(
                f"cannot outline a launch that calls a function that uses the mutable global"
                f" {SymbolRefAttr(name)}: pass the buffer as an argument",
                launch_op.location,
            )


def _create_kernel(
    launch: gpu.LaunchOp, name: str, captured: Sequence[Value], rewriter: Rewriter
) -> gpu.FuncOp:
    """Return a detached kernel `name` that takes `captured`, and move the body of `launch` into it."""
    source, id_count = launch.body.entry, launch.first_attribution_index
    input_types = [value.type for value in captured]
    entry_block = Block(input_types + source.argument_types[id_count:], launch.location)
    kernel = gpu.FuncOp(
        sym_name=name,
        function_type=FunctionType(input_types, ()),
        known_block_size=_get_known_sizes(launch.block_sizes),
        known_grid_size=_get_known_sizes(launch.grid_sizes),
        known_cluster_size=_get_known_sizes(launch.cluster_sizes),
        body=Region(entry_block),
        attributes={KERNEL_KEY: unit, WORKGROUP_COUNT_KEY: IntegerAttr(launch.workgroup_buffer_count, i64)},
        location=launch.location,
    )
    remap_operands(launch.body.walk_materialized(), dict(zip(captured, entry_block.arguments)), rewriter)
    for block in launch.body.blocks:
        if isinstance(block.last, gpu.TerminatorOp):
            rewriter.before(block.last).replace_with(block.last, gpu.ReturnOp([]))
    builder = rewriter.at_end(entry_block)
    ids = [
        builder.value(op_class(dimension=dimension))
        for op_class in _ARGUMENT_OPS[: id_count // 3]
        for dimension in gpu.DIMENSIONS
    ]
    builder.inline_block(source, [*ids, *entry_block.arguments[len(captured) :]])
    rewriter.move_blocks(launch.body, kernel.body)
    return kernel


class _KernelOutliner:
    def __init__(self, module: Op, data_layout: Attribute | None, rewriter: Rewriter) -> None:
        self.symbols = get_symbols_by_name(module)
        self._module_names = UniqueNameGenerator(self.symbols)
        self._names_by_module: dict[Op, UniqueNameGenerator] = {}
        self._copied_symbols: set[tuple[Op, str]] = set()
        self._data_layout = data_layout
        self._rewriter = rewriter

    def _get_or_create_module(
        self, launch: gpu.LaunchOp, kernel_name: str, builder: Rewriter
    ) -> gpu.ModuleOp:
        if isinstance(existing_module := self.symbols.get(launch.module or ""), gpu.ModuleOp):
            return existing_module
        name = self._module_names.generate_name(launch.module or kernel_name)
        self.symbols[name] = module = builder.insert(gpu.ModuleOp(sym_name=name, body=Region(Block())))
        return module

    def outline_launch(self, launch: gpu.LaunchOp, default_name: str, module_builder: Rewriter) -> None:
        """Replace `launch` with a call of a new kernel. A new module is inserted with `module_builder`."""
        rewriter, builder = self._rewriter, self._rewriter.before(launch)
        for op in launch.find_ops(memref.GetGlobalOp):
            if _is_mutable_global(self.symbols.get(op.symbol)):
                builder.move_to_insertion_point(op)
        module = self._get_or_create_module(launch, launch.function or default_name, module_builder)
        if self._data_layout:
            rewriter.set_attribute(module, "dlti.dl_spec", self._data_layout)
        if module not in self._names_by_module:
            self._names_by_module[module] = UniqueNameGenerator(
                existing_symbols := get_symbols_by_name(module)
            )
            self._copied_symbols.update([(module, name) for name in existing_symbols])
        names = self._names_by_module[module]
        used_symbols = _collect_used_symbols(launch.get_materialized_ops(), self.symbols)
        for name in used_symbols:
            names.reserve_name(name)
        captured_values = launch.body.get_used_values_defined_above()
        kernel = _create_kernel(
            launch, names.generate_name(launch.function or default_name), captured_values, builder
        )
        rewriter.at_end(module.body.entry).insert(kernel)
        for name, symbol in used_symbols.items():
            if (module, name) not in self._copied_symbols:
                self._copied_symbols.add((module, name))
                rewriter.at_end(module.body.entry).clone(symbol)
        call = gpu.LaunchFuncOp(
            launch.dependencies,
            *launch.grid_sizes,
            *launch.block_sizes,
            *launch.cluster_sizes,
            dynamic_shared_memory_size=launch.dynamic_shared_memory_size,
            kernel=SymbolRefAttr(module.sym_name, kernel.sym_name),
            arguments=captured_values,
            token=launch.result_types,
        )
        builder.replace_with(launch, call)


def outline_kernels(module: Op, rewriter: Rewriter, data_layout: Attribute | None = None) -> None:
    """Outline the launches in the functions of `module`. Each kernel module gets `data_layout`, if given.

        gpu.launch blocks(...) threads(...) { use(%a) }

    becomes

        gpu.launch_func @f_kernel::@f_kernel blocks in (...) threads in (...) args(%a)
        gpu.module @f_kernel { gpu.func @f_kernel(%a) kernel { use(%a) } }

    The symbols that it uses are copied to its module, but a mutable `memref.global` becomes an argument.
    """
    outliner = _KernelOutliner(module, data_layout, rewriter)
    launches = [
        (function, name, op)
        for function in module.get_child_ops()
        if (name := get_symbol_name(function)) and not function.traits & SYMBOL_TABLE
        for op in function.walk_materialized_post_order()
        if isinstance(op, gpu.LaunchOp)
    ]
    for _, _, launch_op in launches:
        _check_outlinable(launch_op, outliner.symbols)
    module_builders = {function: rewriter.after(function) for function, _, _ in launches}
    for function, name, launch_op in launches:
        outliner.outline_launch(launch_op, f"{name}_kernel", module_builders[function])
    if launches:
        rewriter.set_attribute(module, CONTAINER_KEY, unit)
