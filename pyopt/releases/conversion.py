"""Upgrades legacy ops after parsing, and downgrades ops to a target release before printing."""

import re
from collections.abc import Sequence
from functools import cache

from pyopt.ir import AffineMap, Attribute, IntegerSet, Op, OpaqueAttr, StringAttr, TypedAttr, registry
from pyopt.ir.blocks import drain_list
from pyopt.ir.fields import PropertyField
from pyopt.ir.generic import LATEST_RELEASE, get_all_attributes
from pyopt.ir.registry import first_releases
from pyopt.ir.verifier import cache_verified_values
from pyopt.releases.legacy_op import RELEASES, DowngradeError, LegacyOp, expansions, get_legacy_classes
from pyopt.releases.restrictions import find_violated_rule
from pyopt.rewrite import Rewriter
lazy from pyopt.releases.transform.payload_names import convert_payload_op_names


def upgrade_ops(legacy_ops: Sequence[Op]) -> int | None:
    """Replace `legacy_ops` by MLIR 22 ops. Return the release that they imply, or `None`."""
    current_ops = {op for op in legacy_ops if isinstance(op, LegacyOp) and op.has_current_form()}
    last_release = min([op.until for op in legacy_ops if op.until and op not in current_ops], default=None)
    inferred_release = last_release and max(
        [release for release in RELEASES if release <= last_release], default=last_release
    )
    if inferred_release:
        for op in legacy_ops[0].get_root_op().walk_materialized():
            if (
                op.source_version_class is type(op)
                and op.until is None
                and (legacy_class := _find_legacy_class(op, inferred_release))
            ):
                legacy_class.reinterpret_op(op)
    rewriter = Rewriter()
    for op in legacy_ops:
        assert isinstance(op, LegacyOp)
        if op.block is not None:
            op.check_before_upgrade()
            op_rewriter = rewriter.before(op)
            _replace_op(op_rewriter, op, op.upgrade(op_rewriter)).source_version_class = (
                op.current if op in current_ops else type(op)
            )
    return inferred_release


def _replace_op(rewriter: Rewriter, op: Op, new_op: Op) -> Op:
    """Replace `op` by `new_op` and return it. Either may have an extra result, if that is unused."""
    if len(op.results) == len(new_op.results):
        return rewriter.replace_with(op, new_op)
    if new_op.block is None:
        rewriter.insert(new_op)
    for value, replacement in zip(op.results, new_op.results):
        rewriter.replace_uses(value, replacement)
    rewriter.erase(op)
    return new_op


def _find_legacy_class(op: Op, release: int) -> type[LegacyOp] | None:
    """Return the legacy class that represents `op` in `release`, or `None` if it needs none."""
    candidates = [
        cls
        for cls in get_legacy_classes(type(op))
        if cls.since <= release <= (cls.until or 0) and cls.can_represent(op)
    ]
    source_class = next((cls for cls in candidates if cls is op.source_version_class), None)
    default_class = next((cls for cls in candidates if cls.is_default), None)
    if (
        source_class
        and default_class
        and source_class.is_default
        and source_class.until != default_class.until
    ):
        # The op was read in a form that has replaced the one of `release`.
        return default_class
    return source_class or default_class


def _expand_if_missing(op: Op, release: int, rewriter: Rewriter) -> None:
    """Replace `op` by its registered expansion, if `release` lacks the op."""
    get_legacy_classes(type(op))  # Imports the module that registers the expansions of the dialect.
    if (expand_op := expansions.get(type(op))) and first_releases[op.name] > release:
        if (results := expand_op(op, rewriter.before(op))) is not None:
            rewriter.replace(op, results)


def _check_op_supported(op: Op, release: int) -> None:
    if first_releases.get(op.name, 0) > release:
        raise DowngradeError(op, f"release {release} does not have this op")
    for name, field in op.declaration.fields.items():
        if first_releases.get(f"{op.name}:{name}", 0) > release and (
            name in op.properties or (not isinstance(field, PropertyField) and getattr(op, name))
        ):
            raise DowngradeError(op, f"in release {release} it has no '{name}'")


def _check_attributes(op: Op, release: int, visited: set[Attribute]) -> None:
    """Raise if `op` has a type or attribute that `release` lacks. Skip and extend the set `visited`."""
    for key in op.attributes:
        if "." in key:
            _check_feature(op, f"{{{key}}}", key.partition(".")[0], release)
    worklist: list[Attribute] = [*op.result_types, *get_all_attributes(op).values()]
    worklist += [
        argument_type for block in op.get_materialized_blocks() for argument_type in block.argument_types
    ]
    for attribute in worklist:
        if attribute in visited or isinstance(attribute, AffineMap | IntegerSet):
            continue
        visited.add(attribute)
        worklist += attribute.get_sub_elements()
        if not isinstance(attribute, TypedAttr | StringAttr):
            text = attribute.format_asm(lambda _: "")
            name = re.split(r"[<\[]", text, maxsplit=1)[0]
            dialect = name[1:].partition(".")[0] if "." in name else "builtin"
            _check_feature(op, name, dialect, release)
            if isinstance(attribute, OpaqueAttr):
                for keyword in re.findall(r"[a-z_]*[a-z]", text.removeprefix(name)):
                    _check_feature(op, f"{name}:{keyword}", dialect, release)


def _check_feature(op: Op, name: str, dialect: str, release: int) -> None:
    """Raise at `op` if `release` lacks the feature `name` of `dialect`. See `register_first_release`."""
    registry.import_dialect_module("pyopt.releases.{}", dialect)
    if first_releases.get(name, 0) > release:
        raise DowngradeError(op, f"release {release} does not have '{name}'")


def _get_source_legacy_class(op: Op, inferred_release: int) -> type[LegacyOp] | None:
    if op.source_version_class is None:
        return _find_legacy_class(op, inferred_release)
    if issubclass(op.source_version_class, LegacyOp) and op.source_version_class.can_represent(op):
        return op.source_version_class
    return None


def downgrade_module(
    module: Op, release: int | None, inferred_release: int | None, *, in_place: bool = False
) -> Op:
    """Return `module` downgraded to `release`. It is cloned first if it may change, unless `in_place`.

    If `release` is `None`, each op keeps the version it was parsed in, and new ops use `inferred_release`.
    """
    target_release = release or inferred_release or LATEST_RELEASE

    @cache
    def may_differ(op: Op) -> object:
        """Return whether `op`, from the template of a lazy region, may need a downgrade."""
        return (
            _find_legacy_class(op, target_release)
            or find_violated_rule(op, target_release)
            or first_releases.get(op.name, 0) > target_release
        )

    is_unchanged = (release or LATEST_RELEASE) == (inferred_release or LATEST_RELEASE) == LATEST_RELEASE
    if release:
        has_extensions = is_unchanged and max(first_releases.values(), default=0) > LATEST_RELEASE
        with cache_verified_values():
            for op in module.walk(may_differ):
                if rule := find_violated_rule(op, release):
                    raise DowngradeError(op, f"in release {release} {rule}")
                if has_extensions:
                    _check_op_supported(op, release)
    if is_unchanged:
        return module
    result_module = module if in_place else module.clone()
    rewriter = Rewriter()
    for op in result_module.walk_materialized():
        _expand_if_missing(op, target_release, rewriter)
    for op in drain_list(result_module.walk_post_order(may_differ)):
        if op.block is None and op is not result_module:
            continue
        if release and op.dialect in ("transform", "pdl"):
            convert_payload_op_names(op, release)
        legacy_class = (
            _find_legacy_class(op, release)
            if release
            else _get_source_legacy_class(op, inferred_release or LATEST_RELEASE)
        )
        if legacy_class is None:
            if release:
                _check_op_supported(op, release)
            continue
        op_rewriter = rewriter.before(op)
        try:
            _replace_op(op_rewriter, op, legacy_class.downgrade(op, op_rewriter))
        except DowngradeError:
            # No release was requested, so the equivalent MLIR 22 form is acceptable.
            if release:
                raise
    if release and release < LATEST_RELEASE:
        visited_attributes: set[Attribute] = set()
        for op in result_module.walk_materialized():
            _check_attributes(op, release, visited_attributes)
    return result_module
