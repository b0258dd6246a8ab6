"""Each lowering gives the right values where its usual form would not, or else leaves the op unconverted."""

import numpy as np
import pytest
from conversion.test_tosa import LOWERING as TOSA_LOWERING
from conversion.test_tosa import RESCALE, build_function
from support.modules import apply_pipeline, transform_text
from support.tools import run_with_pyopt_lowering
from support.values import run_text

import pyopt
from pyopt.ir import TransformError


def assert_rejected(text, pipeline, message):
    module = pyopt.parse(text)
    original_text = str(module)
    with pytest.raises(TransformError, match=message):
        pyopt.run_pipeline(module, pipeline)
    assert str(module) == original_text


@pytest.mark.parametrize("constants", ["", "step", "upper step"])
@pytest.mark.parametrize(
    ("keyword", "lower", "upper", "step"),
    [
        ("", 100, 127, 20),
        ("", -128, 127, 127),
        ("", 120, 127, 1),
        ("", 0, 109, 20),
        ("", 5, -128, 3),
        ("unsigned", 100, 255, 100),
        ("unsigned", 1, 255, 200),
    ],
)
def test_last_loop_increment_does_not_wrap(keyword, lower, upper, step, constants):
    bounds = {"lower": lower, "upper": upper, "step": step}
    upper_name, step_name = (f"%{name}{'_constant' * (name in constants)}" for name in ("upper", "step"))
    text = f"""func.func @f(%lower: i8, %upper: i8, %step: i8) -> i32 {{
      %upper_constant = arith.constant {upper} : i8
      %step_constant = arith.constant {step} : i8
      %zero = arith.constant 0 : i32
      %sum = scf.for {keyword} %i = %lower to {upper_name} step {step_name}
          iter_args(%s = %zero) -> i32 : i8 {{
        %wide = arith.ext{"u" if keyword else "s"}i %i : i8 to i32
        %next = arith.addi %s, %wide : i32
        scf.yield %next : i32
      }}
      return %sum : i32
    }}"""
    lowered_text = apply_pipeline(text, "convert-scf-to-cf")
    inputs = [np.array(value).astype(np.int8) for value in bounds.values()]
    assert run_text(lowered_text, *inputs) == [sum(range(lower, upper, step))]
    if "step" in constants and step == 1:
        assert "arith.minui" not in lowered_text


def test_affine_parallel_without_dimensions_runs_once():
    text = """func.func @f(%x: i32) -> i32 {
      %r = affine.parallel () = () to () reduce ("addi") -> i32 { affine.yield %x : i32 }
      return %r : i32
    }"""
    assert run_text(apply_pipeline(text, "lower-affine"), np.int32(7)) == [7]


def test_forall_without_dimensions_runs_once():
    text = """func.func @f(%x: i32) -> i32 {
      %m = memref.alloca() : memref<i32>
      scf.forall () in () { memref.store %x, %m[] : memref<i32> }
      %r = memref.load %m[] : memref<i32>
      return %r : i32
    }"""
    assert run_text(apply_pipeline(text, "convert-scf-to-cf"), np.int32(7)) == [7]


def test_affine_reduction_of_unsigned_type_is_rejected():
    text = """func.func @f(%x: ui32) -> ui32 {
      %r = affine.parallel (%i) = (0) to (4) reduce ("maxu") -> ui32 { affine.yield %x : ui32 }
      return %r : ui32
    }"""
    assert_rejected(text, "lower-affine", "signless integers or floats, but got ui32")


def test_openmp_reduction_with_side_effect_is_rejected():
    text = """func.func @f(%m: memref<f32>, %n: index, %x: f32) -> f32 {
      %r = scf.parallel (%i) = (%n) to (%n) step (%n) init (%x) -> f32 {
        scf.reduce(%x : f32) {
        ^bb0(%a: f32, %b: f32):
          memref.store %b, %m[] : memref<f32>
          %sum = arith.addf %a, %b : f32
          scf.reduce.return %sum : f32
        }
      }
      return %r : f32
    }"""
    assert_rejected(text, "convert-scf-to-openmp", "without side effects, but got 'memref.store'")


def test_select_of_entire_tensors_allows_different_sizes():
    text = """func.func @f(%c: i1, %a: tensor<?xi32>, %b: tensor<?xi32>) -> tensor<?xi32> {
      %r = arith.select %c, %a, %b : tensor<?xi32>
      return %r : tensor<?xi32>
    }"""
    lowered_text = apply_pipeline(text, "convert-elementwise-to-linalg,one-shot-bufferize")
    assert run_text(lowered_text, np.array(False), np.int32([1, 2]), np.int32([3, 4, 5])) == [[3, 4, 5]]


def test_unranked_reshape_honors_stride_of_shape():
    text = """memref.global "private" constant @sizes : memref<4xindex> = dense<[2, 7, 3, 7]>
    func.func @main() {
      %c1 = arith.constant 1 : index
      %sizes = memref.get_global @sizes : memref<4xindex>
      %shape = memref.subview %sizes[0] [2] [2] : memref<4xindex> to memref<2xindex, strided<[2]>>
      %source = memref.alloca() : memref<6xf32>
      %r = memref.reshape %source(%shape) : (memref<6xf32>, memref<2xindex, strided<[2]>>) -> memref<*xf32>
      %size = memref.dim %r, %c1 : memref<*xf32>
      vector.print %size : index
      return
    }"""
    assert run_with_pyopt_lowering(text).split() == ["3"]


@pytest.mark.parametrize(
    "view",
    [
        "vector.type_cast %floats : memref<16xf32> to memref<vector<16xf32>>",
        "memref.view %bytes[%c4][] : memref<99xi8> to memref<vector<16xf32>>",
    ],
)
def test_vector_view_of_scalars_has_scalar_alignment(view):
    text = f"""func.func @f(%bytes: memref<99xi8>, %floats: memref<16xf32>) {{
      %c4 = arith.constant 4 : index
      %view = {view}
      %alias = memref.expand_shape %view [] output_shape [1]
        : memref<vector<16xf32>> into memref<1xvector<16xf32>>
      %c0 = arith.constant 0 : index
      %row = memref.load %view[] : memref<vector<16xf32>>
      %sum = arith.addf %row, %row : vector<16xf32>
      memref.store %sum, %alias[%c0] : memref<1xvector<16xf32>>
      return
    }}"""
    assert apply_pipeline(text, "convert-to-llvm").count("alignment = 4") == 2


def test_buffer_of_vectors_has_at_least_their_alignment():
    text = """memref.global @g : memref<vector<16xf32>> = uninitialized {alignment = 4}
    func.func @f() {
      %stack = memref.alloca() {alignment = 4} : memref<vector<16xf32>>
      %heap = memref.alloc() {alignment = 4} : memref<vector<16xf32>>
      return
    }"""
    lowered_text = apply_pipeline(text, "finalize-memref-to-llvm")
    assert lowered_text.count("alignment = 64") == 2
    assert "llvm.mlir.constant(63 : i64)" in lowered_text


@pytest.mark.parametrize(
    "op",
    [
        "%r = math.erf %scalable : vector<[2]xf32>",
        "%r = memref.get_global @transposed : memref<2x2xi32, strided<[1, 2]>>",
        "%r = memref.atomic_rmw ori %bit, %bits[] : (i1, memref<i1>) -> i1",
        "%r = func.constant @on_tensors : (tensor<f32>) -> ()",
        "memref.copy %tiles, %tiles : memref<*xvector<[2]x[2]xf32>> to memref<*xvector<[2]x[2]xf32>>",
    ],
)
def test_op_without_llvm_equivalent_remains(op):
    text = f"""memref.global @transposed : memref<2x2xi32, strided<[1, 2]>> = dense<[[1, 2], [3, 4]]>
    func.func private @on_tensors(tensor<f32>)
    func.func @f(%scalable: vector<[2]xf32>, %bit: i1, %bits: memref<i1>,
                 %tiles: memref<*xvector<[2]x[2]xf32>>) {{
      {op}
      return
    }}"""
    lowered_text = apply_pipeline(text, "convert-to-llvm")
    assert "memref.global @transposed" in lowered_text
    assert op.removeprefix("%r = ").removeprefix("func.").split()[0] + " " in lowered_text
    assert "addressof" not in lowered_text


def test_unconverted_branch_passes_converted_operands():
    text = """func.func @f(%c: i1, %i: index, %t: tensor<4xf32>) -> index {
      cf.cond_br %c, ^exit(%i : index), ^other(%t : tensor<4xf32>)
    ^other(%u: tensor<4xf32>):
      cf.br ^exit(%i : index)
    ^exit(%j: index):
      return %j : index
    }"""
    [branch] = [op for op in transform_text(text, "convert-cf-to-llvm").walk() if op.name == "cf.cond_br"]
    assert list(map(str, branch.operand_types)) == ["i1", "i64", "tensor<4xf32>"]


def test_bilinear_resize_does_not_extrapolate_at_negative_offset():
    text, _ = build_function(
        "resize", "1x2x2x1xf16 [4,2,4,2] [-1,-1] [1,1]", "mode = BILINEAR", "1x4x4x1xf16"
    )
    [image] = run_text(apply_pipeline(text, TOSA_LOWERING), np.full((1, 2, 2, 1), 57344, np.float16))
    assert np.unique(image).tolist() == [57344]


@pytest.mark.parametrize(
    "case",
    [
        ("mul", "4xui32 4xui32 3:1xi8", "", "4xui32"),
        (
            "rescale",
            "4xi32 1024:1xi32 32:1xi8 0:1xi32 0:1xi32",
            RESCALE.replace("input_unsigned = false", "input_unsigned = true, per_channel = false"),
            "4xi32",
        ),
    ],
)
def test_scaling_of_wide_unsigned_integers_is_rejected(case):
    text, _ = build_function(*case)
    assert_rejected(text, "func.func(tosa-to-linalg)", "an unsigned input of fewer than 32 bits, but got 32")


def test_unsigned_tosa_indices_are_zero_extended():
    values = np.arange(200, dtype=np.int32).reshape(1, 200, 1)
    gather_text, _ = build_function("gather", "1x200x1xi32 150:1x1xui8", "", "1x1x1xi32")
    assert run_text(apply_pipeline(gather_text, TOSA_LOWERING), values) == [[[[150]]]]
    scatter_text, _ = build_function("scatter", "1x200x1xi32 150:1x1xui8 -1:1x1x1xi32", "", "1x200x1xi32")
    [result] = run_text(apply_pipeline(scatter_text, TOSA_LOWERING), values)
    assert result == np.where(values == 150, -1, values).tolist()


def test_unsigned_tosa_result_keeps_its_value():
    text, _ = build_function("clamp", "3xui8", "min_val = 130 : ui8, max_val = 200 : ui8", "3xui8")
    lowered_text = apply_pipeline(text, TOSA_LOWERING)
    assert run_text(lowered_text, np.uint8([1, 150, 255])) == [[130, 150, 200]]


@pytest.mark.parametrize("shape", [(), (1,), (1, 1)])
def test_unranked_tosa_condition_has_any_rank(shape):
    condition_type = f"tensor<{'1x' * len(shape)}i1>"
    text = f"""func.func @f(%c: {condition_type}, %a: tensor<i32>) -> tensor<i32> {{
      %unranked = tensor.cast %c : {condition_type} to tensor<*xi1>
      %r = "tosa.cond_if"(%unranked, %a) ({{
      ^bb0(%x: tensor<i32>):
        tosa.yield %x : tensor<i32>
      }}, {{
      ^bb0(%x: tensor<i32>):
        %y = tosa.abs %x : (tensor<i32>) -> tensor<i32>
        tosa.yield %y : tensor<i32>
      }}) : (tensor<*xi1>, tensor<i32>) -> tensor<i32>
      return %r : tensor<i32>
    }}"""
    lowered_text = apply_pipeline(text, "func.func(tosa-to-scf,tosa-to-linalg),one-shot-bufferize")
    assert run_text(lowered_text, np.full(shape, False), np.int32(-3)) == [3]


def test_executor_scales_product_beyond_64_bits():
    text, _ = build_function("mul", "1xui32 1xui32 40:1xi8", "", "1xui32")
    assert run_text(text, np.uint32([2**32 - 1]), np.uint32([2**32 - 1])) == [[2**24]]
