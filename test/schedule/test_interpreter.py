"""Handles, failures and control flow in the transform interpreter."""

from contextlib import contextmanager

import pytest
from support.modules import transform_text
from support.tools import run_mlir_opt
from support.values import ANY, append_transform_sequence

import pyopt
from pyopt import limits
from pyopt.ir.diagnostics import handle_diagnostics
from pyopt.schedule.instruments import instrument_transforms

UNARY_TYPE = f"({ANY}) -> {ANY}"
PAYLOAD = """func.func @f(%a: tensor<4xf32>, %n: index) -> (tensor<4xf32>, index, index) {
  %c0 = arith.constant 0 : index
  %c4 = arith.constant 4 : index
  %x = arith.addi %n, %c4 : index
  %y = arith.addi %n, %c4 : index
  %dead = arith.muli %n, %n : index
  %0 = scf.for %i = %c0 to %n step %c4 iter_args(%t = %a) -> tensor<4xf32> {
    %1 = linalg.exp ins(%t : tensor<4xf32>) outs(%t : tensor<4xf32>) -> tensor<4xf32>
    scf.yield %1 : tensor<4xf32>
  }
  return %0, %x, %y : tensor<4xf32>, index, index
}"""


def build_match_op(handle, name):
    return f'%{handle} = transform.structured.match ops{{["{name}"]}} in %root : {UNARY_TYPE}\n'


def build_count_remark(handle):
    return f"""%n_{handle} = transform.num_associations %{handle} : ({ANY}) -> !transform.param<i64>
        transform.debug.emit_param_as_remark %n_{handle} : !transform.param<i64>\n"""


def run_sequence(transform_ops):
    """Interpret `transform_ops`, and return the payload text and the remark and warning messages."""
    module, messages = pyopt.parse(append_transform_sequence(PAYLOAD, transform_ops)), []
    with handle_diagnostics(lambda diagnostic: messages.append(diagnostic.message)):
        pyopt.run_pipeline(module, "transform-interpreter")
    return str(module.body.entry.first), messages


def test_handles_track_cse_and_drop_erased_ops():
    transform_ops = (
        build_match_op("f", "func.func")
        + build_match_op("adds", "arith.addi")
        + build_match_op("dead", "arith.muli")
    )
    transform_ops += f"""transform.apply_cse to %f : {ANY}
        transform.apply_dce to %f : {ANY}
        %merged = transform.merge_handles deduplicate %adds : {ANY}\n"""
    assert run_sequence(
        transform_ops + build_count_remark("adds") + build_count_remark("merged") + build_count_remark("dead")
    )[1] == [
        "2 : i64",
        "1 : i64",
        "0 : i64",
    ]


def test_inner_handles_remain_valid_after_pass_and_peeling():
    transform_ops = (
        build_match_op("f", "func.func")
        + f'transform.apply_registered_pass "canonicalize" to %f : {UNARY_TYPE}\n'
    )
    transform_ops += f"""%loop = transform.get_parent_op %op : ({ANY}) -> !transform.op<"scf.for">
        transform.loop.peel %loop : (!transform.op<"scf.for">) -> ({ANY}, {ANY})
        transform.structured.generalize %op : {UNARY_TYPE}"""
    text = run_sequence(transform_ops)[0]
    assert 0 < text.index("linalg.generic") < text.index("linalg.exp")


@pytest.mark.parametrize("invalidated_handle", ["%op", "%alias"])
def test_use_after_consumption_names_consuming_op(invalidated_handle):
    transform_ops = (
        build_match_op("alias", "linalg.exp") + f"transform.structured.generalize %op : {UNARY_TYPE}\n"
    )
    with pytest.raises(
        pyopt.PyoptError, match=r"no longer valid: 'transform.structured.generalize' consumed"
    ):
        run_sequence(transform_ops + f"transform.verify {invalidated_handle} : {ANY}")


def test_handle_to_erased_payload_is_invalidated():
    transform_ops = build_match_op("f", "func.func") + build_match_op("dead", "arith.muli")
    transform_ops += f'transform.apply_registered_pass "canonicalize" to %f : {UNARY_TYPE}\n'
    with pytest.raises(pyopt.PyoptError, match="erased that payload"):
        run_sequence(transform_ops + build_count_remark("dead"))


def test_results_must_have_their_declared_type():
    with pytest.raises(pyopt.PyoptError, match=r"cannot hold a 'linalg.generic' op"):
        run_sequence(f'transform.structured.generalize %op : ({ANY}) -> !transform.op<"linalg.exp">')


def test_suppressed_failures_leave_empty_handles():
    transform_ops = f"""transform.sequence %op : {ANY} failures(suppress) {{
        ^bb0(%h: {ANY}):
          %none = transform.structured.decompose %h : {UNARY_TYPE}
          {build_count_remark("none")}
        }}"""
    assert run_sequence(transform_ops) == (run_sequence("")[0], ["0 : i64"])


def test_failed_alternative_is_rolled_back():
    transform_ops = f"""{build_match_op("f", "func.func")}
        transform.alternatives %f : {ANY} {{
        ^bb0(%g: {ANY}):
          transform.apply_dce to %g : {ANY}
          transform.annotate %g "test.first" : {ANY}
          transform.structured.decompose %g : {UNARY_TYPE}
        }}, {{
        ^bb0(%g: {ANY}):
          transform.annotate %g "test.second" : {ANY}
        }}"""
    text = run_sequence(transform_ops)[0]
    assert "arith.muli" in text and "test.second" in text and "test.first" not in text


def test_foreach_concatenates_yielded_handles():
    transform_ops = f"""{build_match_op("adds", "arith.addi")}
        %all = transform.foreach %adds : {ANY} -> {ANY} {{
        ^bb0(%add: {ANY}):
          %constant = transform.get_producer_of_operand %add[1] : {UNARY_TYPE}
          transform.yield %constant : {ANY}
        }}\n"""
    assert run_sequence(transform_ops + build_count_remark("all"))[1] == ["2 : i64"]


def test_match_warns_of_misspelled_op():
    (message,) = run_sequence(build_match_op("h", "linalg.matmull") + build_match_op("other", "mine.op"))[1]
    assert "did you mean 'linalg.matmul'?" in message


def test_instrumentation_wraps_mutating_transform_ops():
    records = []

    @contextmanager
    def record_transform_op(transform_op, root):
        yield
        records.append((transform_op.name, "linalg.generic" in str(root.body.entry.first)))

    with instrument_transforms(record_transform_op):
        run_sequence(f"transform.structured.generalize %op : {UNARY_TYPE}")
    assert records == [("transform.structured.generalize", True)]


def test_handle_size_is_limited():
    transform_ops = build_match_op("h0", "arith.addi")
    for index in range(6):
        transform_ops += f"%h{index + 1} = transform.replicate num(%h{index}) %h{index} : {ANY}, {ANY}\n"
    with pytest.raises(pyopt.PyoptError, match=f"limit of {limits.MAX_HANDLE_SIZE}"):
        run_sequence(transform_ops)


def test_recursion_stops_at_limit():
    module = pyopt.parse(f"""module attributes {{transform.with_named_sequence}} {{
      transform.named_sequence @again(%h: {ANY} {{transform.readonly}}) {{
        transform.collect_matching @again in %h : ({ANY}) -> ()
        transform.yield
      }}
    }}""")
    with pytest.raises(pyopt.PyoptError, match=f"limit of {limits.MAX_SCHEDULE_DEPTH}"):
        pyopt.run_pipeline(module, "transform-interpreter{entry-point=again}")


@pytest.mark.parametrize("release", [16, 19, 22])
def test_downgraded_sequence_round_trips_through_mlir_opt(release):
    module = pyopt.parse(f"""{PAYLOAD.replace("linalg.exp", "linalg.copy")}
      transform.sequence failures(propagate) {{
      ^bb0(%root: {ANY}):
        {build_match_op("op", "linalg.copy")}
        %padded:3 = transform.structured.pad %op {{nofold_flags = [1]}} : ({ANY}) -> ({ANY}, {ANY}, {ANY})
        %parts = transform.split_handle %padded#0 : {UNARY_TYPE}
        transform.structured.generalize %parts : {UNARY_TYPE}
      }}""")
    text = run_mlir_opt(pyopt.to_text(module, release=release), release=release)
    assert ("nofold_flags" if release == 22 else "pack_paddings") in text
    reparsed_module = transform_text(text, "test-transform-dialect-interpreter")
    assert "nofold low" in str(reparsed_module) and "linalg.generic" in str(reparsed_module)
