"""Sinking a broadcast must not create a scalar constant that `arith.constant` rejects."""

import pytest
from support.values import ANY, assert_sequence_preserves_values


@pytest.mark.parametrize(("element_type", "is_sunk"), [("i8", True), ("ui8", False)])
def test_broadcast_is_sunk_only_if_splat_has_scalar_constant(element_type, is_sunk):
    vector_type = f"vector<2x{element_type}>"
    payload = f"""
func.func @f(%a: {element_type}, %condition: i1) -> {vector_type} {{
  %splat = arith.constant dense<3> : {vector_type}
  %values = vector.broadcast %a : {element_type} to {vector_type}
  %mask = vector.broadcast %condition : i1 to vector<2xi1>
  %r = arith.select %mask, %splat, %values : vector<2xi1>, {vector_type}
  return %r : {vector_type}
}}"""
    transform_ops = f"""
%function = transform.structured.match ops{{["func.func"]}} in %root : ({ANY}) -> {ANY}
transform.apply_patterns to %function {{ transform.apply_patterns.vector.sink_ops }} : {ANY}"""
    module = assert_sequence_preserves_values(payload, transform_ops)
    assert ("dense<3>" not in str(module)) == is_sunk
