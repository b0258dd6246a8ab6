"""A Hypothesis strategy for programs that pass tensors through updates, views, control flow and calls."""

from hypothesis import strategies as st

T, HALF = "tensor<6xi32>", "tensor<3xi32>"
ELEMENTWISE = (
    "linalg.generic {{indexing_maps = [affine_map<(i) -> ({index})>, affine_map<(i) -> (i)>],"
    ' iterator_types = ["parallel"]}} ins({source} : {type}) outs({init} : {type}) {{\n'
    "^bb0(%x: i32, %y: i32):\n%z = arith.{op} %x, {other} : i32\nlinalg.yield %z : i32\n}} -> {type}"
)
PROLOGUE = """%c0 = arith.constant 0 : index
%c1 = arith.constant 1 : index
%c2 = arith.constant 2 : index
%five = arith.constant 5 : i32
"""


class TensorWriter:
    """Generator of one function body. `choose` returns one element of its sequence argument."""

    def __init__(self, choose, callees):
        self.choose = choose
        self.callees = callees
        self.lines = []
        self.value_count = 0

    def create_name(self):
        self.value_count += 1
        return f"%v{self.value_count}"

    def emit(self, text):
        self.lines.append(f"{(name := self.create_name())} = {text}")
        return name

    def list_emitters(self, depth):
        leaf_emitters = [
            self.emit_fill,
            self.emit_update,
            self.emit_insert,
            self.emit_tile_update,
            self.emit_constant,
            self.emit_select,
            self.emit_reshape,
            self.emit_pad,
            self.emit_transfer,
            self.emit_dynamic_slice_copy,
        ]
        region_emitters = [self.emit_for, self.emit_if, self.emit_forall, self.emit_while] if depth else []
        return leaf_emitters + region_emitters * 2 + [self.emit_call] * 2 * len(self.callees)

    def emit_block(self, live_values, depth):
        live_values = list(live_values)
        for _ in range(self.choose([1, 2, 3, 4])):
            live_values += self.choose(self.list_emitters(depth))(live_values, depth - 1)
        return live_values

    def emit_elementwise(self, source, init, size):
        index, other_operand = self.choose(["i", f"{size - 1} - i"]), self.choose(["%y", "%five"])
        op, value_type = self.choose(["addi", "subi"]), f"tensor<{size}xi32>"
        return self.emit(
            ELEMENTWISE.format(
                index=index, source=source, init=init, type=value_type, op=op, other=other_operand
            )
        )

    def extract_half(self, live_values):
        return self.emit(
            f"tensor.extract_slice {self.choose(live_values)}[{self.choose('023')}] [3] [1] : {T} to {HALF}"
        )

    def emit_fill(self, live_values, depth):
        init = self.choose([*live_values, None]) or self.emit(f"tensor.empty() : {T}")
        return [self.emit(f"linalg.fill ins(%five : i32) outs({init} : {T}) -> {T}")]

    def emit_update(self, live_values, depth):
        return [self.emit_elementwise(self.choose(live_values), self.choose(live_values), 6)]

    def emit_insert(self, live_values, depth):
        element = self.emit(f"tensor.extract {self.choose(live_values)}[%c{self.choose('012')}] : {T}")
        return [
            self.emit(
                f"tensor.insert {element} into {self.choose(live_values)}[%c{self.choose('012')}] : {T}"
            )
        ]

    def emit_tile_update(self, live_values, depth):
        live_values = live_values[-2:]
        tile = self.extract_half(live_values)
        tile = (
            self.emit_elementwise(self.extract_half(live_values), tile, 3)
            if self.choose([False, True])
            else tile
        )
        return [
            self.emit(
                f"tensor.insert_slice {tile} into {self.choose(live_values)}[{self.choose('023')}] [3] [1]"
                f" : {HALF} into {T}"
            )
        ]

    def emit_constant(self, live_values, depth):
        return [self.emit(f"arith.constant dense<[1, 2, 3, 4, 5, 6]> : {T}")]

    def emit_select(self, live_values, depth):
        return [self.emit(f"arith.select %p, {self.choose(live_values)}, {self.choose(live_values)} : {T}")]

    def emit_reshape(self, live_values, depth):
        matrix = self.emit(
            f"tensor.expand_shape {self.choose(live_values)} [[0, 1]] output_shape [2, 3] : {T}"
            " into tensor<2x3xi32>"
        )
        matrix = (
            self.emit(f"tensor.insert %five into {matrix}[%c1, %c0] : tensor<2x3xi32>")
            if self.choose([False, True])
            else matrix
        )
        return [self.emit(f"tensor.collapse_shape {matrix} [[0, 1]] : tensor<2x3xi32> into {T}")]

    def emit_pad(self, live_values, depth):
        body = "{\n^bb0(%at: index):\ntensor.yield %five : i32\n}"
        return [
            self.emit(f"tensor.pad {self.extract_half(live_values)} low[1] high[2] {body} : {HALF} to {T}")
        ]

    def emit_transfer(self, live_values, depth):
        """Emit a vector read and write on `live_values`: possibly out of bounds, masked or whole-tensor."""
        size = self.choose([2, 6])
        value_type = f"vector<{size}xi32>"
        read_vector = self.emit(
            f"vector.transfer_read {self.choose(live_values)}[%c{self.choose('012')}], %five"
            f" : {T}, {value_type}"
        )
        write_text = (
            f"vector.transfer_write {read_vector}, {self.choose(live_values)}[%c{self.choose('002')}]"
            f" : {value_type}, {T}"
        )
        if self.choose([False, True]):
            mask = self.emit(f"vector.create_mask %c1 : vector<{size}xi1>")
            write_text = f"vector.mask {mask} {{ {write_text} }} : vector<{size}xi1> -> {T}"
        return [self.emit(write_text)]

    def emit_dynamic_slice_copy(self, live_values, depth):
        """Emit a copy between strided slices of `live_values` with dynamic offsets and sizes."""
        size, tile = self.emit("arith.select %p, %c1, %c2 : index"), "tensor<?xi32>"
        source, target = [f"[{self.choose(['0', '%c0', size])}] [{size}] [{self.choose('12')}]" for _ in "ab"]
        extracted = self.emit(f"tensor.extract_slice {self.choose(live_values)}{source} : {T} to {tile}")
        if self.choose([False, True]):
            extracted = self.emit(f"linalg.fill ins(%five : i32) outs({extracted} : {tile}) -> {tile}")
        return [
            self.emit(
                f"tensor.insert_slice {extracted} into {self.choose(live_values)}{target} : {tile} into {T}"
            )
        ]

    def emit_while(self, live_values, depth):
        count, a, after_counter, after_argument, result = [self.create_name() for _ in range(5)]
        types = f"index, {T}"
        self.lines.append(
            f"{result}:2 = scf.while ({count} = %c0, {a} = {self.choose(live_values)}) : ({types})"
            f" -> ({types}) {{"
        )
        forwarded_value = self.choose([a, self.emit_block([*live_values, a], 0)[-1]])
        condition = self.emit(f"arith.cmpi slt, {count}, %c2 : index")
        self.lines.append(f"scf.condition({condition}) {count}, {forwarded_value} : {types}\n}} do {{")
        self.lines.append(f"^bb0({after_counter}: index, {after_argument}: {T}):")
        yielded = self.choose(self.emit_block([*live_values, after_argument], depth)[-2:])
        self.lines.append(
            f"scf.yield {self.emit(f'arith.addi {after_counter}, %c1 : index')}, {yielded} : {types}\n}}"
        )
        return [f"{result}#1"]

    def emit_for(self, live_values, depth):
        a, b, result = self.create_name(), self.create_name(), self.create_name()
        bounds = f"{self.create_name()} = %c0 to %c{self.choose('02')} step %c1"
        iter_args = (
            f"iter_args({a} = {self.choose(live_values)}, {b} = {self.choose(live_values)}) -> ({T}, {T})"
        )
        self.lines.append(f"{result}:2 = scf.for {bounds} {iter_args} {{")
        self.emit_terminator("scf.yield", self.emit_block([*live_values, a, b], depth))
        return [f"{result}#0", f"{result}#1"]

    def emit_if(self, live_values, depth):
        result = self.create_name()
        self.lines.append(f"{result}:2 = scf.if %p -> ({T}, {T}) {{")
        self.emit_terminator("scf.yield", self.emit_block(live_values, depth), "} else {")
        self.emit_terminator("scf.yield", self.emit_block(live_values, depth))
        return [f"{result}#0", f"{result}#1"]

    def emit_forall(self, live_values, depth):
        result, thread_index, shared_output = self.create_name(), self.create_name(), self.create_name()
        self.lines.append(
            f"{result} = scf.forall ({thread_index}) = (0) to (6) step (3)"
            f" shared_outs({shared_output} = {self.choose(live_values)}) -> {T} {{"
        )
        thread_slice = self.emit(
            f"tensor.extract_slice {shared_output}[{thread_index}] [3] [1] : {T} to {HALF}"
        )
        tile = self.emit_elementwise(self.extract_half(self.emit_block(live_values, 0)), thread_slice, 3)
        self.lines.append(
            f"scf.forall.in_parallel {{\ntensor.parallel_insert_slice {tile}"
            f" into {shared_output}[{thread_index}] [3] [1] : {HALF} into {T}\n}}\n}}"
        )
        return [result]

    def emit_call(self, live_values, depth):
        result = self.create_name()
        arguments = f"{self.choose(live_values)}, {self.choose(live_values)}, %p"
        self.lines.append(
            f"{result}:2 = func.call @{self.choose(self.callees)}({arguments}) : ({T}, {T}, i1) -> ({T}, {T})"
        )
        return [f"{result}#0", f"{result}#1"]

    def emit_terminator(self, terminator, live_values, closing_text="}"):
        self.lines.append(
            f"{terminator} {self.choose(live_values[-2:])}, {self.choose(live_values)}"
            f" : {T}, {T}\n{closing_text}"
        )


@st.composite
def tensor_programs(draw):
    """Use `draw` for a module whose `@main(tensor<6xi32>, tensor<6xi32>, i1)` returns two `tensor<6xi32>`."""
    text = ""
    for function_header, callees in (("private @helper", []), ("@main", ["helper"])):
        writer = TensorWriter(lambda elements: draw(st.sampled_from(elements)), callees)
        writer.emit_terminator("return", writer.emit_block(["%a", "%b"], 2 if callees else 1))
        text += (
            f"func.func {function_header}(%a: {T}, %b: {T}, %p: i1) -> ({T}, {T}) {{\n{PROLOGUE}"
            + "\n".join(writer.lines)
            + "\n"
        )
    return text
