"""Transforms that move or erase allocations."""

from pyopt.dialects import func, memref, vector
from pyopt.ir import Op, TransformError, Value, unit
from pyopt.ir.effects import may_write
from pyopt.ir.symbols import SymbolTableCollection, get_nearest_symbol_table
from pyopt.ir.traits import ALLOCATION_SCOPE, CONCURRENT_REGIONS
from pyopt.rewrite import PatternSet, Rewriter, pattern
from pyopt.transforms.memref.allocas import estimate_bytes
from pyopt.transforms.memref.views import ViewLikeOp
from pyopt.transforms.utils.symbols import generate_symbol_name
from pyopt.transforms.vector.transfer_utils import have_same_access, is_unmasked_in_bounds


def get_alloc_to_alloca_patterns(size_limit: int | None) -> PatternSet:
    """Return the pattern that turns a `memref.alloc` that is freed in its own block into a `memref.alloca`.

    With a nonzero `size_limit`, it applies only to static allocations of fewer bytes.
    """

    @pattern(memref.AllocOp)
    def convert_alloc_to_alloca(op: memref.AllocOp, rewriter: Rewriter) -> bool:
        deallocs = [user for user in op.result.users if isinstance(user, memref.DeallocOp)]
        if len(deallocs) != 1 or deallocs[0].block is not op.block:
            return False
        if (size_limit and estimate_bytes(op) >= size_limit) or not any(
            ancestor.traits & ALLOCATION_SCOPE for ancestor in op.iter_ancestors()
        ):
            return False
        rewriter.erase(deallocs[0])
        rewriter.replace_with(op, memref.AllocaOp(**op.get_field_values()))
        return True

    return PatternSet(convert_alloc_to_alloca)


def _collect_write_only_users(allocation: Value) -> list[Op] | None:
    """Return the views, writes and deallocations of `allocation`, or `None` if it may be read or escape."""
    aliases, users = [allocation], []
    for alias in aliases:
        for user in alias.users:
            if isinstance(user, ViewLikeOp | memref.CastOp):
                aliases.append(user.result)
            else:
                effects = user.get_effects()
                modified_values = [
                    value for effect_kind, value in effects or () if effect_kind in ("write", "free")
                ]
                if effects is None or user.results or user.regions or isinstance(user.parent, vector.MaskOp):
                    return None
                if modified_values != [alias] or ("read", alias) in effects or user.operands.count(alias) > 1:
                    return None
            users.append(user)
    return users


def _is_recursive(function: Op) -> bool:
    symbols, callees, visited = SymbolTableCollection(), [function], set[Op]()
    for current_function in callees:
        for op in current_function.walk_materialized():
            if op.name == "func.call_indirect":
                return True
            if (
                isinstance(op, func.CallOp)
                and (callee := symbols.lookup(op, op.callee))
                and callee not in visited
            ):
                visited.add(callee)
                callees.append(callee)
    return function in visited


def convert_alloca_to_global(op: memref.AllocaOp, rewriter: Rewriter) -> tuple[Op, Op]:
    """Replace `op` by a `memref.get_global` of a new uninitialized global, and return both ops.

    Raise `TransformError` if `op` is dynamic, or if parallel iterations or recursive calls would share it.
    """
    symbol_table = get_nearest_symbol_table(op)
    if op.operands or symbol_table is None:
        raise TransformError(
            f"expected a static allocation in a module, but got {op.result.type}", op.location
        )
    if _collect_write_only_users(op.result) is None:
        for ancestor in op.iter_ancestors():
            is_recursive = isinstance(ancestor, func.FuncOp) and _is_recursive(ancestor)
            if ancestor.traits & CONCURRENT_REGIONS or is_recursive:
                raise TransformError(
                    f"concurrent executions of '{ancestor.name}' would share one global", op.location
                )
    name = generate_symbol_name("alloca", symbol_table, rewriter)
    global_op = rewriter.at_start(symbol_table.regions[0].entry).insert(
        memref.GlobalOp(
            sym_name=name,
            sym_visibility="private",
            type=op.result.type,
            initial_value=unit,
            alignment=op.alignment,
        )
    )
    return rewriter.before(op).replace_with(
        op, memref.GetGlobalOp(symbol=name, result=op.result.type)
    ), global_op


def _forward_transfer_writes(root: Op, rewriter: Rewriter) -> None:
    """Replace a `transfer_read` in `root` by the vector of its block's last write, if the access is equal."""
    blocks = {op.block: None for op in root.walk_materialized() if isinstance(op, vector.TransferReadOp)}
    for block in blocks:
        last_write = None
        for op in block.ops if block else ():
            if isinstance(op, vector.TransferWriteOp) and not op.results and is_unmasked_in_bounds(op):
                last_write = op
            elif isinstance(op, vector.TransferReadOp) and last_write and op.base is last_write.base:
                if is_unmasked_in_bounds(op) and have_same_access(op, last_write):
                    rewriter.replace(op, [last_write.value_to_store])
            elif last_write and may_write(op):
                last_write = None


def erase_dead_allocations(root: Op, rewriter: Rewriter) -> None:
    """Forward vector writes to reads under `root`, then erase unread allocations with their users."""
    _forward_transfer_writes(root, rewriter)
    # In reverse, since a buffer may only be read by a copy into a later dead buffer.
    for op in reversed([op for op in root.walk_materialized() if isinstance(op, memref.AllocLike)]):
        if (users := _collect_write_only_users(op.result)) is not None:
            for user in [*reversed(users), op]:
                rewriter.erase(user)
