"""Dispatch formation and distribution preserve values on any workgroup grid."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.dispatches import (
    CLEANUP,
    FORM_DISPATCHES,
    OTHER_LINALG,
    PADDED,
    ROOTS,
    SLICES,
    TRANSPOSE_INTO_ITSELF,
    build_fusable_program,
    format_distribution_pass,
)
from support.modules import transform_text
from support.programs import tensor_programs
from support.structured import structured_ops, tile_sizes
from support.values import assert_preserves_values, assert_same_values

import pyopt
from pyopt import execute
from pyopt.debugging import enable_debug_dumps
from pyopt.execute.flow import on_grid
from pyopt.ir.diagnostics import handle_diagnostics


def count_ops(module, name):
    return sum(op.name == name for op in module.walk())


@given(st.data())
def test_distribution_preserves_values_on_any_grid(data):
    sample = data.draw(structured_ops())
    pipeline = f"{FORM_DISPATCHES},{format_distribution_pass(data.draw(tile_sizes(sample)))},{CLEANUP}"
    module = assert_preserves_values(sample.text, pipeline, inputs=sample.inputs)
    assert count_ops(module, "flow.dispatch.workgroups") == 1
    with on_grid(*data.draw(st.tuples(*[st.integers(1, 4)] * 3))):
        assert_same_values(sample.text, module, inputs=sample.inputs)


@given(tensor_programs(), st.sampled_from(["", f",{CLEANUP}"]), st.sampled_from(["", ",one-shot-bufferize"]))
def test_distribution_preserves_values_of_aliasing_tensors(text, cleanup, bufferize):
    bufferize = bufferize and bufferize + "{allow-return-allocs-from-loops}"
    assert_preserves_values(
        text, f"{FORM_DISPATCHES}{cleanup},{format_distribution_pass([2])}{cleanup}{bufferize}"
    )


@pytest.mark.parametrize(
    "text",
    [SLICES, PADDED, OTHER_LINALG, TRANSPOSE_INTO_ITSELF],
    ids=["slices", "pad", "others", "transpose"],
)
def test_every_dispatch_is_distributed(text):
    module = assert_preserves_values(
        text, f"{FORM_DISPATCHES},{CLEANUP},{format_distribution_pass([2, 2, 2, 2])}"
    )
    assert str(module).count("workgroup.id[0]") == count_ops(module, "flow.dispatch.workgroups") > 0


@pytest.mark.parametrize("root", ROOTS)
@pytest.mark.parametrize("workgroup_sizes", [[], [2, 2, 3, 2]], ids=["whole", "tiled"])
@pytest.mark.parametrize(
    ("root_init", "output", "dynamic"),
    [
        ("%zeros", "%empty", False),
        ("%zeros", "%empty", True),
        ("%zeros", "%zeros", False),
        ("%zeros", "%c", False),
        ("%zeros", "%d", True),
        ("%d", "%empty", False),
        ("%c", "%c", False),
    ],
)
def test_fused_dispatch_needs_no_allocation(root, workgroup_sizes, root_init, output, dynamic):
    distribution_pass = format_distribution_pass(workgroup_sizes)
    pipeline = f"{FORM_DISPATCHES},{CLEANUP},{distribution_pass},{CLEANUP},one-shot-bufferize"
    module = assert_preserves_values(build_fusable_program(root, root_init, output, dynamic), pipeline)
    (dispatch_op,) = [op for op in module.walk() if op.name == "flow.dispatch.workgroups"]
    assert count_ops(dispatch_op, "linalg.generic") == 2 + (root == "reduction")
    assert not any(
        isinstance(value_type, pyopt.ir.TensorType)
        for op in dispatch_op.body.walk()
        for value_type in op.result_types
    )
    assert count_ops(dispatch_op, "memref.alloc") == count_ops(dispatch_op, "memref.copy") == 0


MEMORY = "!flow.dispatch.tensor<readwrite:12xi32>"
EXECUTABLE = f"""
hal.executable @e {{
  hal.executable.variant @v, target = #hal.executable.target<"llvm", "elf"> {{
    hal.executable.entry_point @f layout(#hal.executable.layout<push_constants = 0, sets = []>)
    builtin.module {{
      func.func @f() {{
        %in = hal.interface.binding.subspan set(0) binding(0) type(storage_buffer) : {MEMORY}
        %out = hal.interface.binding.subspan set(0) binding(TARGET) type(storage_buffer) : {MEMORY}
        %x = flow.dispatch.tensor.load %in, offsets = [1], sizes = [5], strides = [2]
            : {MEMORY} -> tensor<5xi32>
        %e = tensor.empty() : tensor<5xi32>
        %y = linalg.add ins(%x, %x : tensor<5xi32>, tensor<5xi32>) outs(%e : tensor<5xi32>) -> tensor<5xi32>
        flow.dispatch.tensor.store %y, %out, offsets = [3], sizes = [5], strides = [2]
            : tensor<5xi32> -> {MEMORY}
        return
      }}
    }}
  }}
}}"""


def test_offsets_and_strides_are_composed():
    text = EXECUTABLE.replace("TARGET", "1")
    module = assert_preserves_values(text, format_distribution_pass([2]))
    assert count_ops(module, "scf.for") == 1
    shifted_module = pyopt.parse(text.replace("offsets = [3]", "offsets = [2]"))
    assert execute.compare(shifted_module, module, "e::v::f").status == "different"


def test_workgroups_that_would_race_are_rejected():
    module = pyopt.parse(EXECUTABLE.replace("TARGET", "0"))
    original_text = str(module)
    with pytest.raises(pyopt.PyoptError, match="another workgroup may overwrite"):
        pyopt.run_pipeline(module, format_distribution_pass([2]))
    assert str(module) == original_text


def test_load_that_store_overlaps_is_copied():
    module = assert_preserves_values(EXECUTABLE.replace("TARGET", "0"), "one-shot-bufferize")
    assert count_ops(module, "memref.copy") > 0


def test_overlapping_slice_copy_is_not_distributed():
    text = """func.func @f(%a: tensor<8xi32>) -> tensor<8xi32> {
      %s = tensor.extract_slice %a[0] [6] [1] : tensor<8xi32> to tensor<6xi32>
      %r = tensor.insert_slice %s into %a[2] [6] [1] : tensor<6xi32> into tensor<8xi32>
      return %r : tensor<8xi32>
    }"""
    diagnostics = []
    with handle_diagnostics(diagnostics.append):
        assert_preserves_values(text, f"{FORM_DISPATCHES},{format_distribution_pass([2])}")
    assert ["stays one workgroup" in diagnostic.message for diagnostic in diagnostics] == [True]


def test_executor_detects_workgroup_data_race():
    module = transform_text(
        build_fusable_program("reduction"), f"{FORM_DISPATCHES},{format_distribution_pass([2, 2])}"
    )
    racy_module = pyopt.parse(pyopt.to_text(module).replace("workgroup.id[0]", "workgroup.id[1]"))
    with pytest.raises(execute.UndefinedBehavior, match="write the same element"):
        execute.run(racy_module, "f", *[np.ones(shape) for shape in [(3, 3), *[(3, 5)] * 3]])


def test_debug_dumps_require_debug_flag(capsys):
    pipeline = f"{FORM_DISPATCHES},{format_distribution_pass([2])}"
    pyopt.run_pipeline(pyopt.parse(build_fusable_program("reduction")), pipeline)
    assert not capsys.readouterr().err
    with enable_debug_dumps(["tile-and-distribute-to-workgroups"]):
        pyopt.run_pipeline(pyopt.parse(build_fusable_program("reduction")), pipeline)
    _, tiled_dump, _, rewritten_dump = capsys.readouterr().err.split("--- After ")
    assert "UNKNOWN" not in tiled_dump
    assert "iter_args" in tiled_dump and "scf.for" in rewritten_dump and "iter_args" not in rewritten_dump
