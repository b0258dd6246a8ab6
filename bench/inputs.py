"""Seeded generators of MLIR text for the benchmarks."""

import random

SMALL_FUNCTION = """func.func @f(%a: f32, %b: f32) -> f32 {
  %sum = arith.addf %a, %b : f32
  %product = arith.mulf %sum, %a : f32
  return %product : f32
}
"""


def generate_layers(count, seed=0, max_size=500):
    """Return `count` functions of nine ops each, with random dimensions below `max_size`."""
    rng = random.Random(seed)
    functions = []
    for index in range(count):
        m, n, k = (rng.randrange(2, max_size) for _ in range(3))
        lhs_type, rhs_type, result_type = (
            f"tensor<{m}x{k}xf32>",
            f"tensor<{k}x{n}xf32>",
            f"tensor<{m}x{n}xf32>",
        )
        functions.append(f"""func.func @layer{index}(%a: {lhs_type}, %b: {rhs_type}) -> {result_type} {{
  %zero = arith.constant 0.0 : f32
  %empty = tensor.empty() : {result_type}
  %init = linalg.fill ins(%zero : f32) outs(%empty : {result_type}) -> {result_type}
  %product = linalg.matmul ins(%a, %b : {lhs_type}, {rhs_type}) outs(%init : {result_type}) -> {result_type}
  %square = linalg.generic {{indexing_maps = [affine_map<(i, j) -> (i, j)>, affine_map<(i, j) -> (i, j)>],
                            iterator_types = ["parallel", "parallel"]}}
      ins(%product : {result_type}) outs(%empty : {result_type}) {{
  ^bb0(%x: f32, %old: f32):
    %y = arith.mulf %x, %x : f32
    linalg.yield %y : f32
  }} -> {result_type}
  return %square : {result_type}
}}
""")
    return "".join(functions)


def generate_matmuls(count, seed=0):
    """Return `count` matmul functions, and a schedule that tiles each in three dimensions."""
    rng = random.Random(seed)
    functions = []
    for index in range(count):
        m, n, k = (rng.randrange(20, 500) for _ in range(3))
        a, b, c = f"tensor<{m}x{k}xf32>", f"tensor<{k}x{n}xf32>", f"tensor<{m}x{n}xf32>"
        functions.append(f"""func.func @matmul{index}(%a: {a}, %b: {b}, %c: {c}) -> {c} {{
  %r = linalg.matmul ins(%a, %b : {a}, {b}) outs(%c : {c}) -> {c}
  return %r : {c}
}}
""")
    return "".join(functions) + TILING_SCHEDULE


TILING_SCHEDULE = """module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op {transform.readonly}) {
    %op = transform.structured.match ops{["linalg.matmul"]} in %root
      : (!transform.any_op) -> !transform.any_op
    %tiled, %loops:3 = transform.structured.tile_using_for %op tile_sizes [8, 16, 4]
      : (!transform.any_op) -> (!transform.any_op, !transform.any_op, !transform.any_op, !transform.any_op)
    transform.yield
  }
}
"""


def generate_lit_test(seed):
    return f"""// RUN: %opt %s --transform-interpreter --canonicalize --cse | %check %s
// CHECK-LABEL: func.func @matmul0
// CHECK-COUNT-3: scf.for
// CHECK: linalg.matmul
// CHECK: tensor.insert_slice
{generate_matmuls(1, seed)}"""


def generate_long_block(count):
    ops = [
        f"  %{n + 1} = arith.{('addi', 'muli', 'xori')[n % 3]} %{n}, %{n // 2} : i32\n" for n in range(count)
    ]
    return f"func.func @f(%0: i32) -> i32 {{\n{''.join(ops)}  return %{count} : i32\n}}\n"


def generate_wide_op(count):
    tensor_type = f"tensor<{count}xi32>"
    constants = "".join(
        f"  %{constant_index} = arith.constant {constant_index} : i32\n" for constant_index in range(count)
    )
    names = ", ".join(f"%{constant_index}" for constant_index in range(count))
    return _wrap_in_function(tensor_type, f"{constants}  %t = tensor.from_elements {names} : {tensor_type}")


def generate_wide_loop(count):
    """Return a function with one loop that updates `count` tensor iter_args."""
    tensor_type = "tensor<4xf32>"

    def format_list(template):
        return ", ".join(template.format(tensor_index) for tensor_index in range(count))

    updates = "".join(
        f"    %c{tensor_index} = tensor.insert %x into %b{tensor_index}[%i] : {tensor_type}\n"
        for tensor_index in range(count)
    )
    arguments, result_types = format_list(f"%a{{}}: {tensor_type}"), format_list(tensor_type)
    return f"""func.func @f({arguments}, %l: index, %u: index, %x: f32) -> ({result_types}) {{
  %r:{count} = scf.for %i = %l to %u step %u iter_args({format_list("%b{0} = %a{0}")}) -> ({result_types}) {{
{updates}    scf.yield {format_list("%c{}")} : {result_types}
  }}
  return {format_list("%r#{}")} : {result_types}
}}
"""


def generate_call_chain(count):
    """Return `count` + 1 functions, each of which calls the previous one."""
    functions = [
        f"""func.func {"private" if function_index < count else ""} @f{function_index}(%a: f32) -> f32 {{
  %b = {f"func.call @f{function_index - 1}(%a) : (f32) -> f32" if function_index else "math.cos %a : f32"}
  %c = math.exp %b : f32
  return %c : f32
}}
"""
        for function_index in range(count + 1)
    ]
    return "".join(functions)


def generate_loop_nests(depth):
    """Return 30 loop nests of depth `depth`; one nest at the depth limit is too small to measure."""
    loops = "".join(f"scf.for %i{loop_index} = %a to %b step %c {{\n" for loop_index in range(depth))
    body = f"{loops}memref.store %i0, %m[%i{depth - 1}] : memref<?xindex>\n{'}' * depth}"
    arguments = "%a: index, %b: index, %c: index, %m: memref<?xindex>"
    return "".join(
        f"func.func @f{loop_index}({arguments}) {{\n{body}\nreturn\n}}\n" for loop_index in range(30)
    )


def generate_decimal_constant(megabytes):
    rng = random.Random(0)
    element_count = megabytes * 1_000_000 // 14
    tensor_type, elements = (
        f"tensor<{element_count}xf32>",
        ", ".join(f"{rng.random():.6e}" for _ in range(element_count)),
    )
    return _wrap_in_function(tensor_type, f"  %t = arith.constant dense<[{elements}]> : {tensor_type}")


def generate_hex_constant(megabytes):
    data = random.Random(0).randbytes(megabytes * 500_000)
    tensor_type = f"tensor<{len(data) // 4}xi32>"
    return _wrap_in_function(tensor_type, f'  %t = arith.constant dense<"0x{data.hex()}"> : {tensor_type}')


def _wrap_in_function(tensor_type, body):
    return f"func.func @f() -> {tensor_type} {{\n{body}\n  return %t : {tensor_type}\n}}\n"
