"""Lowered vector code computes correct values natively, where layout and alignment matter."""

import pytest
from support.tools import run_with_mlir_lowering, run_with_pyopt_lowering
from support.values import ANY, append_transform_sequence

import pyopt

SCHEDULE = "transform-interpreter,test-transform-dialect-erase-schedule"


def build_program(element_type, body):
    """Return a `@main` that initializes `%a`, `%b` and `%c`, runs `body`, and prints `%c`."""
    memref_type = f"memref<3x3x{element_type}>"
    loop_header = "scf.for %i = %c0 to %c3 step %c1 { scf.for %j = %c0 to %c3 step %c1 {"
    return f"""func.func @main() {{
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %c3 = arith.constant 3 : index
      %a = memref.alloc() : {memref_type}
      %b = memref.alloc() : {memref_type}
      %c = memref.alloc() : {memref_type}
      {loop_header}
        %row = arith.muli %i, %c3 : index
        %at = arith.addi %row, %j : index
        %x = arith.index_cast %at : index to {element_type}
        %y = arith.index_cast %i : index to {element_type}
        memref.store %x, %a[%i, %j] : {memref_type}
        memref.store %x, %b[%j, %i] : {memref_type}
        memref.store %y, %c[%i, %j] : {memref_type}
      }}}}
      {body.replace("TYPE", memref_type).replace("LANE", element_type)}
      {loop_header}
        %x = memref.load %c[%i, %j] : {memref_type}
        %wide = arith.extui %x : {element_type} to i64
        vector.print %wide : i64
      }}}}
      return
    }}"""


@pytest.mark.parametrize(("element_type", "sizes"), [("i32", [4, 5, 3]), ("i1", [3, 3, 4])])
def test_masked_matmul_matches_mlir_lowering(element_type, sizes):
    text = build_program(element_type, "linalg.matmul ins(%a, %b : TYPE, TYPE) outs(%c : TYPE)")
    transform_op = f"transform.structured.vectorize %op vector_sizes {sizes} : {ANY}"
    assert run_with_pyopt_lowering(
        append_transform_sequence(text, transform_op), before=SCHEDULE
    ) == run_with_mlir_lowering(text)


@pytest.mark.parametrize("strategy", ["linalg-copy", "vector-transfer"])
def test_split_transfers_support_odd_row_length(strategy):
    body = """%pad = arith.constant 77 : LANE
      %v = vector.transfer_read %a[%c1, %c1], %pad : TYPE, vector<2x3xLANE>
      vector.transfer_write %v, %c[%c0, %c1] : vector<2x3xLANE>, TYPE
      %w = vector.transfer_read %b[%c3, %c1], %pad : TYPE, vector<1x3xLANE>
      vector.transfer_write %w, %c[%c1, %c1] : vector<1x3xLANE>, TYPE"""
    transform_ops = f"""%f = transform.structured.match ops{{["func.func"]}} in %root : ({ANY}) -> {ANY}
    transform.apply_patterns to %f {{
      transform.apply_patterns.vector.split_transfer_full_partial split_transfer_strategy = "{strategy}"
    }} : {ANY}"""
    output = run_with_pyopt_lowering(
        append_transform_sequence(build_program("i32", body), transform_ops), before=SCHEDULE
    )
    assert list(map(int, output.split())) == [0, 4, 5, 1, 77, 77, 2, 2, 2]


def test_native_backend_rejects_scalable_vectors():
    pytest.importorskip("llvmlite")
    module = pyopt.parse("func.func @f() -> index {\n%scale = vector.vscale\nreturn %scale : index\n}")
    with pytest.raises(pyopt.PyoptError, match="scalable vector"):
        pyopt.compile_function(module, "f")()
