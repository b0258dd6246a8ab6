"""The options and the less common patterns of the conversions to LLVM preserve values."""

import pytest
from support.tools import run_lowered, run_with_pyopt_lowering
from support.values import run_text

import pyopt

MATMUL = """
func.func @create() -> memref<2x2xf32> {
  %c0 = arith.constant 0 : index
  %rows = arith.constant dense<[[1.0, 2.0], [3.0, 4.0]]> : vector<2x2xf32>
  %buffer = memref.alloc() {alignment = 4096} : memref<2x2xf32>
  vector.store %rows, %buffer[%c0, %c0] : memref<2x2xf32>, vector<2x2xf32>
  return %buffer : memref<2x2xf32>
}
func.func @main() {
  %c0 = arith.constant 0 : index
  %buffer = call @create() : () -> memref<2x2xf32>
  %a = vector.load %buffer[%c0, %c0] : memref<2x2xf32>, vector<2x2xf32>
  memref.dealloc %buffer : memref<2x2xf32>
  %b = vector.transpose %a, [1, 0] : vector<2x2xf32> to vector<2x2xf32>
  %c = vector.contract {iterator_types = ["parallel", "parallel", "reduction"], indexing_maps = [
    affine_map<(i, j, k) -> (i, k)>, affine_map<(i, j, k) -> (k, j)>, affine_map<(i, j, k) -> (i, j)>]}
    %a, %b, %a : vector<2x2xf32>, vector<2x2xf32> into vector<2x2xf32>
  vector.print %c : vector<2x2xf32>
  return
}"""
BARE_POINTERS = "convert-func-to-llvm{use-bare-ptr-memref-call-conv}"


@pytest.mark.parametrize(
    "pipeline",
    [
        "test-lower-to-llvm{reassociate-fp-reductions}",
        "convert-vector-to-llvm{vector-contract-lowering=parallelarith use-vector-alignment}",
        "convert-vector-to-llvm{vector-contract-lowering=outerproduct}",
        "convert-vector-to-llvm{vector-transpose-lowering=shuffle16x16}",
        BARE_POINTERS,
        f"finalize-memref-to-llvm{{use-aligned-alloc}},{BARE_POINTERS}",
    ],
)
def test_option_preserves_values(pipeline):
    assert run_with_pyopt_lowering(MATMUL, before=pipeline) == "( ( 6, 13 ), ( 14, 29 ) )\n"


def test_free_of_realigned_bare_pointer_is_rejected():
    with pytest.raises(pyopt.PyoptError, match="use-aligned-alloc"):
        pyopt.run_pipeline(pyopt.parse(MATMUL), f"finalize-memref-to-llvm,{BARE_POINTERS}")


@pytest.mark.parametrize("mode", ["to_nearest_even", "downward", "upward", "toward_zero", "to_nearest_away"])
def test_truncf_applies_rounding_mode(mode):
    magnitudes = [0.0, 1.0, 0.1, 1 + 2**-24, 1 + 3 * 2**-24, 1 + 2**-30, 2.0**-150, 1e-60, 1e39, 1e300]
    values = ", ".join([f"{sign * magnitude:.17e}" for magnitude in magnitudes for sign in (1, -1)])
    text = f"""func.func @truncate() -> vector<20xi32> {{
      %wide = arith.constant dense<[{values}]> : vector<20xf64>
      %narrow = arith.truncf %wide {mode} : vector<20xf64> to vector<20xf32>
      %bits = arith.bitcast %narrow : vector<20xf32> to vector<20xi32>
      return %bits : vector<20xi32>
    }}"""
    main_function = """func.func @main() {
      %bits = call @truncate() : () -> vector<20xi32>
      vector.print %bits : vector<20xi32>
      return
    }"""
    [expected] = run_text(text)
    assert run_with_pyopt_lowering(text + main_function) == f"( {', '.join(map(str, expected))} )\n"


def test_unranked_reshape_and_memory_space_cast():
    module = pyopt.parse("""
    memref.global @data : memref<6xi32> = dense<[10, 11, 12, 13, 14, 15]>
    memref.global @shape : memref<3xi32> = dense<[1, 2, 3]>
    func.func @main() {
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %data = memref.get_global @data : memref<6xi32>
      %static_shape = memref.get_global @shape : memref<3xi32>
      %shape = memref.cast %static_shape : memref<3xi32> to memref<?xi32>
      %unranked = memref.reshape %data(%shape) : (memref<6xi32>, memref<?xi32>) -> memref<*xi32>
      %cast = memref.memory_space_cast %unranked : memref<*xi32> to memref<*xi32, 1>
      %ranked = memref.cast %cast : memref<*xi32, 1> to memref<?x?x?xi32, 1>
      %element = memref.load %ranked[%c0, %c1, %c1] : memref<?x?x?xi32, 1>
      %size = memref.dim %ranked, %c1 : memref<?x?x?xi32, 1>
      vector.print %element : i32
      vector.print %size : index
      return
    }""")
    pyopt.run_pipeline(module, "convert-to-llvm")
    assert run_lowered(str(module)).split() == ["14", "2"]
