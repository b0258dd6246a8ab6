"""Tests the PTX output. `ptxas` is part of the CUDA toolkit, so its checks are optional, also in CI."""

import shutil
import subprocess

import pytest
from support.gpu import EXAMPLES_DIRECTORY, OUTLINE, build_launch
from support.modules import transform_text
from support.tools import run_mlir_opt

import pyopt
from pyopt.backend.ptx import emit_ptx
from pyopt.backend.ptx_shared_memory import measure_shared_bytes

BUFFER = "memref<64xf32>"
LOAD = f"%x = memref.load %out[%thread] : {BUFFER}\n"
STORE = f"\nmemref.store %y, %out[%thread] : {BUFFER}"
needs_toolkit = pytest.mark.skipif(shutil.which("ptxas") is None, reason="ptxas is not installed")


def outline(text, pipeline="gpu-kernel-outlining"):
    return transform_text(text, pipeline)


def compile_launch(body, buffer_type=BUFFER, **options):
    return emit_ptx(outline(build_launch(body, buffer_type=buffer_type, **options)), "sm_90")


def assert_assembles(ptx, directory):
    if shutil.which("ptxas"):
        (directory / "kernel.ptx").write_text(ptx)
        subprocess.run(["ptxas", "-arch=sm_90", "-O0", "kernel.ptx"], cwd=directory, check=True, timeout=60)


@pytest.mark.parametrize("name", ["row_sum", "column_sum", "matmul"])
def test_example_assembles(name, tmp_path):
    module = outline((EXAMPLES_DIRECTORY / f"gpu_{name}.mlir").read_text(), OUTLINE)
    text = str(module)
    ptx = emit_ptx(module, "sm_90")
    assert str(module) == text
    assert f".entry {name}_kernel(" in ptx
    assert_assembles(ptx, tmp_path)


def test_outlined_example_is_valid_upstream():
    module = outline((EXAMPLES_DIRECTORY / "gpu_row_sum.mlir").read_text(), OUTLINE)
    assert "row_sum_kernel" in run_mlir_opt(str(module), "--gpu-lower-to-nvvm-pipeline=cubin-format=isa")


@pytest.mark.parametrize(
    ("body", "instruction"),
    [
        ("%y = math.exp %x : f32", "fma.rn.f32"),
        ("%y = math.sqrt %x : f32", "sqrt.rn.f32"),
        pytest.param("%y, %z = math.sincos %x : f32", "fma.rn.f32", marks=needs_toolkit),
        pytest.param("%y = arith.remf %x, %x : f32", "abs.f32", marks=needs_toolkit),
        ("%y = gpu.all_reduce maximumf %x {} : (f32) -> f32", "bar.sync"),
        ("%n = arith.constant 4 : i32\n%y, %valid = gpu.shuffle down %x, %n, %n : f32", "shfl.sync.idx"),
        ('%y = arith.negf %x : f32\ngpu.printf "%f %ld", %x, %thread : f32, index', "vprintf"),
        (
            f"%copy = memref.alloc() : {BUFFER}\nmemref.copy %out, %copy : {BUFFER} to {BUFFER}\n"
            f"%y = memref.load %copy[%thread] : {BUFFER}",
            "ld.local",
        ),
    ],
)
def test_op_compiles(body, instruction, tmp_path):
    ptx = compile_launch(LOAD + body + STORE)
    assert instruction in ptx
    assert_assembles(ptx, tmp_path)


def test_dynamic_metadata_becomes_parameters(tmp_path):
    buffer_type = "memref<?xf32, strided<[?]>>"
    body = f"%x = arith.constant 1.0 : f32\nmemref.store %x, %out[%thread] : {buffer_type}"
    ptx = compile_launch(body, buffer_type, blocks=3)
    assert ptx.splitlines()[:6] == [
        "// kernel f_kernel",
        "//   grid: 3, 1, 1",
        "//   block: 4, 1, 1",
        f"//   parameter 0: ptr (host argument 0, {buffer_type})",
        "//   parameter 1: i64 (size 0 of host argument 0)",
        "//   parameter 2: i64 (stride 0 of host argument 0)",
    ]
    assert_assembles(ptx, tmp_path)


def test_excess_workgroup_memory_fails():
    shared = "memref<20000xf32, #gpu.address_space<workgroup>>"
    body = (
        f"memref.store %x, %shared[%thread] : {shared}\ngpu.barrier\n%y = memref.load %shared[%c1] : {shared}"
    )
    with pytest.raises(pyopt.PyoptError, match="at most 49152 bytes of workgroup memory, but got 80000"):
        compile_launch(LOAD + body + STORE, attributions=f"workgroup(%shared : {shared})")


@pytest.mark.parametrize(
    ("text", "chip", "message"),
    [
        ("", "sm_90", "at least one"),
        ("", "gfx90a", "expected a chip"),
        (build_launch(""), "sm_90", "outlined"),
    ],
)
def test_invalid_input_fails(text, chip, message):
    with pytest.raises(pyopt.PyoptError, match=message):
        emit_ptx(pyopt.parse(text), chip)


def test_workgroup_global_counts_for_each_kernel_that_uses_it():
    shared = "memref<8000xf32, #gpu.address_space<workgroup>>"

    def compile_kernels(*global_pairs):
        globals_text = "\n".join(f'memref.global "private" @{name} : {shared}' for name in "ab")
        kernels_text = "\n".join(
            f"""gpu.func @kernel{index}(%out: {BUFFER}) kernel {{
              %thread = gpu.thread_id x
              %source = memref.get_global @{source} : {shared}
              %target = memref.get_global @{target} : {shared}
              {LOAD} memref.store %x, %target[%thread] : {shared}
              gpu.barrier
              %y = memref.load %source[%thread] : {shared} {STORE}
              gpu.return
            }}"""
            for index, (source, target) in enumerate(global_pairs)
        )
        return emit_ptx(pyopt.parse(f"gpu.module @kernels {{ {globals_text} {kernels_text} }}"), "sm_90")

    assert set(measure_shared_bytes(compile_kernels("aa", "aa", "bb", "bb")).values()) == {32000}
    with pytest.raises(pyopt.PyoptError, match="at most 49152 bytes of workgroup memory, but got 64000"):
        compile_kernels("ab", "ba")


def test_shared_memory_of_a_callee_counts_once():
    ptx = """.func (.param .b32 result) helper
(
  .param .b32 helper_param_0
)
;
.shared .align 16 .b8 tile[100];
.visible .entry kernel(
  .param .u64 kernel_param_0
)
.reqntid 4, 1, 1
{
  .shared .align 4 .f32 scalar;
  mov.b64 %rd1, tile;
  { // callseq 0
  call.uni (result), helper, (param0);
  }
}
.func (.param .b32 result) helper(
  .param .b32 helper_param_0
)
{
  .shared .align 16 .b8 scratch[20];
  mov.b64 %rd1, tile;
}"""
    assert measure_shared_bytes(ptx) == {"kernel": 124, "helper": 120}
