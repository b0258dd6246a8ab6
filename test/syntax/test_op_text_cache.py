"""An op that hits the printer's cache has the same text as one that is printed alone."""

import pytest

from pyopt import parse, to_text

ARGUMENTS = "%arg0: i32, %arg1: i32, %arg2: i64, %arg3: !llvm.struct<(i32)>, %arg4: i1, %arg5: i1"
# Each op is repeated, so that the cache has a template when the op after it is printed.
PAIRS = [
    ("arith.addi %arg0, %arg1 : i32", "arith.addi %arg1, %arg0 : i32"),
    ("arith.addi %arg0, %arg0 : i32", "arith.addi %arg0, %arg1 : i32"),
    ("arith.addi %arg0, %arg1 : i32", "arith.addi %arg2, %arg2 : i64"),
    ("arith.addi %arg0, %arg1 : i32", "arith.addi %arg0, %arg1 overflow<nsw> : i32"),
    ("arith.addi %arg0, %arg1 : i32", "arith.addi %arg0, %arg1 {tag} : i32"),
    ("arith.extsi %arg0 : i32 to i64", "arith.extsi %arg0 : i32 to i128"),
    ("arith.constant 0.000000e+00 : f32", "arith.constant -0.000000e+00 : f32"),
    (
        "llvm.insertvalue %arg0, %arg3[0] : !llvm.struct<(i32)>",
        "llvm.insertvalue %arg1, %arg3[0] : !llvm.struct<(i32)>",
    ),
    ('cf.assert %arg4, "%arg4"', 'cf.assert %arg5, "%arg4"'),
    ('cf.assert %arg4, "100%"', 'cf.assert %arg5, "100%"'),
    ('"t.op"(%arg0) : (i32) -> i32', '"t.op"(%arg0, %arg1) : (i32, i32) -> ()'),
]


@pytest.mark.parametrize(("first", "second"), PAIRS)
def test_cached_text_is_the_text_of_the_op(first, second):
    lines = [*[first] * 3, second]
    module = parse(f"func.func @f({ARGUMENTS}) {{\n{'\n'.join(lines)}\nreturn\n}}", allow_unregistered=True)
    printed_lines = to_text(module).splitlines()[2:6]
    assert [line.rpartition(" = ")[2].strip() for line in printed_lines] == lines


def test_cached_branch_has_its_own_successors():
    terminators = [
        "cf.cond_br %arg4, ^bb1, ^bb2",
        "cf.cond_br %arg4, ^bb2, ^bb3",
        "cf.cond_br %arg5, ^bb4, ^bb3",
        "cf.cond_br %arg4, ^bb4, ^bb4",
        "cf.br ^bb5",
        "cf.br ^bb6",
        "cf.br ^bb1",
    ]
    body = "".join(
        f"^bb{index}:\n{text}\n" if index else f"{text}\n" for index, text in enumerate(terminators)
    )
    printed_lines = to_text(parse(f"func.func @f({ARGUMENTS}) {{\n{body}}}")).splitlines()
    assert [line.strip() for line in printed_lines if "cf." in line] == terminators
