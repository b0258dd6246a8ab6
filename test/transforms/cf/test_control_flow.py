import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.values import assert_preserves_values

CALLER = """
func.func @main(%a: i8, %b: i8) -> (i8, i8, i8) {
  %one = arith.constant 1 : i8
  %0 = call @graph(%a, %b) : (i8, i8) -> i8
  %1 = call @graph(%one, %0) : (i8, i8) -> i8
  %2 = call @graph(%b, %one) : (i8, i8) -> i8
  return %0, %1, %2 : i8, i8, i8
}
"""


@st.composite
def block_graphs(draw):
    """Use `draw` to generate a CFG with forward branches, and with back edges that a counter bounds."""
    block_count = draw(st.integers(2, 6))

    def choose(*choices):
        return draw(st.sampled_from(choices))

    def build_block(n):
        values = ["%a", "%b", "%one", f"%x{n}"]
        lines = [f"^b{n}(%x{n}: i8, %fuel{n}: i8):"]
        if draw(st.booleans()):
            lines.append(f"%y{n} = arith.{choose('addi', 'muli')} {choose(*values)}, {choose(*values)} : i8")
            values.append(f"%y{n}")

        def build_successor(target_indices=range(n + 1, block_count), counter=f"%fuel{n}"):
            return f"^b{choose(*target_indices)}({choose(*values[::-1])}, {counter} : i8, i8)"

        terminator_kind = (
            "return" if n == block_count - 1 else choose("cond_br", "br", "switch", "loop", "return")
        )
        if terminator_kind == "return":
            lines.append(f"return {values[-1]} : i8")
        elif terminator_kind == "br":
            lines.append(f"cf.br {build_successor()}")
        elif terminator_kind == "cond_br":
            lines.append(f"cf.cond_br {choose('%c', '%true')}, {build_successor()}, {build_successor()}")
        elif terminator_kind == "switch":
            lines.append(
                f"cf.switch {choose(*values)}"
                f" : i8, [default: {build_successor()}, 1: {build_successor()}, 2: {build_successor()}]"
            )
        else:
            lines.append(f"%less{n} = arith.subi %fuel{n}, %one : i8")
            lines.append(f"%again{n} = arith.cmpi sgt, %less{n}, %one : i8")
            lines.append(
                f"cf.cond_br %again{n}, {build_successor(range(n + 1), f'%less{n}')}, {build_successor()}"
            )
        return "\n".join(lines)

    blocks = "\n".join(map(build_block, range(block_count)))
    return f"""func.func private @graph(%a: i8, %b: i8) -> i8 {{
      %one = arith.constant 1 : i8
      %fuel = arith.constant 4 : i8
      %true = arith.constant true
      %c = arith.cmpi slt, %a, %b : i8
      cf.br ^b0(%b, %fuel : i8, i8)
      {blocks}
    }}{CALLER}"""


@pytest.mark.parametrize(
    "pipeline",
    [
        "canonicalize{test-convergence}",
        "cse,canonicalize{test-convergence region-simplify=aggressive top-down=false}",
        "inline{default-pipeline=},canonicalize{test-convergence region-simplify=aggressive},cse",
    ],
)
@given(block_graphs())
def test_cfg_simplification_preserves_values(pipeline, text):
    assert_preserves_values(text, pipeline)
