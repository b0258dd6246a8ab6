"""The interface through which one-shot bufferization analyzes an op and converts it to memrefs."""

from collections.abc import Sequence
from enum import Enum, auto
from typing import NamedTuple, Protocol

from pyopt.interfaces.bufferization_options import BufferizationOptions
from pyopt.interfaces.destination_style import DestinationStyleOpInterface
from pyopt.ir import (
    Attribute,
    Block,
    IntOrValue,
    Op,
    OpInterface,
    Region,
    TensorType,
    Type,
    UnrankedTensorType,
    Value,
)
from pyopt.ir.lazy_dict import LazyDict
from pyopt.ir.symbols import SymbolTableCollection
from pyopt.ir.values import Use
from pyopt.rewrite import Rewriter
from pyopt.rewrite.conversion import ConversionResult

TENSOR_CLASSES = frozenset((TensorType, UnrankedTensorType))


def is_tensor(value: Value) -> bool:
    return type(value.type) in TENSOR_CLASSES


class OperandAccess(NamedTuple):
    """How an op accesses the buffer of a tensor operand if that operand is bufferized in place."""

    reads: bool = False
    writes: bool = False
    aliases: Sequence[Value] = ()
    """The values whose buffers may then overlap the operand's buffer."""
    is_equivalent: bool = False
    """Whether each alias has exactly the operand's buffer (`BufferRelation::Equivalent`)."""
    must_be_in_place: bool = False
    may_change_layout: bool = False
    """Whether the conversion may replace a strided buffer with a contiguous copy, even in place."""


NO_ACCESS = OperandAccess()
READ_ACCESS = OperandAccess(reads=True)


def get_init_access(op: Op, result_index: int = 0, *, reads: bool = True) -> OperandAccess:
    """Return the access of an operand that `op` overwrites to produce result `result_index`."""
    return OperandAccess(reads, True, op.results[result_index : result_index + 1], is_equivalent=True)


class RegionExecution(Enum):
    """How an op executes its regions."""

    ONCE = auto()
    MUTUALLY_EXCLUSIVE = auto()
    SEQUENTIAL_LOOP = auto()
    PARALLEL_LOOP = auto()


class LoopCarriedUse(NamedTuple):
    """A tensor operand `use` of a loop's terminator, which forwards loop-carried value `iter_index`."""

    use: Use
    iter_index: int
    argument: Value | None
    """The block argument with the same index in the terminator's block, if there is one."""
    may_alias_argument: bool = False
    """Whether the operand may be a non-equivalent alias of `argument` without being copied."""


class BufferizationState:
    """The analysis results and caches that the models share during one conversion."""

    def __init__(self) -> None:
        self.equivalent_iter_args: set[tuple[Op, int]] = set()
        """The loop and index of each loop-carried value that stays in one buffer."""
        self.layout_changing_iter_args: set[tuple[Op, int]] = set()
        """The loop and index of each loop-carried value that may be copied to a contiguous buffer."""
        self.predecessors: LazyDict[Region, dict[Block, list[Block]]] = LazyDict(Region.get_predecessors)
        self.symbol_tables = SymbolTableCollection()
        self.global_names: dict[tuple[Op, Attribute], str] = {}
        """The name of the `memref.global` for each symbol table and constant value."""


class BufferConverter(Protocol):
    """The argument of `BufferizableOpInterface.bufferize`. `rewriter` inserts before the converted op."""

    rewriter: Rewriter
    options: BufferizationOptions
    state: BufferizationState

    def get_buffer(self, value: Value) -> Value:
        """Return the buffer of the tensor `value`, or `value` itself if it is not a tensor."""

    def get_buffers(self, values: Sequence[Value]) -> list[Value]:
        """Return `get_buffer` of each of `values`."""

    def create_to_tensor(self, buffer: Value, tensor_type: Type) -> Value:
        """Return `buffer` as a value of `tensor_type`."""

    def set_buffer_types(self, values: Sequence[Value], buffer_types: Sequence[Type]) -> None:
        """Change the types of the block arguments or results `values` to `buffer_types` in place."""

    def get_default_memory_space(self, tensor_type: Type) -> Attribute | None:
        """Return the memory space for a new buffer of `tensor_type` when no operand implies one."""

    def get_buffer_type(self, tensor_type: Type, layout_option: str) -> Type:
        """Return the memref type for `tensor_type`, with the layout that `layout_option` selects."""

    def create_alloc(
        self, shaped_type: Type, sizes: Sequence[IntOrValue], memory_space: Attribute | None
    ) -> Value:
        """Allocate a buffer with the shape and element type of `shaped_type`. `sizes` has all dimensions."""

    def create_copy(self, source: Value, target: Value) -> None:
        """Copy the buffer `source` to the buffer `target`."""

    def clone_buffer(self, buffer: Value, shaped_type: Type, memory_space: Attribute | None) -> Value:
        """Return a new contiguous buffer with the shape of `shaped_type` and the contents of `buffer`."""

    def cast_buffer(self, buffer: Value, target_type: Type) -> Value:
        """Cast `buffer` to `target_type`, which it must conform to at run time."""

    def cast_or_copy_buffer(self, buffer: Value, target_type: Type) -> Value:
        """Cast `buffer` to `target_type`, or copy it if its layout may differ at run time."""

    def create_op_on_buffers(self, op: Op) -> Op:
        """Insert and return a clone of `op` with buffer operands and no results. It takes `op`'s regions."""

    def convert_region(self, region: Region) -> None:
        """Bufferize the ops in `region`."""

    def convert_regions(self, op: Op) -> None:
        """Bufferize the ops in the regions of `op`."""


class BufferizableOpInterface[OpT: Op = Op](OpInterface[OpT], module="bufferize"):
    """An op on tensors that can be converted to memrefs.

    A model implements `bufferize`, and overrides `get_operand_access` to avoid copies. It overrides
    `is_writable` if a result is a view of read-only memory, and `region_execution` if the op is a loop.
    """

    region_execution = RegionExecution.ONCE
    is_allocation = False
    """Whether the result is a new buffer, whose contents are undefined unless the op has a tensor operand."""
    is_selection = False
    """Whether the result is one of the op's tensor operands, chosen at run time."""
    imports_buffer = False
    """Whether the tensors that the op defines are in buffers that bufferization does not allocate."""
    exposes_buffer = False
    """Whether the result is the operand's buffer, so that the access lasts while the result is live."""
    allows_copies_in_regions = True
    """If false, copies for the operands of nested ops are inserted before this op."""

    def get_operand_access(self, operand_index: int) -> OperandAccess:
        """Return how the op accesses tensor operand `operand_index`. The default is conservative."""
        return OperandAccess(reads=True, writes=True, aliases=list(filter(is_tensor, self.op.results)))

    def bufferize(self, converter: BufferConverter) -> ConversionResult:
        """Create the ops on memrefs, and return the op's results, with a buffer for each tensor.

        Return `None` after updating or replacing the op directly. All required copies are already inserted.
        """
        raise NotImplementedError

    def get_symbol_types(self) -> Sequence[Type]:
        """Return the types of the data that a symbol op defines. It is converted if one is a tensor."""
        return ()

    def is_writable(self, value: Value, options: BufferizationOptions) -> bool:
        """Return whether the buffer of `value`, a result or block argument of the op, may be written."""
        return True

    def is_elementwise_access(self, read_index: int, write_index: int) -> bool:
        """Return whether each element of operand `read_index` is read only before it is written.

        The write is that of the element with the same indices in operand `write_index`.
        """
        return False

    def is_exempt_from_conflicts(self) -> bool:
        """Return whether all operands stay in place because the parent op makes the required copies."""
        return False

    def has_conflicting_views(self, argument: Value) -> bool:
        """Return whether views of the block argument `argument` must be copied when there is no analysis."""
        return False

    def get_loop_carried_uses(self) -> Sequence[LoopCarriedUse]:
        """Return the tensor operands of the terminators that forward values to the next iteration."""
        return ()

    def may_fail_conversion(self) -> bool:
        """Return whether `bufferize` may raise an error. The driver then converts a clone of the IR first."""
        return False

    def verify_preconditions(self) -> None:
        """Raise `TransformError` if the op cannot be bufferized. This runs before any IR is changed."""

    def verify_analyzable(self) -> None:
        """Raise `TransformError` if the op violates an assumption of the in-place analysis."""


class DestinationStyleBufferizationModel[OpT: Op = Op](BufferizableOpInterface[OpT]):
    """The model of an op that implements `DestinationStyleOpInterface` and also accepts memref operands.

    It can be registered as it is:

        BufferizableOpInterface.register(MyOp)(DestinationStyleBufferizationModel)

    Then `%r = my.op %a into %t : tensor<4xf32>` becomes `my.op %a into %t : memref<4xf32>`.
    """

    def reads_init(self, init_index: int) -> bool:
        """Return whether the result depends on the previous contents of init `init_index`."""
        return True

    def get_operand_access(self, operand_index: int) -> OperandAccess:
        op, operand = self.op, self.op.operands[operand_index]
        init_indices = [index for index, init in enumerate(_get_inits(op)) if init is operand]
        if not init_indices:
            return READ_ACCESS
        if op.operands.count(operand) > 1:
            # `get_inits` returns values, so any use of this value may be the init.
            return OperandAccess(True, True, [op.results[index] for index in init_indices if op.results])
        return get_init_access(op, init_indices[0], reads=self.reads_init(init_indices[0]))

    def bufferize(self, converter: BufferConverter) -> ConversionResult:
        op = self.op
        converter.convert_regions(op)
        tensor_inits = list(map(is_tensor, _get_inits(op)))
        new_op = converter.create_op_on_buffers(op)
        buffers = [init for init, was_tensor in zip(_get_inits(new_op), tensor_inits) if was_tensor]
        tensors = list(map(converter.create_to_tensor, buffers, op.result_types))
        converter.rewriter.replace(op, tensors, replacement_op=new_op)
        return None


def _get_inits(op: Op) -> Sequence[Value]:
    model = DestinationStyleOpInterface.get(op)
    if model is None:
        raise TypeError(f"expected '{op.name}' to implement DestinationStyleOpInterface")
    return model.get_inits()
