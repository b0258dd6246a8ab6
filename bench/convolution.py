"""A convolution, tiled twice and vectorized: the speed of its code, and the time to compile it.

    python bench/convolution.py

Needs mlir-opt-22 and mlir-runner-22. Each program checks its values against NumPy's before it is timed.
"""

import shutil
import statistics
import subprocess
import sys
from pathlib import Path

import numpy as np
from processes import ENVIRONMENT, measure_median_seconds, write_file

SHAPES = {"image": (8, 18, 18, 32), "filters": (3, 3, 32, 64), "output": (8, 16, 16, 64)}
TILINGS = [[1, 32, 32, 32, 1, 3, 64], [1, 1, 8, 32, 1, 1, 8]]
FLOPS = 2 * np.prod(SHAPES["output"]) * np.prod(SHAPES["filters"][:3])
CALLS, ROUNDS = 40, 7
IMAGE, FILTERS, OUTPUT = [f"tensor<{'x'.join(map(str, shape))}xf32>" for shape in SHAPES.values()]
ANY_OP = "!transform.any_op"
LOWERING = """--convert-vector-to-scf --convert-linalg-to-loops --canonicalize --expand-strided-metadata
--lower-affine --convert-scf-to-cf --convert-vector-to-llvm --convert-math-to-llvm --finalize-memref-to-llvm
--convert-func-to-llvm --convert-arith-to-llvm --convert-cf-to-llvm --convert-ub-to-llvm
--reconcile-unrealized-casts"""
UPSTREAM_FLAGS = ["--transform-interpreter", "--test-transform-dialect-erase-schedule", *LOWERING.split()]
IREE_2022_FLAGS = ["--linalg-interp-transforms", "--linalg-drop-schedule"]


def compute_element(i, j, k, n):
    """Return a small integer for `i`, `j`, `k` and `n`, so that float sums are exact in any order."""
    return (3 * i + 5 * j + 7 * k + 11 * n) % 13 - 6


def compute_expected_checksum():
    image, filters, output = [np.fromfunction(compute_element, shape) for shape in SHAPES.values()]
    windows = np.lib.stride_tricks.sliding_window_view(image, filters.shape[:2], axis=(1, 2))
    result = output + np.einsum("nyxcij,ijcf->nyxf", windows, filters)
    return int((result.ravel() * np.arange(result.size)).sum())


def format_loop_nest(shape, body):
    bounds = "".join(f"affine.for %{name} = 0 to {size} {{ " for name, size in zip("ijkn", shape))
    return f"{bounds}{body} {'}' * len(shape)}"


def format_tensor_initialization(name, tensor):
    buffer = tensor.replace("tensor", "memref")
    store = f"""
      %at = affine.apply affine_map<(i, j, k, n) -> ((3 * i + 5 * j + 7 * k + 11 * n) mod 13 - 6)>
          (%i, %j, %k, %n)
      %integer = arith.index_cast %at : index to i32
      %x = arith.sitofp %integer : i32 to f32
      memref.store %x, %{name}_buffer[%i, %j, %k, %n] : {buffer}"""
    return f"""
    %{name}_buffer = memref.alloc() {{alignment = 64}} : {buffer}
    {format_loop_nest(SHAPES[name], store)}
    %{name} = bufferization.to_tensor %{name}_buffer restrict writable : {buffer} to {tensor}"""


def generate_payload(arg_attrs=""):
    """Return the payload with `arg_attrs`. Its `main` prints one call's checksum, then later calls' times."""
    tensor_types = zip(SHAPES, (IMAGE, FILTERS, OUTPUT))
    arguments = ", ".join(f"%{name}: {tensor_type} {arg_attrs}" for name, tensor_type in tensor_types)
    call = f"func.call @convolve(%image, %filters, {{}}) : ({IMAGE}, {FILTERS}, {OUTPUT}) -> {OUTPUT}"
    add_to_checksum = f"""
      %x = tensor.extract %first[%i, %j, %k, %n] : {OUTPUT}
      %flat = affine.linearize_index [%i, %j, %k, %n] by {SHAPES["output"]} : index
      %weight = arith.index_cast %flat : index to i64
      %integer = arith.fptosi %x : f32 to i64
      %term = arith.muli %integer, %weight : i64
      %old = memref.load %checksum[] : memref<i64>
      %new = arith.addi %old, %term : i64
      memref.store %new, %checksum[] : memref<i64>"""
    return f"""
  func.func @convolve({arguments})
      -> {OUTPUT} attributes {{no_inline}} {{
    %r = linalg.conv_2d_nhwc_hwcf ins(%image, %filters : {IMAGE}, {FILTERS})
        outs(%output : {OUTPUT}) -> {OUTPUT}
    return %r : {OUTPUT}
  }}
  func.func private @rtclock() -> f64
  func.func @main() {{
    {"".join(map(format_tensor_initialization, SHAPES, (IMAGE, FILTERS, OUTPUT)))}
    %first = {call.format("%output")}
    %zero = arith.constant 0 : i64
    %checksum = memref.alloca() : memref<i64>
    memref.store %zero, %checksum[] : memref<i64>
    {format_loop_nest(SHAPES["output"], add_to_checksum)}
    %total = memref.load %checksum[] : memref<i64>
    vector.print %total : i64
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %calls = arith.constant {CALLS} : index
    %last = scf.for %call = %c0 to %calls step %c1 iter_args(%sum = %first) -> {OUTPUT} {{
      %start = func.call @rtclock() : () -> f64
      %next = {call.format("%sum")}
      %end = func.call @rtclock() : () -> f64
      %seconds = arith.subf %end, %start : f64
      vector.print %seconds : f64
      scf.yield %next : {OUTPUT}
    }}
    return
  }}"""


def generate_iree_2022_module():
    transform_ops = []
    for tiling_level, sizes in enumerate(TILINGS):
        transform_ops += [f"%op{tiling_level} = match @convolution"]
        transform_ops += [
            f"%tile{tiling_level}, %loops{tiling_level}:7 = tile %op{tiling_level} {{sizes = {sizes}}}"
        ]
        transform_ops += [f"peel_loop %loops{tiling_level}#{loop}" for loop in range(7)]
    transform_ops += ["decompose", "vectorize {vectorize_padding = true}", "bufferize"]
    transform_ops += [
        f"lower_vectors {{stages = {list(range(1, last_stage + 1))}}}" for last_stage in range(1, 8)
    ]
    body = "\n    ".join([*transform_ops, "lower_to_llvm"])
    return f"""{generate_payload("{linalg.buffer_layout = affine_map<(i, j, k, n) -> (i, j, k, n)>}")}
  pdl.pattern @convolution : benefit(1) {{
    %operands = operands
    %types = types
    %op = operation "linalg.conv_2d_nhwc_hwcf"(%operands : !pdl.range<value>) -> (%types : !pdl.range<type>)
    rewrite %op with "iree_linalg_transform.apply"
  }}
  iree_linalg_transform.sequence {{
    {body}
  }}"""


def format_match(criteria, scope):
    return f"transform.structured.match {criteria} in {scope} : ({ANY_OP}) -> {ANY_OP}"


def format_apply_patterns(function, *names):
    pattern_ops = " ".join(f"transform.apply_patterns.{name}" for name in names)
    return f"transform.apply_patterns to {function} {{ {pattern_ops} }} : {ANY_OP}"


def format_cleanup(function):
    return f"transform.include @cleanup failures(propagate) ({function}) : ({ANY_OP}) -> ()"


FUNCTION = 'ops{["func.func"]} attributes {sym_name = "convolve"}'
BUFFERIZE = f"""%module = transform.bufferization.one_shot_bufferize layout{{IdentityLayoutMap}} %root
      {{bufferize_function_boundaries = true, memcpy_op = "linalg.copy"}} : ({ANY_OP}) -> {ANY_OP}"""
VECTOR_STAGES = [
    "vector.lower_contraction lowering_strategy = outerproduct"
    " transform.apply_patterns.vector.transfer_permutation_patterns",
    "vector.lower_multi_reduction lowering_strategy = innerparallel",
    'vector.split_transfer_full_partial split_transfer_strategy = "linalg-copy"',
    "vector.lower_transfer max_transfer_rank = 1",
    "vector.transfer_to_scf max_transfer_rank = 1 full_unroll = true",
    "vector.lower_shape_cast",
    "vector.lower_transpose lowering_strategy = eltwise",
]


def generate_upstream_transform_ops():
    """Yield the 2022 schedule as upstream transform ops: explicit cleanup, inner loops peeled first."""
    yield f"%f = {format_match(FUNCTION, '%root')}"
    for level, sizes in enumerate(TILINGS):
        yield f"%op{level} = {format_match('interface{LinalgOp}', '%f')}"
        yield f"%tile{level}, %loops{level}:7 = transform.structured.tile_using_for %op{level}"
        yield f"  tile_sizes {sizes} : ({ANY_OP}) -> ({', '.join([ANY_OP] * 8)})"
        for loop in reversed(range(7)):
            yield f"transform.include @peel failures(suppress) (%loops{level}#{loop}) : ({ANY_OP}) -> ()"
        yield format_cleanup("%f")
    yield f"%planes = {format_match('interface{LinalgOp}', '%f')}"
    yield f"%decomposed = transform.structured.decompose %planes : ({ANY_OP}) -> {ANY_OP}"
    yield format_cleanup("%f")
    yield f"%rows = {format_match('interface{LinalgOp}', '%f')}"
    yield f"transform.structured.vectorize %rows : {ANY_OP}"
    yield format_apply_patterns("%f", "vector.transfer_permutation_patterns", "vector.reduction_to_contract")
    yield format_cleanup("%f")
    yield f"%nest = {format_match('interface{LoopLikeInterface}', '%f')}"
    yield f"transform.foreach %nest : {ANY_OP} {{ ^bb0(%loop: {ANY_OP}):"
    yield f"  transform.loop.hoist_loop_invariant_subsets %loop : {ANY_OP} }}"
    yield from (
        format_cleanup("%f"),
        BUFFERIZE,
        f"%buffers = {format_match(FUNCTION, '%module')}",
        format_cleanup("%buffers"),
    )
    yield f"%g = transform.structured.hoist_redundant_vector_transfers %buffers : ({ANY_OP}) -> {ANY_OP}"
    for stage_count in range(len(VECTOR_STAGES)):
        yield from (format_apply_patterns("%g", *VECTOR_STAGES[: stage_count + 1]), format_cleanup("%g"))


def generate_upstream_module(transform_ops):
    body = "\n    ".join(transform_ops)
    return f"""module attributes {{transform.with_named_sequence}} {{ {generate_payload()}
  transform.named_sequence @cleanup(%f: {ANY_OP} {{transform.readonly}}) {{
    transform.apply_cse to %f : {ANY_OP}
    {format_apply_patterns("%f", "linalg.tiling_canonicalization", "scf.for_loop_canonicalization")}
    %loops = {format_match("interface{LoopLikeInterface}", "%f")}
    transform.apply_licm to %loops : {ANY_OP}
    transform.apply_patterns to %f {{ transform.apply_patterns.canonicalization }} {{apply_cse}} : {ANY_OP}
    transform.yield
  }}
  transform.named_sequence @peel(%loop: {ANY_OP} {{transform.readonly}}) {{
    %for = transform.cast %loop : {ANY_OP} to !transform.op<"scf.for">
    %parts:2 = transform.loop.peel %for : (!transform.op<"scf.for">) -> ({ANY_OP}, {ANY_OP})
    transform.yield
  }}
  transform.named_sequence @__transform_main(%root: {ANY_OP} {{transform.consumed}}) {{
    {body}
    transform.yield
  }}
}}"""


def capture_output(command, text=None):
    return subprocess.run(
        command, input=text, stdout=subprocess.PIPE, text=True, check=True, env=ENVIRONMENT
    ).stdout


def measure_gigaflops(lowered_module):
    """Run `lowered_module` and return the GFLOP/s of the fastest call, which machine load affects least."""
    runner_path = Path(shutil.which("mlir-runner-22")).resolve()
    library_path = next((runner_path.parent.parent / "lib").glob("libmlir_c_runner_utils.so*"))
    command = [runner_path, "-O3", "-e", "main", "-entry-point-result=void", f"-shared-libs={library_path}"]
    checksum, *seconds = capture_output(command, lowered_module).split()
    if int(checksum) != compute_expected_checksum():
        sys.exit(f"wrong values: the checksum is {checksum}, and NumPy's is {compute_expected_checksum()}")
    return FLOPS / min(map(float, seconds)) / 1e9


def main():
    if missing_tools := [
        tool for tool in ("pyopt", "mlir-opt-22", "mlir-runner-22") if not shutil.which(tool)
    ]:
        sys.exit(f"not on PATH: {', '.join(missing_tools)}")
    upstream_path = write_file("today.mlir", generate_upstream_module(generate_upstream_transform_ops()))
    commands = {
        "mlir-opt-22": ["mlir-opt-22", upstream_path, "--mlir-disable-threading", *UPSTREAM_FLAGS],
        "pyopt": ["pyopt", upstream_path, *UPSTREAM_FLAGS],
        "pyopt, 2022 dialect": [
            "pyopt",
            write_file("2022.mlir", generate_iree_2022_module()),
            *IREE_2022_FLAGS,
        ],
    }
    lowered_modules = list(map(capture_output, commands.values()))
    round_results = [list(map(measure_gigaflops, lowered_modules)) for _ in range(ROUNDS)]
    gigaflop_rates = list(map(statistics.median, zip(*round_results)))
    durations = measure_median_seconds(list(commands.values()), ROUNDS)
    print("| Compiler | GFLOP/s | Of mlir-opt's | Compile time | Of mlir-opt's |\n|---|---|---|---|---|")
    for name, gigaflops, duration in zip(commands, gigaflop_rates, durations):
        throughput_cells = f"{gigaflops:.1f} | {gigaflops / gigaflop_rates[0]:.2f}x"
        print(f"| {name} | {throughput_cells} | {duration * 1000:.0f} ms | {duration / durations[0]:.1f}x |")
    baseline_rate = measure_gigaflops(
        capture_output(
            ["pyopt", write_file("plain.mlir", generate_upstream_module([BUFFERIZE])), *UPSTREAM_FLAGS]
        )
    )
    print(f"| pyopt, plain loops | {baseline_rate:.1f} | {baseline_rate / gigaflop_rates[0]:.2f}x | | |")


if __name__ == "__main__":
    main()
