"""Ownership-based buffer deallocation: each block frees the buffers that it owns and does not pass on."""

from collections.abc import Sequence

from pyopt.analysis.buffer_origins import (
    get_region_edge_groups,
    get_view_base,
    get_view_source,
    is_allocation,
    is_buffer,
    is_heap_allocation,
)
from pyopt.dialects import arith, bufferization, cf, func, memref, scf
from pyopt.dialects.loop_like import add_results
from pyopt.ir import (
    Block,
    DictionaryAttr,
    FunctionType,
    MemRefType,
    Op,
    Region,
    TransformError,
    UnrankedMemRefType,
    Value,
    i1,
)
from pyopt.ir.attributes import false, true
from pyopt.ir.dominance import sort_blocks
from pyopt.ir.symbols import SymbolTableCollection, get_nearest_symbol_table, get_symbol_visibility
from pyopt.ir.traits import RECURSIVE_EFFECTS, TERMINATOR
from pyopt.rewrite import Rewriter
from pyopt.transforms.bufferization.borrowed_results import isolate_aliasing_callees
lazy from pyopt.dialects.memref.layouts import get_memory_space, try_get_strided_layout

MANUAL_DEALLOCATION = "bufferization.manual_deallocation"

type Ownership = Value | bool
"""Whether the current block must free a buffer: a constant, or an `i1` that is computed at run time."""

_CALLS = (func.CallOp, func.CallIndirectOp)


def insert_deallocations(root: Op, rewriter: Rewriter, *, dynamic_ownership: bool = False) -> set[Op]:
    """Insert `bufferization.dealloc` ops that free every heap buffer of the functions in `root`.

        %m = memref.alloc(); %r = scf.if %c { yield %m } else { yield memref.alloc() }; return

    becomes

        %m = memref.alloc(); %r:2 = scf.if %c { yield %m, false } else { yield memref.alloc(), true }
        bufferization.dealloc (%m, %r#0) if (true, %r#1); return

    A function never owns its arguments, and its caller owns its results, so a result that the function
    does not own is cloned. With `dynamic_ownership`, a private function returns an `i1` for it instead.
    So does a function whose callers write such a result or its source, since a clone would not alias it.
    Return the functions of that last kind.
    """
    for function in _find_definitions(root):
        check_deallocation_preconditions(function)
    aliasing_callees = isolate_aliasing_callees(root, rewriter)
    inserter = _DeallocationInserter(root, rewriter, dynamic_ownership, aliasing_callees)
    for function in _find_definitions(root):
        inserter.process_function(function)
    return aliasing_callees


def _find_definitions(root: Op) -> list[func.FuncOp]:
    return [op for op in root.find_ops(func.FuncOp) if not op.is_declaration]


def check_deallocation_preconditions(function: func.FuncOp) -> None:
    """Raise a `TransformError` at the first op in `function` whose effect on ownership is unknown."""
    for op in function.walk_materialized()[1:]:
        if (error_message := _find_problem(op)) is not None:
            raise TransformError(
                f"cannot deallocate buffers around '{op.name}': {error_message}", op.location
            )


def _find_problem(op: Op) -> str | None:
    if isinstance(op, bufferization.DeallocOp):
        return "expected IR without deallocations"
    if op.successors and not isinstance(op, cf.BranchOpInterface):
        return "expected a branch of the cf dialect"
    if not any(map(is_buffer, [*op.operands, *op.results])):
        return None
    effects = op.get_effects()
    if effects is None and not (op.traits & RECURSIVE_EFFECTS or isinstance(op, _CALLS)):
        return "it uses memrefs and has unknown memory effects"
    if (
        any(effect_kind == "free" for effect_kind, _ in effects or ())
        and MANUAL_DEALLOCATION not in op.attributes
    ):
        return f"it frees a memref, so it and the allocation need the attribute '{MANUAL_DEALLOCATION}'"
    if op.name == "gpu.alloc" and MANUAL_DEALLOCATION not in op.attributes:
        return (
            f"'memref.dealloc' cannot free device memory, so it needs the attribute '{MANUAL_DEALLOCATION}'"
        )
    if op.regions and any(map(is_buffer, op.results)) and not get_region_edge_groups(op):
        return "it returns a memref from a region whose control flow is unknown"
    if op.name in ("memref.store", "affine.store") and is_buffer(op.operands[0]):
        stored_buffer, container = map(get_view_base, op.operands[:2])
        if _is_managed_allocation(stored_buffer) and not (
            is_allocation(container) and container.block is stored_buffer.block
        ):
            return (
                f"the stored memref may outlive its block, so it needs the attribute '{MANUAL_DEALLOCATION}'"
            )
    return None


def _is_managed_allocation(value: Value) -> bool:
    return (
        value.op is not None and is_heap_allocation(value) and MANUAL_DEALLOCATION not in value.op.attributes
    )


def _compute_live_ins(region: Region) -> dict[Block, list[Value]]:
    """Return, for each block of `region`, the memrefs of its other blocks that are live on entry."""
    live_ins: dict[Block, list[Value]] = {block: [] for block in region.blocks}
    if len(region.blocks) == 1:
        return live_ins
    predecessors = region.get_predecessors()
    for block in region.blocks:
        for value in filter(
            is_buffer, [*block.arguments, *(op_result for op in block.ops for op_result in op.results)]
        ):
            worklist = [
                op.block
                for user in value.users
                for op in (user, *user.iter_ancestors())
                if op.block in live_ins
            ]
            visited_blocks = {block}
            while worklist:
                if (live_block := worklist.pop()) is not None and live_block not in visited_blocks:
                    visited_blocks.add(live_block)
                    live_ins[live_block].append(value)
                    worklist += predecessors[live_block]
    return live_ins


def _materialize_ownership(rewriter: Rewriter, ownership: Ownership) -> Value:
    if isinstance(ownership, Value):
        return ownership
    return rewriter.create_constant(true if ownership else false, i1)


def _create_base_buffer(rewriter: Rewriter, buffer: Value) -> Value:
    """Return the whole allocation that `buffer` is a view of."""
    if is_allocation(buffer):
        return buffer
    if isinstance(buffer.type, UnrankedMemRefType):
        scalar_type = MemRefType((), buffer.type.element_type, None, get_memory_space(buffer.type))
        buffer = rewriter.value(
            memref.ReinterpretCastOp(source=buffer, offsets=[0], sizes=[], strides=[], result=scalar_type)
        )
    if try_get_strided_layout(buffer.type_as(MemRefType)) is None:
        return buffer
    return rewriter.value(memref.ExtractStridedMetadataOp(buffer))


def _create_owned_buffer(rewriter: Rewriter, buffer: Value, ownership: Ownership) -> Value:
    """Return `buffer` if `ownership` holds at run time, and a clone of it otherwise."""
    if ownership is True:
        return buffer
    branch = rewriter.insert(scf.IfOp.build(_materialize_ownership(rewriter, ownership), [buffer.type]))
    rewriter.at_end(branch.then_region.entry).insert(scf.YieldOp([buffer]))
    else_builder = rewriter.at_end(branch.else_region.entry)
    else_builder.insert(scf.YieldOp([else_builder.value(bufferization.CloneOp(buffer, result=buffer.type))]))
    return branch.results[0]


def _create_edge_conditions(rewriter: Rewriter, branch: Op) -> Sequence[Value | None]:
    """Return, for each successor of `branch`, whether it is taken, or `None` if it always is."""
    if len(branch.successors) == 1:
        return [None]
    if isinstance(branch, cf.CondBranchOp):
        negation_op = arith.XOrIOp(branch.condition, _materialize_ownership(rewriter, True))
        return [branch.condition, rewriter.value(negation_op)]
    assert isinstance(branch, cf.SwitchOp)
    is_default, conditions = _materialize_ownership(rewriter, True), []
    for case_value, _ in branch.cases:
        constant = rewriter.value(arith.ConstantOp.build(case_value, branch.flag.type))
        is_match = rewriter.value(arith.CmpIOp(branch.flag, constant, predicate="eq"))
        conditions.append(rewriter.value(arith.AndIOp(is_default, is_match)))
        is_default = rewriter.value(arith.XOrIOp(is_default, conditions[-1]))
    return [is_default, *conditions]


class _DeallocationInserter:
    def __init__(
        self, root: Op, rewriter: Rewriter, dynamic_ownership: bool, aliasing_callees: set[Op]
    ) -> None:
        self.rewriter = rewriter
        self.aliasing_callees = aliasing_callees
        self.dynamic_ownership = dynamic_ownership
        self.symbols = SymbolTableCollection()
        self.indicators: dict[Value, Value] = {}
        """The `i1` block argument or result that was added for a memref block argument or result."""
        self.forwarding_terminators: set[Op] = set()
        """The terminators that must pass an `i1` for each memref operand."""
        self.exit_ownerships: dict[Value, Ownership] = {}
        """The ownership of each memref at the end of the block that defines it."""
        symbol_table = (get_nearest_symbol_table(root) or root) if dynamic_ownership else None
        self.address_taken = {
            self.symbols.lookup(op, op.function)
            for op in (symbol_table.find_ops(func.ConstantOp) if symbol_table else ())
        }

    def _returns_ownership(self, function: Op | None) -> bool:
        return function in self.aliasing_callees or (
            self.dynamic_ownership
            and isinstance(function, func.FuncOp)
            and not function.is_declaration
            and get_symbol_visibility(function) == "private"
            and function not in self.address_taken
        )

    def process_function(self, function: func.FuncOp) -> None:
        if self._returns_ownership(function):
            self.forwarding_terminators.update(function.returns)
            signature = function.function_type
            memref_count = sum(
                isinstance(result, MemRefType | UnrankedMemRefType) for result in signature.results
            )
            self.rewriter.update(
                function,
                function_type=FunctionType(signature.inputs, (*signature.results, *[i1] * memref_count)),
                res_attrs=function.res_attrs and (*function.res_attrs, *[DictionaryAttr({})] * memref_count),
            )
        regions = [function.body]
        while regions:
            region = regions.pop()
            live_ins = _compute_live_ins(region)
            for block in region.blocks[1:]:
                self._add_indicators(block, 0)
            for block in sort_blocks(region):
                regions += [
                    nested_region
                    for op in block.ops
                    for nested_region in op.regions
                    if not isinstance(op, func.FuncOp)
                    and not nested_region.template_block
                    and nested_region.blocks
                ]
                self._process_block(block, live_ins)

    def _add_indicators(self, owner: Op | Block, first_index: int) -> None:
        """Append an `i1` for each memref among the results or arguments of `owner` from `first_index` on."""
        values = owner.results if isinstance(owner, Op) else owner.arguments
        for buffer in [value for value in values[first_index:] if is_buffer(value)]:
            self.indicators[buffer] = (
                owner.add_argument(i1) if isinstance(owner, Block) else add_results(owner, [i1])[0]
            )

    def _add_region_indicators(self, op: Op) -> None:
        """Thread ownership through the regions of `op`. A region never owns the operands of `op`."""
        for edge_group in get_region_edge_groups(op):
            for owner, first_index in edge_group.successors:
                self._add_indicators(owner, first_index)
            for predecessor, first_index in edge_group.predecessors:
                if predecessor is not op:
                    self.forwarding_terminators.add(predecessor)
                elif buffer_count := sum(map(is_buffer, op.operands[first_index:])):
                    self._append_operands(
                        op, [_materialize_ownership(self.rewriter.before(op), False)] * buffer_count
                    )

    def _append_operands(self, op: Op, values: list[Value]) -> None:
        if op.segments:
            op.segments = (*op.segments[:-1], op.segments[-1] + len(values))
        self.rewriter.set_operands(op, [*op.operands, *values])

    def _process_block(self, block: Block, live_ins: dict[Block, list[Value]]) -> None:
        owned_buffers: dict[Value, Ownership] = {
            live_in: self.exit_ownerships.get(live_in, False) for live_in in live_ins[block]
        }
        owned_buffers |= {
            value: self.indicators[value] for value in block.arguments if value in self.indicators
        }
        ownerships = dict(owned_buffers)
        for op in block.ops:
            self._process_op(op, owned_buffers, ownerships)
        owned_buffers = {
            buffer: ownership for buffer, ownership in owned_buffers.items() if ownership is not False
        }
        terminator = block.last
        if terminator is None or not terminator.traits & TERMINATOR:
            self._create_dealloc(self.rewriter.at_end(block), owned_buffers, [])
        elif isinstance(terminator, cf.BranchOpInterface):
            self._process_branch(terminator, owned_buffers, live_ins)
        else:
            self._process_exit(terminator, owned_buffers, ownerships)

    def _process_op(self, op: Op, owned: dict[Value, Ownership], ownerships: dict[Value, Ownership]) -> None:
        """Add the results of `op` to `ownerships`, and those that no operand determines to `owned`."""
        if op.regions:
            self._add_region_indicators(op)
        elif (
            (self.dynamic_ownership or self.aliasing_callees)
            and isinstance(op, func.CallOp)
            and self._returns_ownership(self.symbols.lookup(op, op.callee))
        ):
            self._add_indicators(op, 0)
        for effect_kind, buffer in (op.get_effects() or ()) if MANUAL_DEALLOCATION in op.attributes else ():
            if effect_kind == "free" and buffer is not None:
                builder = self.rewriter.before(op)
                is_owned = _materialize_ownership(builder, ownerships.get(buffer, False))
                is_unowned = builder.value(arith.XOrIOp(is_owned, _materialize_ownership(builder, True)))
                builder.insert(cf.AssertOp(is_unowned, msg="expected that the block does not have ownership"))
        for result in filter(is_buffer, op.results):
            if result in self.indicators:
                owned[result] = ownerships[result] = self.indicators[result]
            elif isinstance(op, _CALLS) or _is_managed_allocation(result):
                owned[result] = ownerships[result] = True
            elif (source := get_view_source(result)) is not None:
                ownerships[result] = ownerships.get(source, False)
            elif isinstance(op, arith.SelectOp):
                lhs, rhs = ownerships.get(op.true_value, False), ownerships.get(op.false_value, False)
                ownerships[result] = self._select_ownership(self.rewriter.before(op), op.condition, lhs, rhs)

    @staticmethod
    def _select_ownership(rewriter: Rewriter, condition: Value, lhs: Ownership, rhs: Ownership) -> Ownership:
        if lhs is rhs:
            return lhs
        ownership_values = [_materialize_ownership(rewriter, ownership) for ownership in (lhs, rhs)]
        return rewriter.value(arith.SelectOp(condition, *ownership_values))

    @staticmethod
    def _create_dealloc(
        rewriter: Rewriter, owned: dict[Value, Ownership], retained: list[Value], guard: Value | None = None
    ) -> dict[Value, Ownership]:
        """Free `owned` except for `retained` if `guard` holds, and return the ownership of `retained`."""
        if not owned:
            return dict.fromkeys(retained, False)
        retained = list(dict.fromkeys(retained))
        buffers = [_create_base_buffer(rewriter, buffer) for buffer in owned]
        constants = {
            ownership_key: _materialize_ownership(rewriter, ownership_key)
            for ownership_key in dict.fromkeys(owned.values())
        }
        if guard is not None:
            constants = {
                ownership_key: rewriter.value(arith.AndIOp(value, guard))
                for ownership_key, value in constants.items()
            }
        conditions = [constants[ownership] for ownership in owned.values()]
        return dict(
            zip(retained, rewriter.insert(bufferization.DeallocOp(buffers, conditions, retained)).results)
        )

    def _process_exit(
        self, terminator: Op, owned: dict[Value, Ownership], ownerships: dict[Value, Ownership]
    ) -> None:
        rewriter = self.rewriter.before(terminator)
        is_forwarding = terminator in self.forwarding_terminators
        if isinstance(terminator, func.ReturnOp) and not is_forwarding:
            results = {
                buffer: _create_owned_buffer(rewriter, buffer, ownerships.get(buffer, False))
                for buffer in dict.fromkeys(filter(is_buffer, terminator.operands))
            }
            rewriter.set_operands(terminator, [results.get(value, value) for value in terminator.operands])
        buffers = list(filter(is_buffer, terminator.operands))
        new_ownerships = self._create_dealloc(rewriter, owned, buffers)
        if is_forwarding and buffers:
            self._append_operands(
                terminator, [_materialize_ownership(rewriter, new_ownerships[b]) for b in buffers]
            )

    def _process_branch(
        self, branch: cf.BranchOpInterface, owned: dict[Value, Ownership], live_ins: dict[Block, list[Value]]
    ) -> None:
        rewriter, edges = self.rewriter.before(branch), branch.edges
        merged_ownerships: dict[Value, Ownership] = {}
        guards = _create_edge_conditions(rewriter, branch) if owned else ()
        for (successor, operands), guard in zip(edges, guards):
            retained_buffers = [*filter(is_buffer, operands), *live_ins[successor]]
            for buffer, ownership in self._create_dealloc(rewriter, owned, retained_buffers, guard).items():
                if buffer not in merged_ownerships or guard is None:
                    merged_ownerships[buffer] = ownership
                elif isinstance(branch, cf.CondBranchOp):
                    merged_ownerships[buffer] = self._select_ownership(
                        rewriter, branch.condition, merged_ownerships[buffer], ownership
                    )
                else:
                    merged_ownerships[buffer] = self._select_ownership(
                        rewriter, guard, ownership, merged_ownerships[buffer]
                    )
        self.exit_ownerships |= {
            value: exit_ownership
            for value, exit_ownership in merged_ownerships.items()
            if value.block is branch.block
        }
        extended_edges = []
        for successor, operands in edges:
            indicators = [
                _materialize_ownership(rewriter, merged_ownerships.get(operand, False))
                for operand in operands
                if is_buffer(operand)
            ]
            extended_edges.append((successor, [*operands, *indicators]))
        branch.set_edges(extended_edges)
        rewriter.notify_modified(branch)
