"""An older release gets each gpu op in a form that it accepts, or an error that names what it lacks."""

import re

import pytest
from support.gpu import build_launch
from support.tools import run_mlir_opt

import pyopt

BUFFER = "memref<64xi32>"
LOAD = f"%x = memref.load %out[%c0] : {BUFFER}\n"
CLUSTERS = "gpu.launch clusters(%cx, %cy, %cz) in (%nx = %c1, %ny = %c1, %nz = %c1)"


def build_host_function(body):
    return f"func.func @f(%out: {BUFFER}, %x: i32, %unranked: memref<*xi32>) {{\n{body}\nreturn\n}}"


def build_shuffle(float_type):
    constant = f"%y = arith.constant 1.0 : {float_type}"
    return build_launch(f"{LOAD}{constant}\n%0:2 = gpu.shuffle up %y, %x, %x : {float_type}")


def build_mapped_loop(mapping):
    return build_host_function(f"scf.forall (%i) in (4) {{}} {{mapping = [{mapping}]}}")


def build_kernel(attributes="", launch_sizes=""):
    return f"""module attributes {{gpu.container_module}} {{
      gpu.module @kernels {{
        gpu.func @kernel(%x: index) kernel {attributes} {{ gpu.return }}
      }}
      func.func @f(%n: index) {{
        gpu.launch_func @kernels::@kernel {launch_sizes} blocks in (%n, %n, %n) threads in (%n, %n, %n)
            args(%n : index)
        return
      }}
    }}"""


# Each program, the first of the tested releases that can express it, and what earlier ones lack.
PROGRAMS = {
    "ids": (build_launch("%0 = gpu.global_id x\n%1 = gpu.lane_id\n%2 = gpu.subgroup_id : index"), 16, ""),
    "sizes": (build_launch("%0 = gpu.num_subgroups : index\n%1 = gpu.subgroup_size : index"), 16, ""),
    "shuffle": (build_launch(LOAD + "%0:2 = gpu.shuffle xor %x, %x, %x : i32\ngpu.barrier"), 16, ""),
    "wide shuffle": (build_shuffle("f64"), 19, "it takes i32 or f32"),
    "narrow shuffle": (build_shuffle("f16"), 22, "it takes i32"),
    "sum": (build_launch(LOAD + "%0 = gpu.all_reduce add %x uniform {} : (i32) -> i32"), 16, ""),
    "maximum": (build_launch(LOAD + "%0 = gpu.all_reduce maxui %x {} : (i32) -> i32"), 19, "gpu.all_reduce"),
    "memory": (
        build_host_function(f"""%ready = gpu.wait async
          %buffer, %allocated = gpu.alloc async [%ready] () : {BUFFER}
          gpu.memset %buffer, %x : {BUFFER}, i32
          gpu.memcpy %out, %buffer : {BUFFER}, {BUFFER}
          gpu.dealloc %buffer : {BUFFER}
          gpu.host_register %unranked : memref<*xi32>"""),
        16,
        "",
    ),
    "kernel": (build_kernel(), 16, ""),
    "unregister": (build_host_function("gpu.host_unregister %unranked : memref<*xi32>"), 19, "unregister"),
    "workgroup": (
        build_launch("", attributions="workgroup(%shared : memref<4xi32, #gpu.address_space<workgroup>>)"),
        19,
        "attributions",
    ),
    "cluster id": (build_launch("%0 = gpu.cluster_id x"), 19, "gpu.cluster_id"),
    "cluster launch": (build_launch("").replace("gpu.launch", CLUSTERS), 19, "cluster"),
    "cluster kernel": (build_kernel(launch_sizes="clusters in (%n, %n, %n)"), 19, "cluster"),
    "upper bound": (build_launch("%0 = gpu.thread_id x upper_bound 4"), 19, "upper_bound"),
    "block size": (
        build_kernel("attributes {known_block_size = array<i32: 1, 1, 1>}"),
        19,
        "known_block_size",
    ),
    "cluster size": (
        build_kernel("attributes {known_cluster_size = array<i32: 1, 1, 1>}"),
        22,
        "cluster_size",
    ),
    "thread mapping": (build_mapped_loop("#gpu.thread<x>"), 16, ""),
    "linear mapping": (build_mapped_loop("#gpu.thread<linear_dim_0>"), 19, "#gpu.thread:linear_dim"),
    "warp mapping": (build_mapped_loop("#gpu.warp<x>"), 19, "#gpu.warp"),
    "lane mapping": (build_mapped_loop("#gpu.lane<linear_dim_0>"), 22, "#gpu.lane"),
    "printf": (build_launch('gpu.printf "%d", %c0 : index'), 22, "gpu.printf"),
    "kernel name": (build_launch("", attributions="function(@named)"), 22, "function"),
}


@pytest.mark.parametrize("release", [16, 19])
@pytest.mark.parametrize("name", PROGRAMS)
def test_output_is_valid_or_rejected(name, release):
    text, first_release, missing_feature = PROGRAMS[name]
    module = pyopt.parse(text)
    if release >= first_release:
        assert "gpu." in run_mlir_opt(pyopt.to_text(module, release=release), release=release)
    else:
        with pytest.raises(pyopt.PyoptError, match=f"error: .*{missing_feature}"):
            pyopt.to_text(module, release=release)


@pytest.mark.parametrize("release", [16, 19])
def test_generic_form_round_trips_through_mlir_opt(release):
    text = f"{build_kernel()}\n{build_launch('')}"
    generic_text = pyopt.to_text(pyopt.parse(text), release=release, generic=True)
    upstream_text = run_mlir_opt(generic_text, "--mlir-print-op-generic", release=release)
    assert run_mlir_opt(pyopt.to_text(pyopt.parse(upstream_text), release=22)) == run_mlir_opt(text)


def test_generic_launch_without_properties_may_have_current_segments():
    module = pyopt.parse(f"{build_kernel()}\n{build_launch('')}")
    generic_text = pyopt.to_text(module, generic=True)
    text = re.sub(r"(gpu.launch_func.*)<(\{.*\})>", r"\1\2", generic_text)
    assert text != generic_text
    assert str(pyopt.parse(text)) == str(module)
