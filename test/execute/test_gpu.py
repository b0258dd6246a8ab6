"""Tests the execution of launches: barriers, collectives, races and divergence."""

import numpy as np
import pytest
from support.gpu import build_launch
from support.values import run_text

import pyopt

ID = "%id = arith.index_cast %thread : index to i32\n"
SHARED = "memref<4xi32, #gpu.address_space<workgroup>>"
STORE_RESULT = "\nmemref.store %result, %out[%thread] : memref<64xi32>"
STORE_FIRST = "memref.store %id, %out[%c0] : memref<64xi32>\n"
LOAD_FIRST = "%first = memref.load %out[%c0] : memref<64xi32>\n"


def run_launch(body, **options):
    return run_text(build_launch(ID + body, **options), np.zeros(64, np.int32))[0]


def guard(index, expected, body):
    return f"%is_selected = arith.cmpi eq, {index}, {expected} : index\nscf.if %is_selected {{ {body} }}\n"


def build_rotation(barrier):
    return f"""memref.store %id, %shared[%thread] : {SHARED}
    {barrier}
    %next = affine.apply affine_map<(i) -> ((i + 1) mod 4)>(%thread)
    %result = memref.load %shared[%next] : {SHARED} {STORE_RESULT}"""


def test_barrier_orders_workgroup_accesses():
    assert run_launch(build_rotation("gpu.barrier"), attributions=f"workgroup(%shared : {SHARED})")[:4] == [
        1,
        2,
        3,
        0,
    ]


def test_missing_barrier_is_race():
    with pytest.raises(pyopt.PyoptError, match="thread 1 writes an element that thread 0 reads"):
        run_launch(build_rotation(""), attributions=f"workgroup(%shared : {SHARED})")


@pytest.mark.parametrize(
    ("body", "blocks", "threads", "message"),
    [
        (STORE_FIRST, 1, 2, "thread 1 writes an element that thread 0 writes"),
        (
            guard("%thread", "%c0", STORE_FIRST) + LOAD_FIRST,
            1,
            2,
            "thread 1 reads an element that thread 0 writes",
        ),
        (
            LOAD_FIRST + guard("%thread", "%c1", STORE_FIRST),
            1,
            2,
            "thread 1 writes an element that thread 0 reads",
        ),
        (STORE_FIRST + "gpu.barrier", 2, 1, "writes an element that another block writes"),
        (
            LOAD_FIRST + guard("%block", "%c1", STORE_FIRST),
            2,
            1,
            "writes an element that another block reads",
        ),
        (guard("%thread", "%c0", "gpu.barrier"), 1, 2, "divergent 'gpu.barrier'.* thread 1 has returned"),
        (guard("%thread", "%c0", "gpu.barrier") + "gpu.barrier", 1, 2, "thread 1 waits elsewhere"),
    ],
)
def test_undefined_launch_is_reported(body, blocks, threads, message):
    with pytest.raises(pyopt.PyoptError, match=message):
        run_launch(body, blocks=blocks, threads=threads)


def test_atomics_do_not_race():
    body = "%old = memref.atomic_rmw addi %id, %out[%c0] : (i32, memref<64xi32>) -> i32"
    assert run_launch(body, blocks=3)[0] == 18


@pytest.mark.parametrize(
    "reduction",
    ["add %id {}", "%id { ^bb0(%a: i32, %b: i32): %sum = arith.addi %a, %b : i32  gpu.yield %sum : i32 }"],
)
def test_all_reduce_covers_block(reduction):
    body = f"%result = gpu.all_reduce {reduction} : (i32) -> i32 {STORE_RESULT}"
    assert run_launch(body, threads=37)[:38] == [sum(range(37))] * 37 + [0]


@pytest.mark.parametrize(
    ("mode", "get_source"),
    [("xor", lambda i: i ^ 3), ("up", lambda i: i - 3), ("down", lambda i: i + 3), ("idx", lambda i: 3)],
)
def test_shuffle_stays_in_warp(mode, get_source):
    body = f"""%offset = arith.constant 3 : i32
    %width = arith.constant 32 : i32
    %value, %valid = gpu.shuffle {mode} %id, %offset, %width : i32
    %result = arith.select %valid, %value, %width : i32 {STORE_RESULT}"""
    source_lanes = [get_source(lane) for lane in range(32)]
    assert run_launch(body, threads=64) == [
        warp_start + i if 0 <= i < 32 else 32 for warp_start in (0, 32) for i in source_lanes
    ]


def test_device_memory_round_trip():
    text = """func.func @f(%out: memref<2xi32>, %value: i32) -> memref<2xi32> {
      %start = gpu.wait async
      %device, %allocated = gpu.alloc async [%start] () : memref<2xi32>
      %filled = gpu.memset async [%allocated] %device, %value : memref<2xi32>, i32
      gpu.wait [%filled]
      gpu.memcpy %out, %device : memref<2xi32>, memref<2xi32>
      gpu.dealloc %device : memref<2xi32>
      return %out : memref<2xi32>
    }"""
    assert run_text(text, np.zeros(2, np.int32), 7) == [[7, 7]]


@pytest.mark.parametrize("conversion", ["%d", "%lu", "%x", "%c"])
def test_printf_rejects_a_float_for_an_integer_conversion(conversion):
    with pytest.raises(pyopt.PyoptError, match=rf"expected an integer for '{conversion}', but got 0\.5"):
        run_launch(f'%half = arith.constant 0.5 : f32\ngpu.printf "{conversion}", %half : f32')


def test_printf_formats_like_c(capsys):
    run_launch(
        '%half = arith.constant 0.5 : f32\ngpu.printf "%02d %.2f%%\\n", %id, %half : i32, f32', threads=2
    )
    assert capsys.readouterr().out == "00 0.50%\n01 0.50%\n"
