"""The data-flow passes preserve values, and run-time verification rejects exactly the invalid accesses."""

import itertools

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.values import assert_preserves_values, run_text

import pyopt
from pyopt.analysis.int_range_arithmetic import BINARY_RANGE_FUNCTIONS, infer_cast, infer_comparison
from pyopt.dialects import arith
from pyopt.interfaces.int_range import IntRange
from pyopt.ir import IntegerAttr, IntegerType, Value
from pyopt.transforms.arith.evaluation import evaluate_op

PREDICATES = ["eq", "ne", "slt", "sle", "sgt", "sge", "ult", "ule", "ugt", "uge"]
LOOP_BOUNDS = ["%one", "%three", "%twelve"]
I4 = IntegerType(4)
INTERVALS = st.tuples(st.integers(-8, 15), st.integers(0, 6)).map(lambda pair: range(pair[0], sum(pair) + 1))


def assert_contains(bounds, attribute):
    assert bounds.signed[0] <= attribute.signed <= bounds.signed[1]
    assert bounds.unsigned[0] <= attribute.unsigned <= bounds.unsigned[1]


@given(INTERVALS, INTERVALS)
def test_ranges_contain_each_result(lhs, rhs):
    operand_ranges = [IntRange.from_bounds(4, interval[0], interval[-1]) for interval in (lhs, rhs)]
    operands = Value(I4), Value(I4)
    expected_ranges = [
        (op_class(*operands), BINARY_RANGE_FUNCTIONS[op_class.name[6:-1]](*operand_ranges))
        for op_class in vars(arith).values()
        if isinstance(op_class, type) and getattr(op_class, "name", "")[6:-1] in BINARY_RANGE_FUNCTIONS
        if issubclass(op_class, arith.IntegerBinaryOp)
    ]
    assert len(expected_ranges) == len(BINARY_RANGE_FUNCTIONS)
    expected_ranges += [
        (arith.CmpIOp(*operands, predicate=name), infer_comparison(name, *operand_ranges))
        for name in PREDICATES
    ]
    for (op, bounds), lhs_value, rhs_value in itertools.product(expected_ranges, lhs, rhs):
        if results := evaluate_op(op, [IntegerAttr(lhs_value, I4), IntegerAttr(rhs_value, I4)]):
            assert_contains(bounds, results[0])
    for operand_value, width, is_signed in itertools.product(lhs, (2, 6), (False, True)):
        source = IntegerAttr(operand_value, I4)
        result = IntegerAttr(source.signed if is_signed else source.unsigned, IntegerType(width))
        assert_contains(infer_cast(operand_ranges[0], width, is_signed), result)


@st.composite
def scalar_programs(draw):
    """Use `draw` for a module with loops, conditionals, branches and calls on small-range `i32` values."""
    names = (f"%v{name_index}" for name_index in itertools.count())

    def choose(options):
        return draw(st.sampled_from(options))

    def emit_block(values, depth, can_call):
        lines, values = [], list(values)
        for _ in range(draw(st.integers(1, 4))):
            name, other_name, lhs, rhs = next(names), next(names), choose(values), choose(values)
            op_kind = choose(
                ["binary", "division", *["if", "for", "while"] * (depth < 2), *["call"] * can_call]
            )
            if op_kind == "binary":
                mnemonic = choose(
                    ["addi", "subi", "muli", "andi", "xori", "minsi", "maxsi", "minui", "maxui"]
                )
                lines.append(f"{name} = arith.{mnemonic} {lhs}, {rhs} : i32")
            elif op_kind == "division":
                mnemonic = choose(
                    ["divsi", "divui", "remsi", "remui", "floordivsi", "ceildivsi", "shrsi", "shrui"]
                )
                lines.append(f"{name} = arith.{mnemonic} {lhs}, {choose(['%one', '%three'])} : i32")
            elif op_kind == "call":
                lines.append(
                    f"{name}, {other_name} = func.call @callee({lhs}, {rhs}) : (i32, i32) -> (i32, i32)"
                )
            elif op_kind == "if":
                branch_regions = [emit_region(values, depth, can_call) for _ in range(2)]
                lines.append(f"{name}_c = arith.cmpi {choose(PREDICATES)}, {lhs}, {rhs} : i32")
                lines.append(
                    f"{name}, {other_name} = scf.if {name}_c -> (i32, i32) {' else '.join(branch_regions)}"
                )
            elif op_kind == "for":
                body = emit_region([*values, f"{name}_i", f"{name}_a", f"{name}_b"], depth, can_call)
                lines.append(
                    f"{name}, {other_name} = scf.for {name}_i = %one to {choose(LOOP_BOUNDS)} step "
                    f"%one iter_args({name}_a = {lhs}, {name}_b = {rhs}) -> (i32, i32) : i32 {body}"
                )
            else:
                lines.append(f"""{name}, {other_name} = scf.while ({name}_i = %one, {name}_a = {lhs})
                    : (i32, i32) -> (i32, i32) {{
                  {name}_c = arith.cmpi slt, {name}_i, {choose(["%one", "%twelve"])} : i32
                  scf.condition({name}_c) {name}_a, {name}_i : i32, i32
                }} do {{
                ^bb0({name}_x: i32, {name}_j: i32):
                  {name}_k = arith.addi {name}_j, %one : i32
                  scf.yield {name}_k, {choose([rhs, f"{name}_x", f"{name}_j"])} : i32, i32
                }}""")
            values.append(name)
        return "\n".join(lines), f"{values[-1]}, {choose(values)} : i32, i32"

    def emit_region(values, depth, can_call):
        body, results = emit_block(values, depth + 1, can_call)
        return f"{{\n{body}\nscf.yield {results}\n}}"

    def emit_function(header, prologue, can_call):
        constant_values = {"%one": 1, "%three": 3, "%twelve": 12, "%k": choose([0, -128, -3, 127, 255])}
        constants = "\n".join(
            f"{name} = arith.constant {name_index} : i32" for name, name_index in constant_values.items()
        )
        body, results = emit_block(["%a", "%b", *constant_values], 0, can_call)
        return f"func.func {header} -> (i32, i32) {{\n{prologue}\n{constants}\n{body}\nreturn {results}\n}}\n"

    extension_ops = "%a = arith.extsi %x : i8 to i32\n%b = arith.extui %y : i8 to i32"
    return emit_function("private @callee(%a: i32, %b: i32)", "", False) + emit_function(
        "@main(%x: i8, %y: i8)", extension_ops, True
    )


PIPELINES = [
    "sccp,remove-dead-values",
    "remove-dead-values{canonicalize=false},control-flow-sink,duplicate-function-elimination",
    "arith-int-range-narrowing{int-bitwidths-supported=1,8,16}",
    "arith-unsigned-when-equivalent,int-range-optimizations",
]


@given(scalar_programs(), st.sampled_from(["", "convert-scf-to-cf,"]), st.sampled_from(PIPELINES))
def test_passes_preserve_values(text, lowering, pipeline):
    assert_preserves_values(text, lowering + pipeline)


CHECKED_OPS = {
    "tensor.extract %t[%i] : tensor<?xf32>": lambda n, i, j: 0 <= i < n,
    "memref.load %m[%i] : memref<?xf32>": lambda n, i, j: 0 <= i < n,
    "tensor.dim %t, %i : tensor<?xf32>": lambda n, i, j: i == 0,
    "tensor.cast %t : tensor<?xf32> to tensor<2xf32>": lambda n, i, j: n == 2,
    "memref.cast %m : memref<?xf32> to memref<2xf32>": lambda n, i, j: n == 2,
    "memref.subview %m[%i] [%j] [2] : memref<?xf32> to memref<?xf32, strided<[2], offset: ?>>": (
        lambda n, i, j: j == 0 or 0 <= i < n - 2 * (j - 1)
    ),
    "tensor.extract_slice %matrix[%i, 0] [1, %j] [1, 1] : tensor<?x2xf32> to tensor<?xf32>": (
        lambda n, i, j: j == 0 or 0 <= i < n
    ),
    "linalg.copy ins(%t : tensor<?xf32>) outs(%u : tensor<?xf32>) -> tensor<?xf32>": lambda n, i, j: n == j,
}


@pytest.mark.parametrize("op_text", CHECKED_OPS)
def test_runtime_verification_rejects_exactly_the_invalid_operands(op_text):
    module = pyopt.parse(f"""func.func @main(%n: index, %i: index, %j: index) {{
      %zero = arith.constant 0.0 : f32
      %t = tensor.splat %zero[%n] : tensor<?xf32>
      %u = tensor.splat %zero[%j] : tensor<?xf32>
      %matrix = tensor.splat %zero[%n] : tensor<?x2xf32>
      %m = memref.alloca(%n) : memref<?xf32>
      linalg.fill ins(%zero : f32) outs(%m : memref<?xf32>)
      %0 = {op_text}
      return
    }}""")
    pyopt.run_pipeline(module, "generate-runtime-verification")
    text = str(module)
    for arguments in itertools.product((0, 2, 3), (-1, 0, 2), (0, 2)):
        if CHECKED_OPS[op_text](*arguments):
            run_text(text, *arguments)
        else:
            with pytest.raises(pyopt.PyoptError, match="Runtime op verification failed"):
                run_text(text, *arguments)
