"""Applies the models of `ConvertToLLVMPatternInterface`, for one dialect or for all."""

import math
from collections.abc import Callable, Collection, Iterable, Sequence

from pyopt.conversion.llvm_common.builder import LLVMBuilder, ModuleContext
from pyopt.conversion.llvm_common.calling_convention import check_conventions
from pyopt.conversion.llvm_common.options import DEFAULT_OPTIONS, LLVMConversionOptions
from pyopt.conversion.llvm_common.type_converter import LLVMTypeConverter, get_or_create_cast
from pyopt.conversion.reconcile_unrealized_casts import erase_unused_casts, reconcile_casts
from pyopt.dialects.builtin import UnrealizedConversionCastOp
from pyopt.ir import Op, Region, TransformError, Type, VectorType
from pyopt.ir.blocks import select_ops
from pyopt.ir.lazy_dict import LazyDict
from pyopt.ir.symbols import get_nearest_symbol_table
from pyopt.limits import MAX_VECTOR_ELEMENTS
from pyopt.rewrite import Rewriter
from pyopt.rewrite.conversion import ConversionDriver, ConversionResult, ConversionTarget
lazy from pyopt.conversion.vector_to_llvm import lower_vector_ops_to_1d
lazy from pyopt.dialects import cf
lazy from pyopt.interfaces.llvm_conversion import ACCEPTS_CONVERTED_INDICES, ConvertToLLVMPatternInterface


class _LLVMConversionDriver(ConversionDriver):
    """Converts ops with the type converter of their nearest symbol table."""

    def __init__(self, root: Op, rewriter: Rewriter, options: LLVMConversionOptions) -> None:
        rewriter = rewriter.before(root)
        super().__init__(ConversionTarget(ConvertToLLVMPatternInterface.is_implemented_by), rewriter)
        self._patterns = LazyDict(ConvertToLLVMPatternInterface.find_function)
        self._converted_index_users = index_users = set[Op]()
        builders: LazyDict[Op, LLVMBuilder] = LazyDict(
            lambda module: LLVMBuilder(rewriter, module, ModuleContext(module, options, index_users))
        )
        self._builder_by_region: LazyDict[Region | None, LLVMBuilder] = LazyDict(
            lambda region: builders[(region and region.op and get_nearest_symbol_table(region.op)) or root]
        )

    def get_type_converter(self, op: Op) -> LLVMTypeConverter:
        return self._builder_by_region[op.block.region if op.block else None].type_converter

    def apply_pattern(self, op: Op) -> ConversionResult:
        pattern = self._patterns[type(op)]
        assert pattern is not None and op.block is not None
        builder = self._builder_by_region[op.block.region]
        builder.op = op
        return pattern(op, builder)

    def convert_typed_ops(self, ops: list[Op], value_types: Collection[Type]) -> None:
        """Convert the `ops` whose types, which `value_types` includes, have LLVM types. Empty that list."""
        branches: list[cf.BranchOpInterface] = []
        # Whether a type has an LLVM type is the same for all type converters.
        if ops and not (type_converter := self.get_type_converter(ops[-1])).can_convert(value_types):
            branches = [op for op in ops if isinstance(op, cf.BranchOpInterface)]
            ops[:] = [op for op in ops if type_converter.can_convert(op.operand_types + op.result_types)]
        self._converted_index_users.update([op for op in ops if type(op) in ACCEPTS_CONVERTED_INDICES])
        self.convert_ops(ops)
        for branch in branches:
            if branch.block is not None:
                _cast_successor_operands(branch, self.rewriter.before(branch))


def _cast_successor_operands(branch: cf.BranchOpInterface, rewriter: Rewriter) -> None:
    """Cast the operands of `branch` whose successor was converted along with another predecessor."""
    operands = list(branch.operands)
    for successor_index, successor in enumerate(branch.successors):
        for index, argument in zip(
            branch.get_successor_operand_indices(successor_index), successor.arguments
        ):
            operands[index] = get_or_create_cast(operands[index], argument.type, rewriter)
    rewriter.set_operands(branch, operands)


def _select_convertible_ops(
    ops: Sequence[Op], is_selected_dialect: Callable[[str], bool] = lambda _: True
) -> list[Op]:
    """Return the `ops` that have a conversion pattern and whose dialect satisfies `is_selected_dialect`."""
    return select_ops(
        ops, lambda cls: is_selected_dialect(cls.dialect) and ConvertToLLVMPatternInterface.find_function(cls)
    )


def _get_value_types(ops: Sequence[Op]) -> set[Type]:
    operand_types = {value.type for op in ops for value in op.operands}
    return operand_types | {value.type for op in ops for value in op.results}


def _check_vector_sizes(ops: Iterable[Op], value_types: Iterable[Type]) -> None:
    """Raise `TransformError` if one of `ops`, whose values have `value_types`, has an oversized vector."""
    oversized_types = {
        value_type
        for value_type in value_types
        if isinstance(value_type, VectorType) and math.prod(value_type.static_shape) > MAX_VECTOR_ELEMENTS
    }
    for op in ops if oversized_types else ():
        for value in op.operands + op.results:
            if value.type in oversized_types:
                limit_text = f"{MAX_VECTOR_ELEMENTS} elements (MAX_VECTOR_ELEMENTS)"
                raise TransformError(
                    f"cannot lower a {value.type}, as the limit is {limit_text}: tile it first", op.location
                )


def _convert_vector_ops(root: Op, rewriter: Rewriter, options: LLVMConversionOptions) -> None:
    # The pipeline may have no later pass for the dialects of the ops that the vector lowering creates.
    created_ops = lower_vector_ops_to_1d(root, rewriter, options)
    ops = [op for op in root.walk_materialized() if op.dialect == "vector" or op in created_ops]
    ops = _select_convertible_ops(ops)
    _LLVMConversionDriver(root, rewriter, options).convert_typed_ops(ops, _get_value_types(ops))


def convert_dialect(
    root: Op, dialect: str, rewriter: Rewriter, options: LLVMConversionOptions = DEFAULT_OPTIONS
) -> None:
    """Convert the ops of `dialect` under `root`, as `options` specify."""
    ops = select_ops(root.walk(), lambda op_class: op_class.dialect == dialect)
    value_types = _get_value_types(ops)
    _check_vector_sizes(ops, value_types)
    if dialect == "func":
        check_conventions(ops)
    if dialect == "vector":
        del ops  # Let the conversion free the ops that it erases.
        _convert_vector_ops(root, rewriter, options)
    else:
        ops = _select_convertible_ops(ops)
        _LLVMConversionDriver(root, rewriter, options).convert_typed_ops(ops, value_types)
    erase_unused_casts(root.find_ops(UnrealizedConversionCastOp), rewriter)


def convert_to_llvm(
    root: Op,
    rewriter: Rewriter,
    options: LLVMConversionOptions = DEFAULT_OPTIONS,
    *,
    dialects: Collection[str] = (),
) -> None:
    """Convert each op under `root` that has a conversion pattern, and remove the casts that cancel.

    If `dialects` is not empty, convert only the ops of those dialects.
    """

    def is_selected(dialect: str) -> bool:
        return not dialects or dialect in dialects

    ops = root.walk()
    has_vector_ops = "vector" in {op_class.dialect for op_class in {type(op) for op in ops}}
    ops = _select_convertible_ops(ops, is_selected)
    value_types = _get_value_types(ops)
    _check_vector_sizes(ops, value_types)
    check_conventions(select_ops(ops, lambda op_class: op_class.dialect == "func"))
    # Vector ops come first, because their lowering creates ops of the other dialects.
    if has_vector_ops and is_selected("vector"):
        del ops  # Let the conversion free the ops that it erases.
        _convert_vector_ops(root, rewriter, options)
        ops = _select_convertible_ops(
            root.walk_materialized(), lambda dialect: dialect != "vector" and is_selected(dialect)
        )
        value_types = _get_value_types(ops)
    _LLVMConversionDriver(root, rewriter, options).convert_typed_ops(ops, value_types)
    reconcile_casts(root, rewriter)
