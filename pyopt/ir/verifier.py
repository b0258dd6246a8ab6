"""The IR verifier: op invariants, block structure, symbols and dominance."""

from collections.abc import Callable, Hashable, Iterable, Mapping
from contextlib import AbstractContextManager
from contextvars import ContextVar
from typing import Literal

from pyopt.ir import registry
from pyopt.ir.blocks import Block, Region
from pyopt.ir.core import Op
from pyopt.ir.diagnostics import VerifyError
from pyopt.ir.dominance import DominatorTree, is_graph_region
from pyopt.ir.field_checks import check_fields
from pyopt.ir.fields import RegionField
from pyopt.ir.interning import Attribute
from pyopt.ir.lazy_dict import LazyDict
from pyopt.ir.symbols import SymbolTableCollection, get_symbol_name, get_symbol_visibility
from pyopt.ir.traits import ISOLATED, NO_TERMINATOR, SYMBOL, SYMBOL_TABLE, TERMINATOR, UNREGISTERED
from pyopt.ir.types import index
from pyopt.ir.values import Value

AttributeTarget = Literal["op", "argument", "result"]
attribute_verifiers: dict[str, Callable[[Op, str, Attribute, AttributeTarget], None]] = {}
"""Maps a dialect name to a function that raises `op.error(...)` for an invalid attribute with that prefix."""


_verified_values: ContextVar[dict[Hashable, set[Value]]] = ContextVar("proven")


def get_verified_values(predicate_key: Hashable) -> set[Value]:
    """Return the mutable set of values that this verifier run has shown to satisfy `predicate_key`."""
    return _verified_values.get({}).setdefault(predicate_key, set())


def cache_verified_values() -> AbstractContextManager[object]:
    """Return a context in which `get_verified_values` keeps its sets. The IR must not change inside it."""
    return _verified_values.set({})


_Selection = Mapping[object, bool] | None
"""The ops to verify and the blocks that hold them, or `None` for all. An op maps to whether all ops nested in
it are verified too."""


def verify(op: Op) -> None:
    """Verify `op` and all nested ops. Raise `VerifyError` for the first violation."""
    _verify_selection(op, None)


def verify_edits(root: Op, edited_ops: Mapping[Op, bool], edited_blocks: Iterable[Block | None]) -> None:
    """Like `verify`, for a `root` that was valid before `edited_ops` were inserted, moved or modified, and
    before ops other than symbols were erased from `edited_blocks`. Skip the ops that this cannot affect.

    `edited_ops` maps an op to whether its nested ops are verified too.
    """
    if root in edited_ops or any(op_class.traits & SYMBOL for op_class in {type(op) for op in edited_ops}):
        return verify(root)
    selection = get_affected_ops(edited_ops)
    selection.setdefault(root, False)
    for block in {*edited_blocks, *[op.block for op in selection]}:
        ancestor = block.parent if block else None
        while ancestor is not None and ancestor not in selection:
            selection[ancestor] = False
            ancestor = ancestor.parent
    blocks: dict[object, bool] = {op.block: False for op in selection}
    _verify_selection(root, blocks | selection)


def get_affected_ops(edited_ops: Mapping[Op, bool]) -> dict[Op, bool]:
    """Return the entries of `edited_ops` that are in a block, and `False` for the other ops whose validity
    depends on their results.
    """
    affected_ops = {op: is_recursive for op, is_recursive in edited_ops.items() if op.block is not None}
    # An edit that cannot affect nested ops keeps the result types, so it matters only to affine symbols.
    producers = [op for op, is_recursive in affected_ops.items() if is_recursive or index in op.result_types]
    for op in producers:
        for value in op.results:
            for user, _ in value.uses:
                if user not in affected_ops:
                    affected_ops[user] = False
                    # Whether an index is a valid affine symbol depends on the whole chain that computes it.
                    if user.results and user.results[0].type is index:
                        producers.append(user)
    return affected_ops


def _verify_selection(op: Op, selection: _Selection) -> None:
    symbol_users: list[Op] = []
    with cache_verified_values():
        _verify_ops(op, op.next, symbol_users, selection)
    outer_values = (
        set()
        if op.traits & ISOLATED
        else {value for region in op.regions for value in region.get_used_values_defined_above()}
    )
    for region in op.regions:
        _check_dominance(region, outer_values, selection)
    symbols = SymbolTableCollection()
    for symbol_user in symbol_users:
        symbol_user.verify_symbol_uses(symbols)


@LazyDict
def _depends_on_context(op_class: type[Op]) -> bool:
    """Return whether `_check_context` has a rule for `op_class`."""
    return bool(
        op_class.allowed_parents
        or op_class.traits & (TERMINATOR | SYMBOL)
        or op_class.declaration.successors
        or op_class.verify_symbol_uses is not Op.verify_symbol_uses
    )


def _verify_ops(op: Op | None, end_op: Op | None, symbol_users: list[Op], selection: _Selection) -> None:
    """Verify the ops in `selection` from `op` up to, but excluding, `end_op`, and their nested ops."""
    while op is not None and op is not end_op:
        if selection is None or op in selection:
            verify_op = check_fields(op).verify
            if _depends_on_context[type(op)]:
                _check_context(op, symbol_users)
            if op.attributes:
                check_dialect_attributes(op, op.attributes.items(), "op")
            regions = op.regions
            if regions and not (
                (template := regions[0].template_block) and template is op.get_template_block()
            ):
                nested_selection = None if selection is None or selection[op] else selection
                _verify_with_regions(op, verify_op, symbol_users, nested_selection)
            elif verify_op is not None:
                verify_op(op)
        op = op.next


def _check_context(op: Op, symbol_users: list[Op]) -> None:
    """Check the parent, position and successors of `op`. Append it to `symbol_users` if it uses symbols."""
    op_class = type(op)
    traits, allowed_parents, successors = op.traits, op_class.allowed_parents, op.successors
    if allowed_parents and ((parent := op.parent) is None or parent.name not in allowed_parents):
        raise op.error(
            f"expects parent op {' or '.join(map(repr, allowed_parents))}"
            f", but got {repr(op.parent.name) if op.parent else 'no parent'}"
        )
    if op.next is not None and (traits & TERMINATOR or successors):
        raise op.error(f"must be the last op of its block, but is followed by '{op.next.name}'")
    if successors:
        _check_successors(op)
    if traits & SYMBOL:
        _check_symbol(op)
    if op_class.verify_symbol_uses is not Op.verify_symbol_uses:
        symbol_users.append(op)


def _verify_with_regions(
    op: Op, verify_op: Callable[[Op], None] | None, symbol_users: list[Op], selection: _Selection
) -> None:
    regions, fields, terminator_error = op.regions, op.declaration.regions, None
    for region_index, region in enumerate(regions):
        field = fields[region_index] if region_index < len(fields) else fields[-1]
        terminator_error = _check_region(op, region, field) or terminator_error
    if terminator_error is None and verify_op is not None:
        verify_op(op)
    for region in regions:
        for block in region.blocks:
            if selection is None or block in selection:
                _verify_ops(block.first, None, symbol_users, selection)
    if terminator_error is not None:
        raise terminator_error
    op.verify_regions()
    if op.traits & SYMBOL_TABLE:
        _check_unique_symbols(op)


def _check_region(op: Op, region: Region, field: RegionField) -> VerifyError | None:
    """Check the blocks of `region`. Return a terminator error, so that nested ops are reported first."""
    blocks = region.blocks
    block_count = len(blocks)
    if block_count != 1 and field.blocks != "any" and (block_count or field.blocks == "one"):
        raise op.error(f"expected one block in '{field.name}', but got {block_count}")
    needs_terminator = block_count != 1 or not op.traits & (NO_TERMINATOR | UNREGISTERED)
    for block in blocks:
        last_op = block.last
        if last_op is None:
            if needs_terminator:
                raise op.error("expected a block with a terminator, but got an empty block")
        elif blocks[0] in last_op.successors:
            raise op.error(f"has a branch to the entry block of a region from '{last_op.name}'")
        elif field.terminator and last_op.name != field.terminator:
            return op.error(
                f"expected '{field.name}' to end with '{field.terminator}', but got '{last_op.name}'"
            )
        elif needs_terminator and not last_op.traits & (TERMINATOR | UNREGISTERED):
            return last_op.error("is the last op of its block, but is not a terminator")
    return None


def check_dialect_attributes(
    op: Op, entries: Iterable[tuple[str, Attribute]], target: AttributeTarget
) -> None:
    """Verify each `dialect.name` attribute in `entries` with its dialect's verifier, if there is one."""
    for key, value in entries:
        if (
            "." in key
            and registry.load_dialect(dialect := key.partition(".")[0])
            and dialect in attribute_verifiers
        ):
            attribute_verifiers[dialect](op, key, value, target)


def _check_successors(op: Op) -> None:
    assert op.block is not None
    region = op.block.region
    for successor_index, successor in enumerate(op.successors):
        if successor.region is not region:
            raise op.error(f"branches to a block of another region: successor #{successor_index}")
        operand_indices = op.get_successor_operand_indices(successor_index)
        if (operand_indices or successor.arguments) and not op.traits & UNREGISTERED:
            operands = op.operands
            forwarded_types = [operands[operand_index].type for operand_index in operand_indices]
            if forwarded_types != (argument_types := successor.argument_types):
                op.expect_types(forwarded_types, argument_types, f"successor #{successor_index} operand")


def _check_symbol(op: Op) -> None:
    if get_symbol_name(op) is None:
        return
    if get_symbol_visibility(op) not in ("public", "private", "nested"):
        raise op.error(
            f"expected public, private or nested visibility, but got {get_symbol_visibility(op)!r}"
        )
    if (parent := op.parent) is not None and not parent.traits & (SYMBOL_TABLE | UNREGISTERED):
        raise op.error(
            "is a symbol, so it must be directly inside a symbol table such as a module"
            f", but its parent is '{parent.name}'"
        )


def _check_unique_symbols(symbol_table: Op) -> None:
    symbols_by_name: dict[str, Op] = {}
    for block in symbol_table.regions[0].blocks:
        for op in block.ops:
            name = get_symbol_name(op)
            if name is not None and symbols_by_name.setdefault(name, op) is not op:
                error = VerifyError(f"redefinition of symbol {name!r}", op.location)
                raise error.attach_note("it is first defined here", symbols_by_name[name].location)


def _check_dominance(region: Region, visible_values: set[Value], selection: _Selection = None) -> None:
    """Check each use in `region`. `visible_values` holds the dominating values, and is restored on return.

    In a single block, whose dominance cannot have changed, only the ops in `selection` are checked.
    """
    if len(region.blocks) == 1:
        block = region.blocks[0]
        if selection is not None and block not in selection:
            return
        if is_graph_region(region):
            visible_values.update([value for op in block.ops for value in op.results])
        visible_values.difference_update(_check_block(block, visible_values, selection))
    elif region.blocks:
        children = DominatorTree(region).children
        worklist: list[Block | list[Value]] = [region.entry]
        while worklist:
            work_item = worklist.pop()
            if isinstance(work_item, Block):
                worklist.append(_check_block(work_item, visible_values))
                worklist += children[work_item][::-1]
            else:
                visible_values.difference_update(work_item)
        _check_unreachable(
            region, [block for block in region.blocks if block not in children], visible_values
        )


def _check_unreachable(region: Region, blocks: list[Block], visible_values: set[Value]) -> None:
    """Check the unreachable `blocks`, which every value of `region` dominates."""
    if blocks:
        all_values = set(visible_values)
        for block in region.blocks:
            all_values.update(block.arguments, *[op.results for op in block.ops])
        for block in blocks:
            _check_block(block, all_values)


def _check_block(block: Block, visible_values: set[Value], selection: _Selection = None) -> list[Value]:
    defined_values = block.arguments.copy()
    visible_values.update(defined_values)
    op = block.first
    while op is not None:
        if selection is None or op in selection:
            for value in op.operands:
                if value not in visible_values:
                    raise _make_dominance_error(op, value)
            for region in op.regions:
                if region.template_block is None:
                    _check_dominance(
                        region,
                        set() if op.traits & ISOLATED else visible_values,
                        None if selection is None or selection[op] else selection,
                    )
        for value in op.results:
            defined_values.append(value)
            visible_values.add(value)
        op = op.next
    return defined_values


def _make_dominance_error(op: Op, value: Value) -> VerifyError:
    operand_index = op.operands.index(value)
    if value.op is not None and value.op.block is None:
        return op.error(f"uses a result of an erased '{value.op.name}' as operand #{operand_index}")
    isolated_op = next((ancestor for ancestor in op.iter_ancestors() if ancestor.traits & ISOLATED), None)
    if isolated_op is not None and not isolated_op.contains(value):
        error = op.error(f"uses a value from outside '{isolated_op.name}', which is isolated from above")
    else:
        error = op.error(f"has operand #{operand_index}, whose definition does not dominate this use")
    return error.attach_note("the value is defined here", value.location)
