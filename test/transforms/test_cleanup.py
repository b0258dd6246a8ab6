import itertools

import pytest

from pyopt import api
from pyopt.dialects import arith
from pyopt.ir import TransformError
from pyopt.rewrite import Listener, Rewriter
from pyopt.transforms import inlining
from pyopt.transforms.canonicalize import canonicalize
from pyopt.transforms.cse import eliminate_common_subexpressions
from pyopt.transforms.dead_code import eliminate_dead_code

DUPLICATE_OPS = """
func.func @f(%x: i32) -> i32 {
  %0 = arith.muli %x, %x : i32
  %1 = arith.muli %x, %x : i32
  %2 = arith.addi %0, %1 : i32
  return RESULT : i32
}
"""


def test_cse_notifies_listener_of_replacement_op():
    module = api.parse(DUPLICATE_OPS.replace("RESULT", "%2"))
    first, second = [op for op in module.walk() if isinstance(op, arith.MulIOp)]
    replacements = {}

    class Recorder(Listener):
        def notify_op_replaced(self, op, values, replacement_op):
            replacements[op] = replacement_op

    eliminate_common_subexpressions(module, Rewriter([Recorder()]))
    assert replacements == {second: first}


def test_dce_erases_transitively_dead_ops():
    module = api.parse(DUPLICATE_OPS.replace("RESULT", "%x"))
    eliminate_dead_code(module, Rewriter())
    assert [op.name for op in module.walk()] == ["builtin.module", "func.func", "func.return"]


def test_inlining_over_limit_leaves_ir_unchanged(monkeypatch):
    monkeypatch.setattr(inlining, "MAX_INLINED_OPS", 100)
    text = "func.func private @f0()\n" + "".join(
        f"func.func @f{n + 1}() {{ call @f{n}() : () -> ()  call @f{n}() : () -> ()  return }}\n"
        for n in range(40)
    )
    module = api.parse(text)
    original_text = str(module)
    with pytest.raises(TransformError, match="MAX_INLINED_OPS"):
        api.run_pipeline(module, "inline")
    assert str(module) == original_text


def test_inlining_counts_ops_after_simplification(monkeypatch):
    monkeypatch.setattr(inlining, "MAX_INLINED_OPS", 100)
    text = "func.func @f0() { return }\n" + "".join(
        f"func.func @f{n + 1}() {{ call @f{n}() : () -> ()  call @f{n}() : () -> ()  return }}\n"
        for n in range(40)
    )
    module = api.parse(text)
    api.run_pipeline(module, "inline")
    assert "call" not in str(module)


def evaluate_i3(value, x):
    """Return the signed i3 result of `value` for argument `x`, or `None` if it violates an overflow flag."""
    op = value.op
    if op is None or isinstance(op, arith.ConstantOp):
        return x if op is None else op.value.signed
    lhs, rhs = (evaluate_i3(operand, x) for operand in op.operands)
    if lhs is None or rhs is None:
        return None
    binary_function = {"arith.addi": int.__add__, "arith.subi": int.__sub__, "arith.muli": int.__mul__}[
        op.name
    ]
    is_in_bounds = {
        "nsw": -4 <= binary_function(lhs, rhs) < 4,
        "nuw": 0 <= binary_function(lhs % 8, rhs % 8) < 8,
    }
    return (
        (binary_function(lhs, rhs) + 4) % 8 - 4
        if all(is_in_bounds[overflow_flag] for overflow_flag in op.overflow_flags)
        else None
    )


@pytest.mark.parametrize("flag", ["nsw", "nuw"])
def test_merging_constants_adds_no_overflow(flag):
    op_templates = ["addi {0}, {1}", "subi {0}, {1}", "subi {1}, {0}"]
    template_pairs = [*itertools.product(op_templates, op_templates), ("muli {0}, {1}",) * 2]
    module = api.parse(
        "\n".join(
            f"""func.func @f{case_index}(%x: i3) -> i3 {{
              %a = arith.constant {first_constant} : i3
              %b = arith.constant {second_constant} : i3
              %0 = arith.{first_template.format("%x", "%a")} overflow<{flag}> : i3
              %1 = arith.{second_template.format("%0", "%b")} overflow<{flag}> : i3
              return %1 : i3
            }}"""
            for case_index, ((first_template, second_template), first_constant, second_constant) in enumerate(
                itertools.product(template_pairs, range(-4, 4), range(-4, 4))
            )
        )
    )

    def evaluate_results():
        return_operands = [function.body.entry.last.operands[0] for function in module.body.entry.ops]
        return [
            evaluate_i3(value, argument_value) for value in return_operands for argument_value in range(-4, 4)
        ]

    original_results = evaluate_results()
    canonicalize(module, Rewriter())
    assert all(len(function.body.entry.ops) <= 3 for function in module.body.entry.ops)
    assert all(
        old_result in (None, new_result)
        for old_result, new_result in zip(original_results, evaluate_results())
    )
