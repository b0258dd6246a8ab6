"""The affine loop passes preserve the values of random loop nests, whose memrefs may overlap."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.values import assert_preserves_values

from pyopt import execute

PASSES = [
    "affine-parallelize{parallel-reductions}",
    "affine-loop-tile{tile-size=2}",
    "affine-loop-tile{tile-sizes=3,2 separate}",
    "affine-loop-unroll{unroll-factor=3 cleanup-unroll}",
    "affine-loop-unroll{unroll-factor=-1 unroll-num-reps=2}",
    "affine-loop-unroll-jam{unroll-jam-factor=2}",
    "affine-loop-invariant-code-motion",
    "affine-scalrep",
    "affine-loop-normalize{promote-single-iter}",
    "affine-loop-normalize,affine-loop-coalescing",
    "affine-loop-tile{tile-size=2},affine-simplify-structures,affine-simplify-min-max",
    "affine-loop-fusion",
    "affine-loop-fusion{maximal}",
]
MEMREF = "memref<8x8xi32>"


def write_function(choose):
    """Return a function of two or three loop nests. `choose` returns one element of its argument."""
    lines, names = [], (f"%v{name_index}" for name_index in range(1000))

    def write_access(memref, induction_variables):
        forms = ["{}", "{}", "{}", "{}", "{}", "{} + 1", "4 - {}", "{} floordiv 2", "0"]
        first, second = choose(
            [(induction_variables[0], induction_variables[-1])] * 3
            + [(induction_variables[-1], induction_variables[0])]
        )
        return f"{memref}[{choose(forms).format(first)}, {choose(forms).format(second)}] : {MEMREF}"

    def write_statement(induction_variables, source, target):
        loaded_value, product, result = next(names), next(names), next(names)
        lines.append(f"{loaded_value} = affine.load {write_access(source, induction_variables)}")
        lines.append(f"{product} = arith.muli {loaded_value}, %three : i32")
        lines.append(f"{result} = arith.addi {product}, %three : i32")
        lines.append(f"affine.store {result}, {write_access(target, induction_variables)}")

    def write_loop(induction_variables, depth, source, target):
        induction_variables = [*induction_variables, next(names)]
        bounds = choose(["0 to 4"] * 6 + ["1 to 4", "0 to 5 step 2", "0 to %n", "1 to %n", "2 to 3"])
        lines.append(f"affine.for {induction_variables[-1]} = {bounds} {{")
        if depth == 1 or choose([0, 0, 0, 1]):
            write_statement(induction_variables, source, target)
        if depth > 1:
            write_loop(induction_variables, depth - 1, source, target)
        if choose([0, 0, 0, 1]):
            write_statement(induction_variables, choose([source, target]), choose([target, "%b"]))
        lines.append("}")

    source = "%a"
    for last in choose([["%t", "%b"], ["%b"], ["%t", "%t", "%b"]]):
        target = choose([last, last, last, source, "%alias"])
        write_loop([], choose([2, 1]), source, target)
        source = choose([target, target, target, "%a"])
    body = "\n".join(lines)
    initialization = "\n".join(
        f"%{name} = memref.alloc() : {MEMREF}\nmemref.copy %input, %{name} : {MEMREF} to {MEMREF}"
        for name in "ab"
    )
    return f"""
    func.func @main(%input: {MEMREF}, %flag: i1) -> ({MEMREF}, {MEMREF}) {{
      %three = arith.constant 3 : i32
      %large = arith.constant 5 : index
      %negative = arith.constant -3 : index
      %n = arith.select %flag, %large, %negative : index
      {initialization}
      %t = memref.alloc() : {MEMREF}
      affine.parallel (%i, %j) = (0, 0) to (6, 6) {{ affine.store %three, %t[%i, %j] : {MEMREF} }}
      %alias = memref.cast %a : {MEMREF} to {MEMREF}
      {body}
      return %a, %b : {MEMREF}, {MEMREF}
    }}"""


@pytest.mark.parametrize("pipeline", PASSES)
@settings(max_examples=settings().max_examples // 5)
@given(random=st.randoms(use_true_random=True))
def test_pass_preserves_values(pipeline, random):
    # The first option is the regular one. Without this bias, few nests could be transformed.
    text = write_function(lambda options: options[0] if random.random() < 0.6 else random.choice(options))
    assert_preserves_values(text, f"builtin.module(func.func({pipeline}))")


@pytest.mark.parametrize("pipeline", ["affine-expand-index-ops", "affine-expand-index-ops-as-affine"])
@settings(max_examples=10)
@given(linear=st.integers(-50, 200), size=st.integers(1, 7))
def test_index_op_expansion_preserves_values(pipeline, linear, size):
    text = """
    func.func @main(%x: index, %n: index) -> (index, index, index, index) {
      %i:3 = affine.delinearize_index %x into (%n, 3) : index, index, index
      %y = affine.linearize_index [%i#2, %i#0, %i#1] by (5, %n) : index
      return %i#0, %i#1, %i#2, %y : index, index, index, index
    }"""
    assert_preserves_values(text, f"builtin.module({pipeline})", inputs=[linear, size])


@pytest.mark.parametrize("pipeline", [*PASSES, "affine-raise-from-memref"])
def test_pass_preserves_reductions(pipeline):
    text = """
    func.func @main(%a: memref<5x9xi32>, %init: i32) -> (i32, memref<5xi32>) {
      %sums = memref.alloc() : memref<5xi32>
      affine.for %i = 0 to 5 {
        %sum = affine.for %j = 0 to 5 iter_args(%partial = %init) -> i32 {
          %k = arith.addi %i, %j : index
          %x = memref.load %a[%i, %k] : memref<5x9xi32>
          %next = arith.addi %partial, %x : i32
          affine.yield %next : i32
        }
        affine.store %sum, %sums[%i] : memref<5xi32>
      }
      %maximum = affine.for %i = 0 to 5 iter_args(%partial = %init) -> i32 {
        %x = affine.load %sums[%i] : memref<5xi32>
        %next = arith.maxsi %x, %partial : i32
        affine.yield %next : i32
      }
      return %maximum, %sums : i32, memref<5xi32>
    }"""
    assert_preserves_values(text, f"builtin.module(func.func({pipeline}))")


def test_fusion_after_deallocation_frees_private_memref():
    text = """func.func @f(%a: memref<4xi32>) {
      %temporary = memref.alloc() : memref<4xi32>
      affine.for %i = 0 to 4 {
        %x = affine.load %a[%i] : memref<4xi32>
        affine.store %x, %temporary[%i] : memref<4xi32>
      }
      affine.for %i = 0 to 4 {
        %x = affine.load %temporary[%i] : memref<4xi32>
        %y = arith.addi %x, %x : i32
        affine.store %y, %a[%i] : memref<4xi32>
      }
      memref.dealloc %temporary : memref<4xi32>
      return
    }"""
    module = assert_preserves_values(text, "affine-loop-fusion")
    assert "memref<1xi32>" in str(module)
    execute.run(module, "f", [1, 2, 3, 4], check_leaks=True)


def test_unrolled_iterations_share_alloca():
    text = """func.func @f(%a: memref<8xi32>) {
      affine.for %i = 0 to 8 {
        %temporary = memref.alloca() : memref<i32>
        %x = affine.load %a[%i] : memref<8xi32>
        affine.store %x, %temporary[] : memref<i32>
        %y = affine.load %temporary[] : memref<i32>
        affine.store %y, %a[7 - %i] : memref<8xi32>
      }
      return
    }"""
    module = assert_preserves_values(text, "builtin.module(func.func(affine-loop-unroll{unroll-factor=4}))")
    assert str(module).count("memref.alloca") == 1


def test_expanded_index_ops_remain_valid_dimensions():
    text = """func.func @f(%a: memref<2x4xi32>, %b: memref<8xi32>) {
      affine.for %i = 0 to 8 {
        %index:2 = affine.delinearize_index %i into (2, 4) : index, index
        %x = affine.load %a[%index#0, %index#1] : memref<2x4xi32>
        %transposed = affine.linearize_index [%index#1, %index#0] by (4, 2) : index
        affine.store %x, %b[%transposed] : memref<8xi32>
      }
      return
    }"""
    assert "linearize" not in str(assert_preserves_values(text, "affine-expand-index-ops"))


@pytest.mark.parametrize("pipeline", ["affine-loop-fusion", "affine-loop-fusion{maximal}"])
def test_fusion_does_not_slice_loop_with_iter_args(pipeline):
    text = """func.func @main(%a: memref<4x4xi32>, %init: i32) -> memref<4x4xi32> {
      %sums = memref.alloc() : memref<4x4xi32>
      %result = memref.alloc() : memref<4x4xi32>
      affine.for %i = 0 to 4 {
        %total = affine.for %j = 0 to 4 iter_args(%partial = %init) -> i32 {
          %x = affine.load %a[%i, %j] : memref<4x4xi32>
          %next = arith.addi %partial, %x : i32
          affine.store %next, %sums[%i, %j] : memref<4x4xi32>
          affine.yield %next : i32
        }
      }
      affine.for %i = 0 to 4 {
        affine.for %j = 0 to 4 {
          %x = affine.load %sums[%i, %j] : memref<4x4xi32>
          affine.store %x, %result[%i, %j] : memref<4x4xi32>
        }
      }
      return %result : memref<4x4xi32>
    }"""
    assert "memref<1x4xi32>" in str(assert_preserves_values(text, f"builtin.module(func.func({pipeline}))"))


def test_division_keeps_both_of_two_equal_terms():
    text = """#map = affine_map<(a, b, c, d) ->
      (((a + b) floordiv 4 + ((d * 3) floordiv 2) * 4 + (a + c) floordiv 4) floordiv 8)>
    func.func @main(%m: memref<12x3x3x4xindex>) {
      affine.for %a = 0 to 12 step 4 { affine.for %b = 0 to 3 { affine.for %c = 0 to 3 {
        affine.for %d = 0 to 4 {
          %y = affine.apply #map(%a, %b, %c, %d)
          affine.store %y, %m[%a, %b, %c, %d] : memref<12x3x3x4xindex>
        }
      } } }
      return
    }"""
    assert_preserves_values(text, "canonicalize")
