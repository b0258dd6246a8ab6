"""A line that hits the parse cache produces the same IR as an uncached parse."""

import pytest

from pyopt import PyoptError, parse, to_text
from pyopt.dialects import linalg
from pyopt.ir import TensorType, Value, i32, verify
from pyopt.syntax import source_lines
from pyopt.syntax.op_versions import OpVersionResolver

HEAD = """!four = tensor<4xf32>
func.func @f(%a: tensor<4xf32>, %b: tensor<4xf32>, %c: tensor<8xi32>, %d: tensor<8xf32>, %x: f32,
             %m: memref<9xf32>, %i: index, %j: index) {
"""
FILL = "%r = linalg.fill ins(%x : f32) outs(%a : tensor<4xf32>) -> tensor<4xf32>"
LOOP = "%r = scf.for %k = %i to %j step %j iter_args(%s = %x) -> (f32) {\nscf.yield %s : f32\n}"
SWITCH = "scf.index_switch %i case 1 {\nscf.yield\n} default {\n%v = arith.negf %x : f32\n}"
BRANCH = "affine.if affine_set<() : (0 == 0)>() {\n%v = arith.negf %x : f32\n} else {\naffine.yield\n}"
PAIRS = [
    (LOOP, LOOP.replace("%s", "%t").replace("%k", "%s").replace("yield %t", "yield %x")),
    (LOOP, LOOP.replace("%s", "%k")),
    (LOOP, LOOP + " {unrolled}"),
    (LOOP, LOOP + ' loc("f.py":1:2)'),
    (LOOP, LOOP.replace("scf.yield %s : f32", "a = 1")),
    (LOOP, LOOP.replace("scf.yield %s : f32", "%v = arith.negf %undefined : f32\nscf.yield %v : f32")),
    (SWITCH, SWITCH.replace("negf %x", "addf %x, %x")),
    (BRANCH, BRANCH.replace("affine.yield", "%w = arith.addf %x, %x : f32")),
    (BRANCH, BRANCH.partition(" else")[0].replace("%v", "%w")),
    ("%r = arith.addi %i, %i : index", "%r = arith.addi %j, %i : index"),
    ("%r = arith.addi %i, %j : index", "%r = arith.addi %j, ^i : index"),
    ("%r = affine.load %m[%i + %j] : memref<9xf32>", "%r = affine.load %m[%i + %i] : memref<9xf32>"),
    ("%r = tensor.empty() : tensor<4xf32>", "%r = tensor.empty() : tensor<2x3xf32>"),
    ("%r = tensor.empty() : tensor<4xf32>", "%r = tensor.empty() : %a"),
    (FILL, FILL.replace("%a", "%b") + ' loc("f.py":1:2)'),
    (FILL.replace(" outs", "\n  outs"), FILL.replace(" outs", "\n  outs").replace("%a", "%b")),
    (FILL.replace(" ->", "\n  ->"), FILL.partition(" ->")[0].replace("%a", "%b")),
    ("%r = arith.addi %i,\n%j : index", "%r = arith.addi %j,\n%j : index"),
    ("%r = arith.addi %i, %j : index  ", "%r = arith.addi %j, %i : index \r"),
    ('"t.op"(%i) {s = "%i"} : (index) -> ()', '"t.op"(%j) {s = "%j"} : (index) -> ()'),
]


def parse_and_print(text):
    try:
        return to_text(parse(text, allow_unregistered=True), generic=True, debuginfo=True)
    except PyoptError as error:
        return str(error)


@pytest.mark.parametrize(("first", "second"), PAIRS)
def test_cached_parse_matches_uncached_parse(first, second, monkeypatch):
    lines = [line.replace("%r", f"%r{index}") for index, line in enumerate([*[first] * 3, second, first])]
    text = HEAD + "\n".join(lines) + "\nreturn\n}\n"
    monkeypatch.setattr(source_lines, "_FIRST_OFFSET", len(text))
    assert "error" not in parse_and_print(text.replace(lines[3], ""))
    expected = parse_and_print(text)
    monkeypatch.setattr(source_lines, "_FIRST_OFFSET", 0)
    assert parse_and_print(text) == expected


def test_cache_is_sampled_after_many_misses_and_resumes_on_a_hit(monkeypatch):
    def record_calls(owner, method_name):
        calls, method = [], getattr(owner, method_name)
        monkeypatch.setattr(owner, method_name, lambda *arguments: calls.append(1) or method(*arguments))
        return calls

    sizes = [*range(200), *[1000] * 200]
    text = "".join([f"%t{index} = tensor.empty() : tensor<{size}xf32>\n" for index, size in enumerate(sizes)])
    lookups, parses = (
        record_calls(source_lines.LineReader, "read_line"),
        record_calls(OpVersionResolver, "parse"),
    )
    assert [op.result.type.shape[0] for op in parse(text).body.entry.ops] == sizes
    assert len(lookups) < 260
    assert len(parses) < 240


def test_named_ops_do_not_share_bodies():
    module = parse(f"{HEAD}{FILL}\n{FILL.replace('%r', '%s')}\nreturn\n}}")
    first_fill, second_fill = [op for op in module.walk() if isinstance(op, linalg.FillOp)]
    assert first_fill.body.entry is not second_fill.body.entry
    assert first_fill.yielded_values == first_fill.input_arguments
    assert first_fill.body.entry.terminator.parent is first_fill


def test_lazy_body_is_verified_against_changed_operands():
    tensor = Value(TensorType([4], i32))
    op = linalg.CopyOp([tensor], [tensor])
    verify(op)
    op.set_operand(0, parse(f"{HEAD}return\n}}").body.entry.first.body.entry.arguments[0])
    with pytest.raises(PyoptError, match="body argument #0"):
        verify(op)
