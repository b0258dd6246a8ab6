"""The functions that `convert-math-to-funcs` generates are correct for the narrowest integers."""

import pytest
from support.values import assert_preserves_values


@pytest.mark.parametrize("integer_type", ["i1", "i2"])
@pytest.mark.parametrize("operation", ["math.ctlz %a", "math.ipowi %a, %b"])
def test_narrow_integers_preserve_values(operation, integer_type):
    text = f"""func.func @f(%a: {integer_type}, %b: {integer_type}) -> {integer_type} {{
      %r = {operation} : {integer_type}
      return %r : {integer_type}
    }}"""
    assert "call" in str(assert_preserves_values(text, "convert-math-to-funcs{convert-ctlz}"))
