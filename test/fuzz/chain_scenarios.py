"""Scenarios for `fuzz.chains`: a payload and earlier steps after which a given step is likely to fire."""

import re
from collections import defaultdict
from functools import cache
from pathlib import Path

import numpy as np
from fuzz.chain_payloads import generate_payload

KERNEL_PATH = Path(__file__).parent / "Inputs" / "chain_kernels.txt"
BUFFERIZE = "one-shot-bufferize"
TILE, TILE_FORALL = "structured.tile_using_for", "structured.tile_using_forall"
SCENARIOS = {
    # By target.
    "affine.": ("", TILE),
    "affine.for": ("", BUFFERIZE, "convert-linalg-to-affine-loops"),
    "affine.min": ("", TILE, TILE),
    "func.call": ("call",),
    "linalg.conv_2d_": ("conv_2d_nhwc_fhwc",),
    "linalg.conv_2d_nhwc_fhwc": ("conv_2d_nhwc_fhwc",),
    "linalg.copy": ("insert_slice", "structured.insert_slice_to_copy", BUFFERIZE),
    "linalg.generic": ("generic",),
    "linalg.matmul": ("matmul",),
    "linalg.pack": ("", "structured.pack"),
    "linalg.softmax": ("softmax",),
    "linalg.unpack": ("", "structured.pack"),
    "memref.": ("", TILE, BUFFERIZE),
    "memref.alloc": ("buffer_loop",),
    "memref.alloca": ("buffer_loop",),
    "memref.realloc": ("buffer_loop",),
    "memref.reshape": ("buffer_loop",),
    "scf.for": ("", TILE),
    "scf.forall": ("", TILE_FORALL),
    "scf.if": ("if",),
    "scf.parallel": ("", BUFFERIZE, "convert-linalg-to-parallel-loops"),
    "tensor.concat": ("concat",),
    "tensor.empty": ("fill",),
    "tensor.insert_slice": ("insert_slice",),
    "tensor.pad": ("pad",),
    "vector.": ("", "structured.vectorize"),
    "vector.multi_reduction": ("matmul", "structured.vectorize"),
    # By step.
    "affine-fold-memref-alias-ops": ("", TILE, BUFFERIZE, "convert-linalg-to-affine-loops"),
    "convert-elementwise-to-linalg": ("elementwise",),
    "convert-tensor-to-linalg": ("pad",),
    "empty-tensor-to-alloc-tensor": ("fill",),
    "expand-strided-metadata": ("", TILE, BUFFERIZE),
    "flatten-memref": ("", BUFFERIZE, "convert-linalg-to-loops"),
    "fold-memref-alias-ops": ("", TILE, BUFFERIZE, "convert-linalg-to-loops"),
    "gpu.map_forall_to_blocks": ("", BUFFERIZE),
    "gpu.map_nested_forall_to_threads": ("", BUFFERIZE),
    "iree_linalg_transform.decompose": ("conv_2d_nhwc_hwcf",),
    "linalg.data_layout_propagation": ("generic", "structured.pack"),
    "lower-vector-multi-reduction": ("matmul", "structured.vectorize"),
    "memref.extract_address_computations": ("buffer_loop",),
    "memref.fold_memref_alias_ops": ("", TILE, BUFFERIZE, "convert-linalg-to-loops"),
    "promote-buffers-to-stack": ("buffer_loop",),
    "simplify-depthwise-conv": ("depthwise_conv_2d_nhwc_hwcm",),
    "structured.convert_to_loops": ("", BUFFERIZE),
    "structured.decompose": ("conv_2d_nhwc_hwcf",),
    "structured.fuse_into_containing_op": ("matmul", TILE_FORALL),
    "structured.pad": ("", TILE),
    "loop.forall_to_parallel": ("", TILE_FORALL, BUFFERIZE),
    "loop.unroll_and_jam": ("", BUFFERIZE, "convert-linalg-to-loops"),
    "scf-forall-to-parallel": ("", TILE_FORALL, BUFFERIZE),
    "linalg.tiling_canonicalization": ("", TILE),
    "iree_linalg_transform.scalarize": ("", TILE),
    "apply_cse": ("", TILE),
    "cse": ("", TILE),
    "structured.hoist_pad": ("matmul", TILE, "structured.pad"),
    "structured.pack_greedily": ("matmul",),
    "structured.promote": ("", TILE, BUFFERIZE),
    "structured.scalarize": ("", TILE),
}
"""The root op of the payload ("" for any) and the earlier steps, by step or by its first target."""

KERNEL_ALIASES = """
!element = $T
!tensor = tensor<$Mx$Nx$T>
!tile = tensor<2x2x$T>
!memref = memref<$Mx$Nx$T>
!laid_out = memref<$Mx$Nx$T, affine_map<(i, j) -> (${j, i|i floordiv 2, j, i mod 2|i * 8 + j + 1})>>
!vector = vector<$Mx$Nx$T>
!square = vector<2x2x$T>
!row = vector<$Nx$T>
!column = vector<$Mx$T>
#identity = affine_map<(i, j) -> (i, j)>
"""
KERNEL_VALUES = {
    **{f"c{value}": f"arith.constant {value} : index" for value in range(3)},
    "cM": "arith.constant $M : index",
    "cN": "arith.constant $N : index",
    "one": "arith.constant $ONE : !element",
    "tile": "tensor.extract_slice %x[0, 0] [2, 2] [1, 1] : !tensor to !tile",
    "u": "vector.transfer_read %x[%c0, %c0], %s : !tensor, !vector",
    "v": "vector.transfer_read %y[%c0, %c0], %s : !tensor, !vector",
    "square": "vector.transfer_read %x[%n, %c0], %s : !tensor, !square",
    "wide": "$TO_FLOAT %square : !square to vector<2x2xf32>",
    "row": "vector.transfer_read %y[%n, %c0], %s : !tensor, !row",
    "column": "vector.transfer_read %x[%c1, %c0], %s : !tensor, !column",
    **{
        buffer: "memref.alloc() : !memref\n"
        f"bufferization.materialize_in_destination %{tensor} in writable %{buffer} : (!tensor, !memref) -> ()"
        for buffer, tensor in ("ax", "by")
    },
}
"""The values that a kernel may use besides the arguments of `@f`. Each uses only earlier ones."""
KERNEL_CALLEE = """
func.func private @add_buffers(%lhs: !memref, %rhs: !memref) -> (!memref, !memref) {
  %sum = memref.alloc() : !memref
  linalg.add ins(%lhs, %rhs : !memref, !memref) outs(%sum : !memref)
  return %sum, %${lhs|rhs|sum} : !memref, !memref }"""
ELEMENT_VARIABLES = [
    {"T": "i32", "S": "i", "ZERO": 0, "ONE": 1, "TO_FLOAT": "arith.sitofp", "FROM_FLOAT": "arith.fptosi"},
    {
        "T": "f32",
        "S": "f",
        "ZERO": 0.0,
        "ONE": 1.0,
        "TO_FLOAT": "arith.bitcast",
        "FROM_FLOAT": "arith.bitcast",
    },
]


def get_short_name(step_name):
    return step_name.removeprefix("transform.").removeprefix("apply_patterns.")


@cache
def read_kernels():
    """Return the kernel templates of `KERNEL_PATH`, as a list for each short step name."""
    kernels = defaultdict(list)
    for section in KERNEL_PATH.read_text().split("\n# ")[1:]:
        names, _, template = section.partition("\n")
        for name in names.split():
            kernels[name].append(template)
    return dict(kernels)


def generate_kernel(rng, template):
    """Return the text of a module whose `@f` runs the kernel `template`, and its inputs.

    `@f` returns the tensor `%r`, or else the vector `%w`, or else the buffer `%b`.
    """
    variables = rng.choice(ELEMENT_VARIABLES) | {"M": rng.randint(2, 4), "N": rng.randint(2, 5)}

    def expand_template(text):
        text = re.sub(r"\$([A-Z_]+)", lambda match: str(variables[match[1]]), text)
        return re.sub(r"\$\{(.*?)\}", lambda match: rng.choice(match[1].split("|")), text)

    body = expand_template(template)
    if re.search(r"%w\b", body):
        body += "%r = vector.transfer_write %w, %y[%c0, %c0] : !vector, !tensor"
    elif "%r =" not in body:
        body += "%r = bufferization.to_tensor %b restrict : !memref to !tensor"
    for name, definition in reversed(KERNEL_VALUES.items()):
        if re.search(rf"%{name}\b", body):
            body = f"%{name} = {definition}\n{body}"
    text = f"""{KERNEL_ALIASES}
      func.func @f(%is_true: i1, %x: !tensor, %y: !tensor, %s: !element, %n: index) -> !tensor {{
        {body}
        return %r : !tensor }}{KERNEL_CALLEE * ("func.call" in body)}"""
    shape, dtype = (variables["M"], variables["N"]), "int32" if variables["S"] == "i" else "float32"
    x, y = (np.array(rng.choices([-3, -2, -1, 1, 2, 3], k=shape[0] * shape[1]), dtype) for _ in "xy")
    scalars = np.array(rng.choice([-4, 5]), dtype), np.array(rng.randint(0, 1))
    return expand_template(text), [np.array(True), x.reshape(shape), y.reshape(shape), *scalars]


def draw_scenario(rng, step):
    """Return the text and the inputs of a payload for `step`, and the short names of the steps before it."""
    name = get_short_name(step.name)
    if (templates := read_kernels().get(name)) and rng.random() < 0.8:
        return *generate_kernel(rng, rng.choice(templates)), []
    root_name, *setup_names = SCENARIOS.get(name) or SCENARIOS.get(step.target[0], ("",))
    return *generate_payload(rng, root_name), setup_names
