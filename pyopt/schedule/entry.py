"""Finds the entry point of the transform interpreter in a module, and applies it."""

from collections.abc import Mapping, Sequence

from pyopt.dialects.transform import TransformOp
from pyopt.dialects.transform.control import NamedSequenceOp, TopLevelOp
from pyopt.dialects.transform.types import MappedValue
from pyopt.ir import Op, PyoptError, StringAttr
from pyopt.ir.diagnostics import format_suggestion
from pyopt.ir.symbols import get_symbol_visibility
from pyopt.rewrite import Rewriter
from pyopt.schedule.interpreter import PassRunner, TransformState

DEFAULT_ENTRY_POINT = "__transform_main"


def get_outermost_transform_ops(root: Op) -> list[TransformOp]:
    """Return the transform ops under `root` that are not nested in another transform op."""
    outermost_ops, worklist = [], [root]
    while worklist:
        op = worklist.pop()
        if isinstance(op, TransformOp):
            outermost_ops.append(op)
        else:
            worklist += reversed(op.get_materialized_ops())
    return outermost_ops


def get_named_sequences(root: Op) -> list[NamedSequenceOp]:
    """Return the named sequences under `root` that have a body."""
    return [
        op
        for op in get_outermost_transform_ops(root)
        if isinstance(op, NamedSequenceOp) and not op.is_declaration
    ]


def add_to_library(library: dict[str, Op], module: Op) -> None:
    """Add the non-private named sequences of `module` to `library`, by symbol name."""
    for sequence in get_named_sequences(module):
        if get_symbol_visibility(sequence) != "private":
            previous_definition = library.setdefault(sequence.sym_name, sequence)
            if previous_definition is not sequence:
                error = PyoptError(
                    f"redefinition of @{sequence.sym_name} in the transform libraries", sequence.location
                )
                raise error.attach_note("the first definition", previous_definition.location)


def find_entry_point(root: Op, name: str, library: Mapping[str, Op]) -> Op:
    """Return the named sequence `name` from `root`, or else from `library`."""
    sequences = {**library, **{op.sym_name: op for op in reversed(get_named_sequences(root))}}
    if name not in sequences:
        raise PyoptError(
            f"entry point @{name} is not a defined named sequence{format_suggestion(name, list(sequences))}"
        )
    return sequences[name]


def get_top_level_sequences(root: Op) -> list[Op]:
    """Return the `TopLevelOp`s under `root`, or the default entry point if there are none."""
    transform_ops = get_outermost_transform_ops(root)
    top_level_ops: list[Op] = [op for op in transform_ops if isinstance(op, TopLevelOp)]
    return (
        [find_entry_point(root, DEFAULT_ENTRY_POINT, {})]
        if transform_ops and not top_level_ops
        else top_level_ops
    )


def find_tagged_op(root: Op, tag: str) -> Op:
    """Return the only op under `root` whose `transform.target_tag` is `tag`."""
    tag_attribute = StringAttr(tag)
    tagged_ops = [
        op for op in root.walk_materialized() if op.attributes.get("transform.target_tag") is tag_attribute
    ]
    if not tagged_ops:
        raise PyoptError(f"no op has the attribute transform.target_tag = {tag_attribute}")
    if len(tagged_ops) > 1:
        error = PyoptError(
            f"expected one op with the tag {tag_attribute}, but got {len(tagged_ops)}", tagged_ops[1].location
        )
        raise error.attach_note("the first tagged op", tagged_ops[0].location)
    return tagged_ops[0]


def apply_transform_sequence(
    sequence: Op,
    payload: Op,
    rewriter: Rewriter,
    *,
    extra_arguments: Sequence[list[MappedValue]] = (),
    library: Mapping[str, Op] | None = None,
    run_pass: PassRunner | None = None,
) -> None:
    """Apply `sequence` with `payload` as its first argument, followed by `extra_arguments`."""
    state = TransformState(payload, rewriter, run_pass, library)
    state.top_level_arguments += extra_arguments
    state.apply_transform(sequence)


def erase_transform_ops(root: Op, rewriter: Rewriter) -> None:
    """Erase all transform ops nested in `root`."""
    for transform_op in reversed(get_outermost_transform_ops(root)):
        if transform_op is not root:
            rewriter.erase(transform_op)
