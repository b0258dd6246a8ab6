"""Assertions that a transform preserves the values that a program computes."""

import textwrap

import pyopt
from pyopt import execute
from pyopt.execute.programs import collect_functions

ANY = "!transform.any_op"


def run_text(text, *arguments, entry=None):
    """Execute function `entry` of `text` on `arguments`, and return its results as nested lists."""
    return [result.tolist() for result in execute.run(pyopt.parse(text), entry, *arguments)]


def assert_same_values(before, after, *, entry=None, inputs=None, seed=0):
    """Assert that `entry`, or each public function, has equal results in `before` and `after`.

    Each of them is a module or its text.
    """
    before, after = [
        pyopt.parse(version) if isinstance(version, str) else version for version in (before, after)
    ]
    public_names = [
        name for name, function in collect_functions(before).items() if function.sym_visibility != "private"
    ]
    assert entry or public_names, "there is no function to compare"
    for name in [entry] if entry else public_names:
        status, reason, tested_inputs, *_ = execute.compare(before, after, name, inputs=inputs, seed=seed)
        assert status == "same", (
            f"@{name}: {status}: {reason}\ninputs: {tested_inputs}\n{before}\nbecame\n{after}"
        )


def assert_preserves_values(text, transform, *, may_fail=False, **options):
    """Apply `transform` to `text`, assert that values are preserved, and return the module.

    `transform` is a pass pipeline or a function that edits a module. With `may_fail`, return `None` after an
    error that leaves all functions unchanged. `options` go to `assert_same_values`.
    """
    original_module, transformed_module = pyopt.parse(text), pyopt.parse(text)
    try:
        if isinstance(transform, str):
            pyopt.run_pipeline(transformed_module, transform, verify_each=False)
        else:
            transform(transformed_module)
    except pyopt.PyoptError:
        if not may_fail:
            raise
        assert _print_functions(transformed_module) == _print_functions(original_module), (
            "the failed transform modified the IR"
        )
        return None
    pyopt.ir.verify(transformed_module)
    assert_same_values(original_module, transformed_module, **options)
    return transformed_module


def _print_functions(module):
    return [str(function) for function in collect_functions(module).values()]


def append_transform_sequence(payload, transform_ops):
    """Return `payload` followed by a transform sequence of `transform_ops`.

    In it, `%root` is the module and `%op` is all its structured ops.
    """
    return f"""{payload}
module attributes {{transform.with_named_sequence}} {{
  transform.named_sequence @__transform_main(%root: {ANY} {{transform.readonly}}) {{
    %op = transform.structured.match interface{{LinalgOp}} in %root : ({ANY}) -> {ANY}
{textwrap.indent(textwrap.dedent(transform_ops), "    ")}
    transform.yield
  }}
}}
"""


def assert_sequence_preserves_values(payload, transform_ops, **options):
    return assert_preserves_values(
        append_transform_sequence(payload, transform_ops), "transform-interpreter", **options
    )
