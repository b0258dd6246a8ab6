"""Bufferizes seeded random programs whose tensors alias, and compares their results on the executor.

For a long run: `cd test && python -m fuzz.aliasing FIRST_SEED SEED_COUNT`.
"""

import random
import sys

from support.programs import HALF, PROLOGUE, T, TensorWriter
from support.values import run_text

import pyopt

MATRIX, BASE_MATRIX = "tensor<2x3xi32>", "tensor<3x4xi32>"
BOUNDARIES = "bufferize-function-boundaries"
OPTIONS = [
    "",
    BOUNDARIES,
    BOUNDARIES,
    BOUNDARIES,
    f"{BOUNDARIES} analysis-heuristic=top-down",
    f"{BOUNDARIES} function-boundary-type-conversion=identity-layout-map",
    f"{BOUNDARIES} function-boundary-type-conversion=fully-dynamic-layout-map",
    f"{BOUNDARIES} no-analysis-func-filter=helper",
    f"{BOUNDARIES} copy-before-write",
    "dialect-filter=linalg,bufferization,vector",
    "dialect-filter=tensor,bufferization,scf,cf",
]
SIGNATURE = f"(%a: {T}, %b: {T}, %p: i1) -> ({T}, {T})"


class AliasingWriter(TensorWriter):
    """Each tensor in `live_values` is fully defined. All emitters share the undefined tensor `%empty`."""

    def __init__(self, choose, callees):
        super().__init__(choose, callees)
        self.block_count = 0

    def list_emitters(self, depth):
        leaf_emitters = [self.fill_empty, self.call_with_scratch, self.call_with_fallback, self.slice_matrix]
        leaf_emitters += [self.write_two_outputs, self.use_as_buffer]
        region_emitters = [
            self.emit_loop_on_empty,
            self.emit_loop_on_matrix,
            self.emit_forall_with_scratch,
            self.emit_execute_region,
        ]
        emitters = super().list_emitters(0) + leaf_emitters * 2
        return emitters + (
            [*region_emitters, self.emit_for, self.emit_if, self.emit_forall, self.emit_while] * 2
            if depth > 0
            else []
        )

    def choose_scratch(self, live_values):
        return self.choose(["%empty", "%empty", None, self.choose(live_values)]) or self.emit(
            f"tensor.empty() : {T}"
        )

    def read_element(self, live_values):
        return self.emit(f"tensor.extract {self.choose(live_values)}[%c{self.choose('012')}] : {T}")

    def fill_with_element(self, live_values, init, value_type=T):
        return self.emit(
            f"linalg.fill ins({self.read_element(live_values)} : i32) outs({init} : {value_type})"
            f" -> {value_type}"
        )

    def fill_empty(self, live_values, depth):
        return [self.fill_with_element(live_values, self.choose_scratch(live_values))]

    def call_with_scratch(self, live_values, depth):
        arguments = (
            f"{self.choose_scratch(live_values)}, {self.choose_scratch(live_values)},"
            f" {self.read_element(live_values)}"
        )
        element = self.emit(f"func.call @use_scratch({arguments}) : ({T}, {T}, i32) -> i32")
        return [
            self.emit(
                f"tensor.insert {element} into {self.choose(live_values)}[%c{self.choose('012')}] : {T}"
            )
        ]

    def call_with_fallback(self, live_values, depth):
        return [
            self.emit(f"func.call @choose({self.choose_scratch(live_values)}, %false) : ({T}, i1) -> {T}")
        ]

    def write_two_outputs(self, live_values, depth):
        result, maps = self.create_name(), ", ".join(["affine_map<(i) -> (i)>"] * 3)
        outputs = f"{self.choose_scratch(live_values)}, {self.choose_scratch(live_values)} : {T}, {T}"
        self.lines.append(
            f'{result}:2 = linalg.generic {{indexing_maps = [{maps}], iterator_types = ["parallel"]}}'
            f" ins({self.choose(live_values)} : {T}) outs({outputs}) {{\n^bb0(%x: i32, %y: i32, %w: i32):\n"
            f"%z = arith.addi %x, %five : i32\nlinalg.yield %z, %x : i32, i32\n}} -> ({T}, {T})"
        )
        return [f"{result}#0", f"{result}#1"]

    def use_as_buffer(self, live_values, depth):
        """Load from the buffer of a tensor in `live_values` after an update that could reuse that buffer."""
        source, memref = self.choose(live_values), "memref<6xi32, strided<[?], offset: ?>>"
        buffer = self.emit(f"bufferization.to_buffer {source} read_only : {T} to {memref}")
        updated_tensor = self.fill_with_element(live_values, self.choose([source, "%empty"]))
        element = self.emit(f"memref.load {buffer}[%c2] : {memref}")
        return [self.emit(f"tensor.insert {element} into {updated_tensor}[%c0] : {T}")]

    def extract_matrix(self, live_values):
        """Return a non-contiguous `MATRIX` slice filled from `live_values`; collapsing it needs a copy."""
        base_matrix = self.fill_with_element(
            live_values, self.emit(f"tensor.empty() : {BASE_MATRIX}"), BASE_MATRIX
        )
        base_matrix = self.emit(f"tensor.insert %five into {base_matrix}[%c1, %c2] : {BASE_MATRIX}")
        offsets = f"{self.choose('01')}, {self.choose(['0', '1', '%c1'])}"
        return self.emit(
            f"tensor.extract_slice {base_matrix}[{offsets}] [2, 3] [1, 1] : {BASE_MATRIX} to {MATRIX}"
        )

    def collapse_matrix(self, matrix):
        return self.emit(f"tensor.collapse_shape {matrix} [[0, 1]] : {MATRIX} into {T}")

    def slice_matrix(self, live_values, depth):
        return [self.collapse_matrix(self.extract_matrix(live_values))]

    def emit_loop_on_matrix(self, live_values, depth):
        init, matrix, result = self.extract_matrix(live_values), self.create_name(), self.create_name()
        self.lines.append(
            f"{result} = scf.for {self.create_name()} = %c0 to %c2 step %c1 iter_args({matrix} = {init})"
            f" -> {MATRIX} {{"
        )
        if self.choose([False, True]):
            collapsed_tensor = self.collapse_matrix(matrix)
            collapsed_tensor = self.choose(
                [
                    self.emit_elementwise(self.choose(live_values), collapsed_tensor, 6),
                    self.emit_block([*live_values, collapsed_tensor], 0)[-1],
                ]
            )
            matrix = self.emit(
                f"tensor.expand_shape {collapsed_tensor} [[0, 1]] output_shape [2, 3] : {T} into {MATRIX}"
            )
        if callee := self.choose([None, "update_grid", "update_flat"]):
            matrix = self.emit(f"func.call @{callee}({matrix}) : ({MATRIX}) -> {MATRIX}")
        self.lines.append(f"scf.yield {matrix} : {MATRIX}\n}}")
        return [self.collapse_matrix(result)]

    def emit_loop_on_empty(self, live_values, depth):
        a, b, total, result = [self.create_name() for _ in range(4)]
        inits = (
            f"{a} = {self.choose_scratch(live_values)}, {b} = {self.choose_scratch(live_values)},"
            f" {total} = %five"
        )
        bounds = f"{self.create_name()} = %c0 to %c2 step %c1"
        self.lines.append(f"{result}:3 = scf.for {bounds} iter_args({inits}) -> ({T}, {T}, i32) {{")
        a, b = self.fill_with_element(live_values, a), self.fill_with_element(live_values, b)
        inner = self.emit_block([*live_values, a, b], depth)
        total = self.emit(f"arith.addi {total}, {self.read_element([a, b, inner[-1]])} : i32")
        self.lines.append(f"scf.yield {a}, {b}, {total} : {T}, {T}, i32\n}}")
        updated_tensor = self.emit(f"tensor.insert {result}#2 into {self.choose(live_values)}[%c1] : {T}")
        return self.choose(
            [[updated_tensor], [updated_tensor], [f"{result}#0", f"{result}#1", updated_tensor]]
        )

    def emit_forall_with_scratch(self, live_values, depth):
        """Emit an `scf.forall` on `live_values`; threads use any shared slice and insert 1 or 2 elements."""
        result, thread_index, shared_output = self.create_name(), self.create_name(), self.create_name()
        self.lines.append(
            f"{result} = scf.forall ({thread_index}) = (0) to (6) step (3)"
            f" shared_outs({shared_output} = {self.choose(live_values)}) -> {T} {{"
        )
        offsets = [thread_index, self.emit(f"arith.addi {thread_index}, %c1 : index")]
        unit_type = "tensor<1xi32>"
        slices = [
            self.emit(f"tensor.extract_slice {shared_output}[{offset}] [1] [1] : {T} to {unit_type}")
            for offset in offsets
        ]
        if self.choose([False, True]):
            body_values = self.emit_block([self.choose(live_values), shared_output], depth)
            slices.append(self.fill_with_element(body_values[-2:], self.choose(slices), unit_type))
        if self.choose([False, True]):
            thread_slice = self.emit(
                f"tensor.extract_slice {shared_output}[{thread_index}] [3] [1] : {T} to {HALF}"
            )
            thread_slice = self.fill_with_element(live_values, thread_slice, HALF)
            slices.append(
                self.emit(
                    f"tensor.extract_slice {thread_slice}[{self.choose('02')}] [1] [1] : {HALF}"
                    f" to {unit_type}"
                )
            )
        self.lines.append("scf.forall.in_parallel {")
        for offset in offsets[: self.choose([1, 2])]:
            self.lines.append(
                f"tensor.parallel_insert_slice {self.choose(slices)} into {shared_output}[{offset}] [1] [1]"
                f" : {unit_type} into {T}"
            )
        self.lines.append("}\n}")
        return [result]

    def emit_execute_region(self, live_values, depth):
        result = self.create_name()
        self.lines.append(f"{result}:2 = scf.execute_region -> ({T}, {T}) {{")
        self.emit_terminator("scf.yield", self.write_blocks(live_values, depth))
        return [f"{result}#0", f"{result}#1"]

    def write_blocks(self, live_values, depth):
        """Emit a CFG diamond in any block order, or a cycle. Return the `live_values` of the last block."""
        self.block_count += 1
        left, right_label, join = [f"^{label}{self.block_count}" for label in ("left", "right", "join")]
        a, b, c = self.create_name(), self.create_name(), self.create_name()
        if self.choose([False] * 7 + [True]):
            self.lines.append(
                f"cf.br {left}({self.choose(live_values)}, %c0 : {T}, index)\n{left}({a}: {T}, {b}: index):"
            )
            live_values = self.emit_block([*live_values, a], 0)
            count = self.emit(f"arith.addi {b}, %c1 : index")
            condition = self.emit(f"arith.cmpi slt, {count}, %c2 : index")
            self.lines.append(
                f"cf.cond_br {condition}, {left}({live_values[-1]}, {count} : {T}, index), {join}\n{join}:"
            )
            return live_values
        self.lines.append(f"cf.cond_br %p, {left}({self.choose(live_values)} : {T}), {right_label}")
        branch_blocks = [(f"{left}({a}: {T}):", [*live_values, a]), (f"{right_label}:", live_values)]
        for block_header, block_values in self.choose([branch_blocks, branch_blocks[::-1]]):
            self.lines.append(block_header)
            block_values = self.emit_block(block_values, depth)
            self.lines.append(f"cf.br {join}({block_values[-1]}, {self.choose(block_values)} : {T}, {T})")
        self.lines.append(f"{join}({b}: {T}, {c}: {T}):")
        return self.emit_block([*live_values, b, c], 0)

    def emit_recursive_call(self, live_values, callee):
        """Call `callee` if `%p` is true, with `%p` false, so that the recursion ends."""
        result, inner_name = self.create_name(), self.create_name()
        self.lines.append(f"{result}:2 = scf.if %p -> ({T}, {T}) {{")
        arguments = f"{self.choose(live_values)}, {self.choose(live_values)}, %false"
        self.lines.append(f"{inner_name}:2 = func.call @{callee}({arguments}) : ({T}, {T}, i1) -> ({T}, {T})")
        self.emit_terminator(
            "scf.yield", self.emit_block([f"{inner_name}#0", f"{inner_name}#1"], 0), "} else {"
        )
        self.emit_terminator("scf.yield", [*live_values, *self.emit_constant(live_values, 0)])
        return [*live_values, f"{result}#0", f"{result}#1"]


LIBRARY = f"""
func.func private @use_scratch(%a: {T}, %b: {T}, %x: i32) -> i32 {{
{PROLOGUE}%y = arith.addi %x, %five : i32
%u = linalg.fill ins(%x : i32) outs(%a : {T}) -> {T}
%v = linalg.fill ins(%y : i32) outs(%b : {T}) -> {T}
%s = tensor.extract %u[%c1] : {T}
%t = tensor.extract %v[%c1] : {T}
%r = arith.muli %s, %t : i32
return %r : i32
}}
func.func private @choose(%a: {T}, %p: i1) -> {T} {{
%x = arith.constant 7 : i32
%new = tensor.splat %x : {T}
%r = arith.select %p, %a, %new : {T}
return %r : {T}
}}
func.func private @update_grid(%g: {MATRIX}) -> {MATRIX} {{
{PROLOGUE}%r = tensor.insert %five into %g[%c1, %c0] : {MATRIX}
return %r : {MATRIX}
}}
func.func private @update_flat(%g: {MATRIX}) -> {MATRIX} {{
{PROLOGUE}%flat = tensor.collapse_shape %g [[0, 1]] : {MATRIX} into {T}
%u = tensor.insert %five into %flat[%c2] : {T}
%r = tensor.expand_shape %u [[0, 1]] output_shape [2, 3] : {T} into {MATRIX}
return %r : {MATRIX}
}}
"""


def generate_program(generator):
    """Return a module drawn with `generator` whose `@main(T, T, i1)` has two fully defined results."""
    text = ""
    recursive_callees = generator.choice(
        [{}, {}, {"helper": "helper"}, {"helper": "partner", "partner": "helper"}]
    )
    for name in dict.fromkeys(["helper", *recursive_callees, "main"]):
        writer = AliasingWriter(generator.choice, ["helper"] if name == "main" else [])
        live_values = writer.emit_block(
            ["%a", "%b"], generator.choice([1, 1, 2] if name == "main" else [0, 0, 1])
        )
        if name in recursive_callees:
            live_values = writer.emit_recursive_call(live_values, recursive_callees[name])
        if generator.random() < 0.2:
            live_values = writer.write_blocks(live_values, 0)
        writer.emit_terminator("return", live_values)
        text += f"func.func {'' if name == 'main' else 'private '}@{name}{SIGNATURE} {{\n{PROLOGUE}"
        text += (
            f"%false = arith.constant false\n%empty = tensor.empty() : {T}\n" + "\n".join(writer.lines) + "\n"
        )
    return text + LIBRARY


def check_seed(seed):
    """Assert that the program of `seed` has the same results after the pipeline of `seed`."""
    generator = random.Random(seed)
    text = generate_program(generator)
    options = f"allow-return-allocs-from-loops {generator.choice(OPTIONS)}"
    pipeline = f"{generator.choice(['', 'cse,', 'cse,'])}one-shot-bufferize{{{options}}}"
    module = pyopt.parse(text)
    pyopt.run_pipeline(module, pipeline)
    bufferized_text = pyopt.to_text(module)
    for condition in (False, True):
        arguments = [[10, 20, 30, 40, 50, 60], [-1, -3, -7, -9, -11, -13], condition]
        expected, actual = [
            run_text(version, *arguments, entry="main") for version in (text, bufferized_text)
        ]
        assert actual == expected, (
            f"{pipeline} with %p = {condition}: expected {expected}, but got {actual}\n{text}"
        )


if __name__ == "__main__":
    first_seed, seed_count = map(int, sys.argv[1:])
    failure_count = 0
    for seed in range(first_seed, first_seed + seed_count):
        try:
            check_seed(seed)
        except (AssertionError, pyopt.PyoptError) as error:
            failure_count += 1
            print(f"seed {seed}: {str(error).splitlines()[0]}", flush=True)
    print(f"{failure_count} of {seed_count} programs failed")
    sys.exit(failure_count > 0)
