"""No pass or transform op leaves a symbol of an `affine.apply` bound to a value that is only a dimension."""

import pytest
from support.modules import transform_text
from support.values import ANY, assert_sequence_preserves_values

import pyopt

# Each defines `%x`, which is not a valid dimension until the transform replaces it with `%i`.
SUBSTITUTIONS = {
    "mem2reg": """%slot = memref.alloca() : memref<index>
      memref.store %i, %slot[] : memref<index>
      %x = memref.load %slot[] : memref<index>""",
    "affine-scalrep": """affine.store %i, %m[%i] : memref<4xindex>
      %x = affine.load %m[%i] : memref<4xindex>""",
    "inline": "%x = func.call @identity(%i) : (index) -> index",
    "canonicalize": "%x = scf.execute_region -> index { scf.yield %i : index }",
}
EXPRS = ["d0 + s0 * 3", "d0 * s0", "d0 floordiv (s0 + 1)"]


def make_loop(definition, expr, op_name="affine.apply"):
    return f"""func.func private @identity(%x: index) -> index {{ return %x : index }}
    func.func @f(%m: memref<4xindex>) {{
      affine.for %i = 0 to 4 {{
        %element = memref.load %m[%i] : memref<4xindex>
        {definition}
        %value = {op_name} affine_map<(d0)[s0] -> ({expr})>(%element)[%x]
        memref.store %value, %m[%i] : memref<4xindex>
      }}
      return
    }}"""


@pytest.mark.parametrize("expr", EXPRS)
@pytest.mark.parametrize("pass_name", SUBSTITUTIONS)
def test_pass_that_substitutes_induction_variable_gives_valid_ir(pass_name, expr):
    module = pyopt.parse(make_loop(SUBSTITUTIONS[pass_name], expr))
    pyopt.run_pipeline(module, pass_name, verify_each=False)
    pyopt.parse(pyopt.to_text(module))


@pytest.mark.parametrize("op_name", ["affine.apply", "affine.min"])
def test_canonicalize_does_not_divide_by_dimension(op_name):
    text = make_loop(SUBSTITUTIONS["canonicalize"], "d0 mod (s0 + 1) + s0 * s0", op_name)
    pyopt.parse(pyopt.to_text(transform_text(text, "canonicalize")))


@pytest.mark.parametrize("expr", EXPRS)
def test_transform_op_that_substitutes_induction_variable_preserves_values(expr):
    definition = """%c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %x = scf.for %j = %c0 to %c1 step %c1 iter_args(%unused = %c0) -> index { scf.yield %i : index }
      linalg.fill ins(%c0 : index) outs(%m : memref<4xindex>)"""
    transform_ops = f"""
      %function = transform.get_parent_op %op {{op_name = "func.func"}} : ({ANY}) -> {ANY}
      %loop = transform.structured.match ops{{["scf.for"]}} in %function : ({ANY}) -> {ANY}
      transform.loop.promote_if_one_iteration %loop : {ANY}
      transform.verify %function : {ANY}"""
    assert_sequence_preserves_values(make_loop(definition, expr), transform_ops)


def test_enclosing_loop_can_be_unrolled_after_lowering():
    text = """func.func @f(%m: memref<4xindex>) {
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %c3 = arith.constant 3 : index
      scf.for %offset = %c0 to %c3 step %c1 {
        linalg.generic {indexing_maps = [affine_map<(i) -> (i)>], iterator_types = ["parallel"]}
            outs(%m : memref<4xindex>) {
        ^bb0(%out: index):
          %i = linalg.index 0 : index
          %shifted = affine.apply affine_map<(i, j) -> (i + j)>(%offset, %i)
          %value = affine.apply affine_map<(i)[j] -> (i + j)>(%out)[%shifted]
          linalg.yield %value : index
        }
      }
      return
    }"""
    transform_ops = f"""
      %function = transform.get_parent_op %op {{op_name = "func.func"}} : ({ANY}) -> {ANY}
      %lowered = transform.apply_registered_pass "convert-linalg-to-affine-loops" to %function
        : ({ANY}) -> {ANY}
      %loop = transform.structured.match ops{{["scf.for"]}} in %lowered : ({ANY}) -> {ANY}
      transform.loop.unroll %loop {{factor = 2}} : {ANY}"""
    assert_sequence_preserves_values(text, transform_ops)
