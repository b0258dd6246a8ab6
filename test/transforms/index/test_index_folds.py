"""The folds of the index dialect keep the executor's values."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.values import assert_preserves_values

NAMES = (
    "add sub mul divs divu ceildivs ceildivu floordivs rems remu maxs maxu mins minu and or xor shl shrs shru"
)
NUMBERS = st.sampled_from([-(2**40), -(2**31), -7, -2, 1, 5, 2**31, 2**32 + 1])


@pytest.mark.parametrize("name", NAMES.split())
@settings(max_examples=4)
@given(lhs=NUMBERS, rhs=NUMBERS, predicate=st.sampled_from(["eq", "ne", "slt", "sge", "ule", "ugt"]))
def test_folds_preserve_values(name, lhs, rhs, predicate):
    text = f"""func.func @f(%x: index) -> (index, index, i1, i64) {{
      %a = index.constant {lhs}
      %b = index.constant {rhs % 64 if name.startswith("sh") else rhs}
      %folded = index.{name} %a, %b
      %once = index.{name} %x, %b
      %twice = index.{name} %once, %b
      %condition = index.cmp {predicate}(%once, %a)
      %narrow = index.casts %folded : index to i16
      %extended = index.castu %narrow : i16 to index
      %wide = index.casts %extended : index to i64
      return %folded, %twice, %condition, %wide : index, index, i1, i64
    }}"""
    assert_preserves_values(text, "canonicalize", inputs=[-9])
