"""Mapping and outlining reject a launch whose meaning they would change, and accept similar ones."""

import pytest
from support.gpu import build_launch
from support.values import ANY, append_transform_sequence, assert_preserves_values

import pyopt

OUT = "memref<64xi32>"
PRIVATE = "memref<4xi32, #gpu.address_space<private>>"
TO_THREADS = "map_nested_forall_to_threads %launch block_dims = [4, 1, 1]"
TO_BLOCKS = "map_forall_to_blocks %launch"
CALLEES = f"""func.func private @synchronize() {{
  gpu.barrier
  return
}}
func.func private @store_id(%out: {OUT}) {{
  %id = gpu.thread_id x
  %x = arith.index_cast %id : index to i32
  memref.store %x, %out[%id] : {OUT}
  return
}}
"""


def build_loop(body, unit="thread", trip_count=4):
    """Return a loop over `unit` in which `%i` is the induction variable, and `%value` is that as an `i32`."""
    return f"""scf.forall (%i) in ({trip_count}) {{
      %value = arith.index_cast %i : index to i32
      {body}
    }} {{mapping = [#gpu.{unit}<x>]}}
    """


def build_strided_store(id_name):
    return f"""%index = affine.apply affine_map<(d0, d1) -> (d0 * 4 + d1)>({id_name}, %i)
    memref.store %value, %out[%index] : {OUT}"""


def build_program(body, transform_op=TO_THREADS, **launch_options):
    return append_transform_sequence(
        CALLEES + build_launch(body, **launch_options),
        f"""%launch = transform.structured.match ops{{["gpu.launch"]}} in %root : ({ANY}) -> {ANY}
        transform.gpu.{transform_op} : ({ANY}) -> {ANY}""",
    )


WITH_PRIVATE_BUFFER = {"threads": 1, "attributions": f"private(%buffer : {PRIVATE})"}
STORE_OUT = f"memref.store %value, %out[%i] : {OUT}"
STORE_PRIVATE = f"memref.store %value, %buffer[%i] : {PRIVATE}\n"
COPY_PRIVATE = f"%x = memref.load %buffer[%c1] : {PRIVATE}\nmemref.store %x, %out[%i] : {OUT}"
IS_FIRST = "%is_first = arith.cmpi eq, %thread, %c0 : index\n"
CALL_BARRIER = "func.call @synchronize() : () -> ()"

REJECTED_PROGRAMS = {
    "private_buffer_filled_by_one_thread": (
        build_program(
            f"%seven = arith.constant 7 : i32\nlinalg.fill ins(%seven : i32) outs(%buffer : {PRIVATE})\n"
            + build_loop(COPY_PRIVATE),
            **WITH_PRIVATE_BUFFER,
        ),
        "its own copy",
    ),
    "private_buffer_between_loops": (
        build_program(build_loop(STORE_PRIVATE) + build_loop(COPY_PRIVATE), **WITH_PRIVATE_BUFFER),
        "its own copy",
    ),
    "allocation_of_thread_dependent_code": (
        build_program(
            f"%buffer = memref.alloca() : {PRIVATE}\n"
            + build_loop(STORE_PRIVATE)
            + COPY_PRIVATE.replace("%i", "%thread")
        ),
        "its own copy",
    ),
    "divergent_if": (
        build_program(f"{IS_FIRST} scf.if %is_first {{ {build_loop(STORE_OUT)} }}"),
        "all threads to reach",
    ),
    "divergent_for": (
        build_program(f"scf.for %j = %thread to %c1 step %c1 {{ {build_loop(STORE_OUT)} }}"),
        "all threads to reach",
    ),
    "divergent_branch": (
        build_program(
            f"{IS_FIRST} cf.cond_br %is_first, ^loop, ^exit\n"
            f"^loop: {build_loop(STORE_OUT)} cf.br ^exit\n^exit:"
        ),
        "all threads to reach",
    ),
    "thread_id_in_loop": (build_program(build_loop(build_strided_store("%thread"))), "same in all threads"),
    "block_id_in_loop": (
        build_program(build_loop(build_strided_store("%block"), "block"), TO_BLOCKS, blocks=2, threads=1),
        "same in all blocks",
    ),
    "called_barrier_in_partial_loop": (
        build_program(build_loop(CALL_BARRIER, trip_count=2), threads=1),
        "an iteration for each thread",
    ),
    "called_barrier_outside_loops": (build_program(CALL_BARRIER, threads=1), "executes a 'gpu.barrier'"),
}


@pytest.mark.parametrize("name", REJECTED_PROGRAMS)
def test_unsound_mapping_fails_before_editing(name):
    text, message = REJECTED_PROGRAMS[name]
    module = pyopt.parse(text)
    with pytest.raises(pyopt.PyoptError, match=message):
        pyopt.run_pipeline(module, "transform-interpreter")
    assert str(module) == str(pyopt.parse(text))


def test_call_that_reads_thread_id_runs_on_all_threads():
    text = build_program(f"func.call @store_id(%out) : ({OUT}) -> ()")
    assert_preserves_values(text, "transform-interpreter")


def test_private_buffer_of_one_loop_is_accepted():
    body = build_loop(STORE_PRIVATE + COPY_PRIVATE.replace("%c1", "%i"))
    assert_preserves_values(build_program(body, **WITH_PRIVATE_BUFFER), "transform-interpreter")


def test_thread_dependent_iter_arg_is_not_divergent_control_flow():
    body = f"""%sum = scf.for %j = %c0 to %c1 step %c1 iter_args(%partial_sum = %thread) -> index {{
      {build_loop("%index = arith.addi %i, %j : index")}
      scf.yield %partial_sum : index
    }}"""
    assert "scf.forall" not in str(assert_preserves_values(build_program(body), "transform-interpreter"))


def test_deallocation_of_selected_workgroup_buffer_is_erased():
    body = f"""%a = memref.alloc() : {OUT}
    %b = memref.alloc() : {OUT}
    %is_first = arith.cmpi eq, %block, %c0 : index
    %selected = arith.select %is_first, %a, %b : {OUT}
    memref.dealloc %selected : {OUT}"""
    module = assert_preserves_values(build_program(body, threads=1), "transform-interpreter")
    assert "memref.dealloc" not in str(module)


def test_outlining_into_existing_module_requires_equal_definitions():
    def build_module(device_constant):
        callee = "func.func private @get() -> i32 {{\n%x = arith.constant {} : i32\nreturn %x : i32\n}}\n"
        body = f"%x = func.call @get() : () -> i32\nmemref.store %x, %out[%thread] : {OUT}"
        launch = build_launch(body, attributions="module(@kernels)")
        return f"{callee.format(1)}gpu.module @kernels {{ {callee.format(device_constant)} }}\n{launch}"

    assert_preserves_values(build_module(1), "gpu-kernel-outlining")
    with pytest.raises(pyopt.PyoptError, match="another definition"):
        pyopt.run_pipeline(pyopt.parse(build_module(2)), "gpu-kernel-outlining")
