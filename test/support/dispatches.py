"""Test programs and pipelines for dispatch formation and distribution."""

FORM_DISPATCHES = "iree-flow-dispatch-linalg-on-tensors-pass"
CLEANUP = "canonicalize,cse"


def format_distribution_pass(sizes):
    return f"iree-codegen-tile-and-distribute-to-workgroups{{tile-sizes={','.join(map(str, sizes))}}}"


def build_elementwise_op(result, rank, tensor_type, inputs, init, body, reads=None):
    """Return a `linalg.generic` with block arguments `%x0`, `%x1`, ..., `%o` that yields `body`."""
    dims = ", ".join(f"d{dim_index}" for dim_index in range(rank))
    indexing_maps = ", ".join(
        f"affine_map<({dims}) -> ({subscripts})>" for subscripts in [*(reads or [dims] * len(inputs)), dims]
    )
    arguments = "".join(f"%x{dim_index}: f32, " for dim_index in range(len(inputs)))
    iterators = ", ".join(['"parallel"'] * rank)
    return f"""{result} = linalg.generic {{indexing_maps = [{indexing_maps}], iterator_types = [{iterators}]}}
        ins({", ".join(inputs)} : {", ".join([tensor_type] * len(inputs))}) outs({init} : {tensor_type}) {{
      ^bb0({arguments}%o: f32):
        %v = {body} : f32
        linalg.yield %v : f32
      }} -> {tensor_type}
    """


ROOTS = {
    "convolution": (
        4,
        "tensor<Nx5x4x3xf32>",
        "tensor<Nx7x6x2xf32>, tensor<3x3x2x3xf32>",
        "linalg.conv_2d_nhwc_hwcf {OPERANDS}",
    ),
    "pooling": (
        4,
        "tensor<Nx3x3x2xf32>",
        "tensor<Nx6x6x2xf32>, tensor<2x2xf32>",
        "linalg.pooling_nhwc_sum {strides = dense<2> : tensor<2xi64>} {OPERANDS}",
    ),
    "reduction": (
        2,
        "tensor<Nx5xf32>",
        "tensor<Nx3xf32>, tensor<3x5xf32>",
        """linalg.generic {indexing_maps = [affine_map<(i, j, k) -> (i, k)>, affine_map<(i, j, k) -> (k, j)>,
             affine_map<(i, j, k) -> (i, j)>], iterator_types = ["parallel", "parallel", "reduction"]}
           {OPERANDS} {
           ^bb0(%x: f32, %y: f32, %sum: f32):
             %product = arith.mulf %x, %y : f32
             %next = arith.addf %sum, %product : f32
             linalg.yield %next : f32
           }""",
    ),
}


def build_fusable_program(root, root_init="%zeros", output="%empty", dynamic=False):
    """Return a function that runs `ROOTS[root]` on `root_init`, adds `%c`, and squares into `output`."""
    rank, tensor_type, input_types, text = ROOTS[root]
    tensor_type, input_types = [
        type_text.replace("N", "?" if dynamic else "3") for type_text in (tensor_type, input_types)
    ]
    a, b = input_types.split(", ")
    operands = f"ins(%a, %b : {input_types}) outs({root_init} : {tensor_type})"
    return f"""func.func @f(%a: {a}, %b: {b}, %c: {tensor_type}, %d: {tensor_type}) -> {tensor_type} {{
      %zero = arith.constant 0.0 : f32
      %c0 = arith.constant 0 : index
      %n = tensor.dim %a, %c0 : {a}
      %empty = tensor.empty({"%n" * dynamic}) : {tensor_type}
      %zeros = linalg.fill ins(%zero : f32) outs(%empty : {tensor_type}) -> {tensor_type}
      %root = {text.replace("{OPERANDS}", operands)} -> {tensor_type}
      {build_elementwise_op("%added", rank, tensor_type, ["%root", "%c"], "%empty", "arith.addf %x0, %x1")}
      {build_elementwise_op("%squared", rank, tensor_type, ["%added"], output, "arith.mulf %x0, %x0")}
      return %squared : {tensor_type}
    }}"""


SQUARE = "tensor<5x5xf32>"
TRANSPOSE_INTO_ITSELF = f"""func.func @f(%a: {SQUARE}) -> {SQUARE} {{
  {build_elementwise_op("%r", 2, SQUARE, ["%a"], "%a", "arith.subf %x0, %o", reads=["d1, d0"])}
  return %r : {SQUARE}
}}"""

SLICES = """func.func @f(%a: tensor<9x8xf32>, %b: tensor<3x7x9xf32>) -> (tensor<3x7x9xf32>, tensor<3xf32>) {
  %part = tensor.extract_slice %a[1, 2] [3, 3] [3, 2] : tensor<9x8xf32> to tensor<3x3xf32>
  %r = tensor.insert_slice %part into %b[1, 1, 2] [1, 3, 3] [1, 2, 3] : tensor<3x3xf32> into tensor<3x7x9xf32>
  %row = tensor.extract_slice %a[4, 1] [1, 3] [1, 3] : tensor<9x8xf32> to tensor<3xf32>
  return %r, %row : tensor<3x7x9xf32>, tensor<3xf32>
}"""

PADDED = """func.func @f(%a: tensor<1x5x5x2xf32>, %b: tensor<3x3x2x3xf32>, %c: tensor<1x5x5x3xf32>)
    -> tensor<1x5x5x3xf32> {
  %one = arith.constant 1.0 : f32
  %padded = tensor.pad %a low[0, 1, 1, 0] high[0, 1, 1, 0] {
  ^bb0(%n: index, %h: index, %w: index, %k: index):
    tensor.yield %one : f32
  } : tensor<1x5x5x2xf32> to tensor<1x7x7x2xf32>
  %r = linalg.conv_2d_nhwc_hwcf ins(%padded, %b : tensor<1x7x7x2xf32>, tensor<3x3x2x3xf32>)
      outs(%c : tensor<1x5x5x3xf32>) -> tensor<1x5x5x3xf32>
  return %r : tensor<1x5x5x3xf32>
}"""

OTHER_LINALG = """func.func @f(%a: tensor<6x8xf32>) -> tensor<6x8xf32> {
  %e = tensor.empty() : tensor<6x8xf32>
  %s = linalg.softmax dimension(1) ins(%a : tensor<6x8xf32>) outs(%e : tensor<6x8xf32>) -> tensor<6x8xf32>
  %tiles = tensor.empty() : tensor<3x2x2x4xf32>
  %p = linalg.pack %s inner_dims_pos = [0, 1] inner_tiles = [2, 4] into %tiles
      : tensor<6x8xf32> -> tensor<3x2x2x4xf32>
  %u = linalg.unpack %p inner_dims_pos = [0, 1] inner_tiles = [2, 4] into %e
      : tensor<3x2x2x4xf32> -> tensor<6x8xf32>
  return %u : tensor<6x8xf32>
}"""
