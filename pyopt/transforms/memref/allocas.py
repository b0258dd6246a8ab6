"""Keeps the stack bounded when a transform dissolves the scope at whose end an alloca is freed."""

import math
from collections.abc import Iterator

from pyopt.dialects import memref
from pyopt.ir import (
    Block,
    ComplexType,
    FloatType,
    IndexType,
    IntegerType,
    MemRefType,
    Op,
    Region,
    Type,
    UnrankedMemRefType,
    Value,
    VectorType,
    get_bit_width,
)
from pyopt.ir.traits import ISOLATED, TERMINATOR
from pyopt.rewrite import Rewriter

MAX_MERGED_STACK_BYTES = 1 << 16
"""Bytes of allocas that inlining, or hoisting out of lowered loops, merges into one stack frame."""

_NUMERIC = IntegerType | IndexType | FloatType | ComplexType | VectorType


def allocates_on_stack(op: Op) -> bool:
    if op.name in ("func.call", "func.call_indirect"):
        # A caller copies the descriptor of an unranked result to its stack.
        return any(isinstance(result_type, UnrankedMemRefType) for result_type in op.result_types)
    return op.name in ("memref.alloca", "llvm.alloca")


def find_allocas(region: Region) -> list[Op]:
    """Return the stack allocations under `region` that no `memref.alloca_scope` in it frees."""
    allocas = []
    ops = [op for block in region.blocks for op in block.ops]
    for op in ops:
        if allocates_on_stack(op):
            allocas.append(op)
        elif op.regions and not (isinstance(op, memref.AllocaScopeOp) or op.traits & ISOLATED):
            ops += op.get_materialized_ops()
    return allocas


def estimate_bytes(alloca: Op) -> float:
    """Return the approximate size of `alloca`, or infinity if its type does not determine it."""
    if alloca.operands or not isinstance(alloca, memref.AllocaOp | memref.AllocOp):
        return math.inf
    memref_type = alloca.result.type_as(MemRefType)
    element_bytes = estimate_element_bytes(memref_type.element_type)
    return math.inf if element_bytes is None else math.prod(memref_type.static_shape) * element_bytes


def estimate_element_bytes(element_type: Type) -> int | None:
    """Return the approximate size of a memref element of `element_type`, or `None` if it is unknown."""
    scalar_count = 1
    if isinstance(element_type, VectorType) and not element_type.is_scalable:
        scalar_count, element_type = element_type.element_count, element_type.element_type
    elif isinstance(element_type, ComplexType):
        scalar_count, element_type = 2, element_type.element_type
    if not isinstance(element_type, IntegerType | IndexType | FloatType):
        return None
    return scalar_count * math.ceil(get_bit_width(element_type) / 8)


def can_escape(alloca: Op, region: Region) -> bool:
    """Return whether the memory of `alloca` may be used after control leaves `region`."""
    aliases = [result for result in alloca.results if not isinstance(result.type, _NUMERIC)]
    visited = set(aliases)
    for alias in aliases:
        for user in alias.users:
            is_stored = user.name.endswith(".store") and user.operands[0] is alias
            is_exit = user.traits & TERMINATOR and user.block is not None and user.block.region is region
            if is_stored or is_exit or isinstance(user, memref.ExtractAlignedPointerAsIndexOp):
                return True
            derived_values = {
                value for value in _get_derived_values(user) if not isinstance(value.type, _NUMERIC)
            }
            aliases += derived_values - visited
            visited |= derived_values
    return False


def _get_derived_values(op: Op) -> Iterator[Value]:
    """Yield the values that the operands of `op` may flow into."""
    owner_ops = [op, op.parent] if op.traits & TERMINATOR and op.parent and not op.successors else [op]
    for block in op.successors:
        yield from block.arguments
    for owner in owner_ops:
        yield from owner.results
        for region in owner.regions:
            yield from region.entry.arguments if region.blocks and not region.template_block else ()


def scope_allocas(region: Region, rewriter: Rewriter) -> None:
    """Free the allocas of the single-block `region` at its end, unless it has none or one escapes.

    { %m = alloca; %x = f(%m); yield %x }    ->    { %x = alloca_scope { %m = alloca; f(%m) }; yield %x }
    """
    allocas = find_allocas(region)
    if not allocas or any(can_escape(alloca, region) for alloca in allocas):
        return
    block, body = region.entry, Block()
    terminator, ops = block.terminator, block.body_ops
    yielded_values = list(
        dict.fromkeys(value for value in terminator.operands if value.op and value.op.block is block)
    )
    scope = memref.AllocaScopeOp(outputs=[value.type for value in yielded_values], body=Region(body))
    body_builder = rewriter.before(terminator).at_end(body)
    rewriter.before(terminator).insert(scope)
    for op in ops:
        body_builder.move_to_insertion_point(op)
    results = dict(zip(yielded_values, scope.results))
    rewriter.set_operands(terminator, [results.get(value, value) for value in terminator.operands])
    body_builder.insert(memref.AllocaScopeReturnOp(yielded_values))


def share_allocas(loop: Op, rewriter: Rewriter) -> None:
    """Make copies of the body of the sequential `loop` use no more stack than one iteration does.

    for { %m = alloca(); f(%m) }    ->    %m = alloca(); for { f(%m) }

    Allocas of dynamic size, or in nested regions, get a `memref.alloca_scope` instead.
    """
    region = loop.regions[0]
    for alloca in find_allocas(region):
        if alloca.parent is loop and estimate_bytes(alloca) < math.inf and not can_escape(alloca, region):
            rewriter.before(loop).move_to_insertion_point(alloca)
    scope_allocas(region, rewriter)
