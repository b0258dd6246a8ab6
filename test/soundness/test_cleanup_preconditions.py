"""Inputs on which a fold or a cleanup pass must check a precondition to keep the IR valid and its values."""

import numpy as np
import pytest
from support.values import assert_preserves_values, run_text

import pyopt

MIN_INDEX = -(2**63)


def build_function(arguments, body, result_types=""):
    return f"func.func @f({arguments}) -> ({result_types}) {{\n{body}\n}}"


def apply_pipeline(text, pipeline="canonicalize"):
    module = pyopt.parse(text)
    pyopt.run_pipeline(module, pipeline)
    return str(module)


@pytest.mark.parametrize(
    ("definition", "expected_op"),
    [
        ("arith.shli %a, %n : i32", "arith.select"),
        ("arith.addi %a, %n overflow<nsw> : i32", "arith.select"),
        ("arith.divsi %a, %n exact : i32", "arith.select"),
        ("arith.fptosi %x : f32 to i32", "arith.select"),
        ("memref.load %m[] : memref<i32>", "arith.select"),
        ("arith.addi %a, %n : i32", "arith.andi"),
    ],
)
def test_nested_ifs_do_not_branch_on_unreached_poison(definition, expected_op):
    body = f"""
      %c32 = arith.constant 32 : i32
      %outer = arith.cmpi ult, %n, %c32 : i32
      %value = {definition}
      %inner = arith.cmpi sgt, %value, %a : i32
      scf.if %outer {{ scf.if %inner {{ memref.store %a, %m[] : memref<i32> }} }}
      return"""
    text = build_function("%a: i32, %n: i32, %x: f32, %m: memref<i32>", body)
    output = str(assert_preserves_values(text, "canonicalize"))
    assert output.count("scf.if") == 1
    assert expected_op in output


@pytest.mark.parametrize("basis", ["(10, 4, 8)", "(4, 8)"])
def test_linearize_does_not_bound_delinearize_without_disjoint(basis):
    body = f"""
      %r:3 = affine.delinearize_index %x into {basis} : index, index, index
      %merged = affine.linearize_index [%r#0, %r#1] by (1, 4) : index
      return %merged, %r#0 : index, index"""
    assert run_text(apply_pipeline(build_function("%x: index", body, "index, index")), 100) == [12, 3]


def test_disjoint_linearize_does_not_bound_delinearize_with_other_users():
    body = """
      %r:3 = affine.delinearize_index %x into (4, 8) : index, index, index
      %result = scf.if %c -> index {
        %merged = affine.linearize_index disjoint [%x, %r#0, %r#1] by (1000, 1, 4) : index
        scf.yield %merged : index
      } else {
        scf.yield %r#0 : index
      }
      return %result : index"""
    assert run_text(apply_pipeline(build_function("%x: index, %c: i1", body, "index")), 100, False) == [3]


def test_disjoint_linearize_bounds_delinearize_without_other_users():
    body = """
      %r:3 = affine.delinearize_index %x into (3, 5) : index, index, index
      %merged = affine.linearize_index disjoint [%y, %r#0, %r#1] by (9, 2, 3) : index
      return %merged : index"""
    text = build_function("%x: index, %y: index", body, "index")
    assert "into (6, 5)" in str(assert_preserves_values(text, "canonicalize"))


def test_linearize_basis_uses_result_of_merged_delinearize():
    body = """
      %r:3 = affine.delinearize_index %x into (5, 4, 8) : index, index, index
      %merged = affine.linearize_index [%r#0, %r#1, %x] by (5, 4, %r#2) : index
      return %merged : index"""
    assert run_text(apply_pipeline(build_function("%x: index", body, "index")), 100) == [148]


LOOP_TO_BOUND = "affine.for %i = 0 to %bound { affine.store %i, %m[0] : memref<8xindex> }"
AFFINE_SYMBOL_CASES = {
    "adjacent_ifs": (
        "canonicalize",
        f"""%size = scf.if %c -> index {{
              %loaded = memref.load %m[%c0] : memref<8xindex>
              scf.yield %loaded : index
            }} else {{ scf.yield %x : index }}
            scf.if %c {{
              %bound = arith.addi %size, %y : index
              {LOOP_TO_BOUND}
            }}""",
    ),
    "dim_of_reshape": (
        "canonicalize",
        f"""%source = tensor.empty() : tensor<4xf32>
            %shape = arith.constant dense<[1, 4]> : tensor<2xindex>
            %other_shape = arith.constant dense<2> : tensor<2xindex>
            %sizes = arith.select %c, %shape, %other_shape : tensor<2xindex>
            %matrix = tensor.reshape %source(%sizes) : (tensor<4xf32>, tensor<2xindex>) -> tensor<?x?xf32>
            affine.for %j = 0 to 2 {{
              %bound = tensor.dim %matrix, %c0 : tensor<?x?xf32>
              {LOOP_TO_BOUND}
            }}""",
    ),
    "if_on_while_condition": (
        "canonicalize",
        f"""%c1 = arith.constant 1 : index
            %count = scf.while (%k = %c0) : (index) -> index {{
              %bound = arith.addi %x, %y : index
              %is_less = arith.cmpi slt, %k, %x : index
              scf.if %is_less {{ {LOOP_TO_BOUND} }}
              scf.condition(%is_less) %k : index
            }} do {{
            ^bb0(%k: index):
              %next = arith.addi %k, %c1 : index
              scf.yield %next : index
            }}""",
    ),
    "linearize_by_induction_variables": (
        "canonicalize",
        """affine.for %j = 1 to 3 {
             affine.for %k = 1 to 3 {
               %r:3 = affine.delinearize_index %x into (%j, %k) : index, index, index
               %merged = affine.linearize_index [%j, %r#1, %r#2] by (%j, %k) : index
               affine.store %r#0, %m[%merged mod 8] : memref<8xindex>
             }
           }""",
    ),
    "identical_blocks": (
        "canonicalize{region-simplify=aggressive}",
        """affine.for %i = 0 to 2 {
             scf.execute_region {
               cf.cond_br %c, ^first, ^second
             ^first:
               affine.store %i, %m[symbol(%x)] : memref<8xindex>
               scf.yield
             ^second:
               affine.store %i, %m[symbol(%y)] : memref<8xindex>
               scf.yield
             }
           }""",
    ),
    "sunk_source_of_dim": (
        "control-flow-sink",
        f"""%view = memref.cast %m : memref<8xindex> to memref<?xindex>
            scf.if %c {{
              %bound = memref.dim %view, %c0 : memref<?xindex>
              {LOOP_TO_BOUND}
            }}""",
    ),
}


@pytest.mark.parametrize("name", AFFINE_SYMBOL_CASES)
def test_affine_symbols_stay_valid(name):
    pipeline, body = AFFINE_SYMBOL_CASES[name]
    arguments = "%c: i1, %m: memref<8xindex>, %x: index, %y: index"
    assert_preserves_values(
        build_function(arguments, f"%c0 = arith.constant 0 : index\n{body}\nreturn"), pipeline
    )


def test_sink_keeps_linalg_index_in_structured_op():
    body = """
      %result = linalg.generic {indexing_maps = [affine_map<(i) -> (i)>], iterator_types = ["parallel"]}
          outs(%t : tensor<4xindex>) {
      ^bb0(%old: index):
        %i = linalg.index 0 : index
        %new = scf.if %c -> index { scf.yield %i : index } else { scf.yield %old : index }
        linalg.yield %new : index
      } -> tensor<4xindex>
      return %result : tensor<4xindex>"""
    text = build_function("%t: tensor<4xindex>, %c: i1", body, "tensor<4xindex>")
    assert_preserves_values(text, "control-flow-sink")


def test_inline_keeps_callee_that_takes_its_own_address():
    output = apply_pipeline(
        """func.func private @register(() -> ())
        func.func private @callback() {
          %address = func.constant @callback : () -> ()
          call @register(%address) : (() -> ()) -> ()
          return
        }
        func.func @main() {
          call @callback() : () -> ()
          return
        }""",
        "inline",
    )
    assert "func.func private @callback" in output
    assert output.count("call @register") == 2


def test_parallel_loop_whose_step_folds_to_zero_is_erased():
    body = """
      %zero = arith.subi %n, %n : index
      scf.if %c {
        scf.parallel (%i) = (%zero) to (%n) step (%zero) { memref.store %i, %m[%i] : memref<8xindex> }
      }
      return"""
    assert "scf.parallel" not in apply_pipeline(
        build_function("%m: memref<8xindex>, %n: index, %c: i1", body)
    )


@pytest.mark.parametrize(
    "op",
    [
        "scf.forall (%i) = (%n) to (%min) step (1) { memref.store %i, %m[%i] : memref<8xindex> }",
        """%padded = tensor.pad %t low[%min, %one] high[%n, 0] {
           ^bb0(%i: index, %j: index):
             tensor.yield %n : index
           } : tensor<4x4xindex> to tensor<?x?xindex>
           %element = tensor.extract %padded[%n, %n] : tensor<?x?xindex>
           memref.store %element, %m[%n] : memref<8xindex>""",
    ],
)
def test_dynamic_sentinel_stays_an_operand(op):
    body = f"%min = arith.constant {MIN_INDEX} : index\n%one = arith.constant 1 : index\n{op}\nreturn"
    text = build_function("%m: memref<8xindex>, %t: tensor<4x4xindex>, %n: index", body)
    assert f"arith.constant {MIN_INDEX}" in apply_pipeline(text)


def test_all_true_masked_accesses_of_higher_rank_than_memref():
    body = """
      %mask = arith.constant dense<true> : vector<1x4xi1>
      %loaded = vector.maskedload %m[%i], %mask, %v
          : memref<32xf32>, vector<1x4xi1>, vector<1x4xf32> into vector<1x4xf32>
      vector.maskedstore %m[%i], %mask, %v : memref<32xf32>, vector<1x4xi1>, vector<1x4xf32>
      return %loaded : vector<1x4xf32>"""
    text = build_function("%m: memref<32xf32>, %i: index, %v: vector<1x4xf32>", body, "vector<1x4xf32>")
    assert_preserves_values(text, "canonicalize")


def test_load_of_unsigned_constant_global():
    body = """
      %buffer = memref.get_global @table : memref<2xui8>
      %element = affine.load %buffer[1] : memref<2xui8>
      return %element : ui8"""
    text = (
        build_function("", body, "ui8") + "\nmemref.global constant @table : memref<2xui8> = dense<[1, 99]>"
    )
    assert run_text(apply_pipeline(text)) == [99]


@pytest.mark.parametrize(
    "reduction",
    [
        "vector.reduction <add>, %v, %acc : vector<1xui32> into ui32",
        "vector.multi_reduction <add>, %v, %acc [0] : vector<1xui32> to ui32",
    ],
)
def test_unit_reduction_of_unsigned_integers(reduction):
    text = build_function("%v: vector<1xui32>, %acc: ui32", f"%sum = {reduction}\nreturn %sum : ui32", "ui32")
    assert_preserves_values(text, "canonicalize")


def test_alloca_scope_with_llvm_alloca_stays_in_loop():
    body = """
      affine.for %i = 0 to 100 {
        memref.alloca_scope {
          %slot = llvm.alloca %n x i32 : (i32) -> !llvm.ptr
          llvm.store %slot, %output : !llvm.ptr, !llvm.ptr
        }
      }
      return"""
    assert "memref.alloca_scope" in apply_pipeline(build_function("%n: i32, %output: !llvm.ptr", body))


UNPACK = """%source = linalg.unpack %packed inner_dims_pos = [0] inner_tiles = [8] into %t
                : tensor<2x8xf32> -> tensor<?xf32>"""
SLICE = "%result = tensor.extract_slice %source[0] [15] [1] : tensor<?xf32> to tensor<15xf32>"
CAST = "%result = tensor.cast %source : tensor<?xf32> to tensor<15xf32>"
SIZE_DEPENDENT_CASES = {
    "pad": (
        """%source = tensor.pad %t low[0] high[1] {
           ^bb0(%i: index):
             tensor.yield %zero : f32
           } : tensor<?xf32> to tensor<?xf32>""",
        CAST,
    ),
    "structured_op": (
        "%source = linalg.exp ins(%t : tensor<?xf32>) outs(%t : tensor<?xf32>) -> tensor<?xf32>",
        CAST,
    ),
    "unpack": (UNPACK, SLICE),
}
"""A producer of `%source` from `%t`, and a consumer that is invalid if `%t` has 9 elements."""


def build_size_dependent_function(producer, guarded_consumer):
    body = f"""
      %zero = arith.constant 0.0 : f32
      {producer}
      {guarded_consumer}
      return %result : tensor<15xf32>"""
    return build_function("%t: tensor<?xf32>, %packed: tensor<2x8xf32>, %fits: i1", body, "tensor<15xf32>")


@pytest.mark.parametrize("name", SIZE_DEPENDENT_CASES)
def test_static_size_does_not_move_above_assertion(name):
    producer, consumer = SIZE_DEPENDENT_CASES[name]
    text = build_size_dependent_function(producer, f'cf.assert %fits, "size mismatch"\n{consumer}')
    with pytest.raises(pyopt.PyoptError, match="size mismatch"):
        run_text(apply_pipeline(text), np.ones(9, np.float32), np.ones((2, 8), np.float32), False)


@pytest.mark.parametrize("name", SIZE_DEPENDENT_CASES)
def test_static_size_does_not_move_out_of_branch(name):
    producer, consumer = SIZE_DEPENDENT_CASES[name]
    branch = f"""
      %result = scf.if %fits -> tensor<15xf32> {{
        {consumer.replace("%result", "%refined")}
        scf.yield %refined : tensor<15xf32>
      }} else {{
        %zeros = tensor.splat %zero : tensor<15xf32>
        scf.yield %zeros : tensor<15xf32>
      }}"""
    output = apply_pipeline(build_size_dependent_function(producer, branch))
    assert run_text(output, np.ones(9, np.float32), np.ones((2, 8), np.float32), False) == [[0.0] * 15]


@pytest.mark.parametrize("name", SIZE_DEPENDENT_CASES)
def test_unconditional_static_size_moves_into_producer(name):
    output = apply_pipeline(build_size_dependent_function(*SIZE_DEPENDENT_CASES[name]))
    returned_op = next(iter(pyopt.parse(output).body.entry.ops)).body.entry.terminator.operands[0].op
    assert returned_op.name not in ("tensor.cast", "tensor.extract_slice")


def test_dim_of_reshape_is_not_loaded_before_assertion():
    body = """
      %reshaped = memref.reshape %m(%shape) : (memref<4xf32>, memref<1xindex>) -> memref<?xf32>
      cf.assert %is_valid, "invalid dimension"
      %size = memref.dim %reshaped, %dim : memref<?xf32>
      return %size : index"""
    arguments = "%m: memref<4xf32>, %shape: memref<1xindex>, %dim: index, %is_valid: i1"
    output = apply_pipeline(build_function(arguments, body, "index"))
    with pytest.raises(pyopt.PyoptError, match="invalid dimension"):
        run_text(output, np.ones(4, np.float32), np.array([4]), 7, False)


def test_dynamic_splat_collapses_to_rank_0():
    body = """
      %splat = tensor.splat %x[%size] : tensor<?xf32>
      %scalar = tensor.collapse_shape %splat [] : tensor<?xf32> into tensor<f32>
      return %scalar : tensor<f32>"""
    assert run_text(apply_pipeline(build_function("%x: f32, %size: index", body, "tensor<f32>")), 2.0, 1) == [
        2
    ]


def test_slice_of_insertion_with_zero_stride():
    body = """
      %updated = tensor.insert_slice %pair into %t[1] [2] [0] : tensor<2xf32> into tensor<4xf32>
      %slice = tensor.extract_slice %updated[1] [2] [0] : tensor<4xf32> to tensor<2xf32>
      return %slice : tensor<2xf32>"""
    text = build_function("%pair: tensor<2xf32>, %t: tensor<4xf32>", body, "tensor<2xf32>")
    assert_preserves_values(text, "canonicalize")


SPARSE_TENSOR = "tensor<4xf32, #sparse_tensor.encoding<{map = (d0) -> (d0 : compressed)}>>"


@pytest.mark.parametrize(
    ("input_type", "init_type", "is_erased"),
    [
        (SPARSE_TENSOR, "tensor<4xf32>", False),
        ("tensor<4xf32>", SPARSE_TENSOR, False),
        (SPARSE_TENSOR, SPARSE_TENSOR, True),
    ],
)
def test_copy_between_storage_formats_is_not_a_cast(input_type, init_type, is_erased):
    body = f"""
      %copy = linalg.generic {{indexing_maps = [affine_map<(i) -> (i)>, affine_map<(i) -> (i)>],
                              iterator_types = ["parallel"]}}
          ins(%input : {input_type}) outs(%init : {init_type}) {{
      ^bb0(%element: f32, %unused: f32):
        linalg.yield %element : f32
      }} -> {init_type}
      return %copy : {init_type}"""
    output = apply_pipeline(build_function(f"%input: {input_type}, %init: {init_type}", body, init_type))
    assert ("linalg.generic" not in output) == is_erased


@pytest.mark.parametrize(
    "loop",
    [
        "scf.parallel (%i, %j) = (%c0, %c0) to (%c1, %n) step (%c1, %c1) { STORE } {mapping = [X, Y]}",
        """scf.parallel (%i) = (%c0) to (%n) step (%c1) {
             scf.parallel (%j) = (%c0) to (%n) step (%c1) { STORE } {mapping = [Y]}
           } {mapping = [X]}""",
    ],
)
def test_parallel_loop_whose_rank_changes_drops_its_mapping(loop):
    loop = loop.replace("STORE", "memref.store %n, %m[%i, %j] : memref<?x?xindex>")
    loop = loop.replace("X", "#gpu.block<x>").replace("Y", "#gpu.block<y>")
    body = f"%c0 = arith.constant 0 : index\n%c1 = arith.constant 1 : index\n{loop}\nreturn"
    output = apply_pipeline(build_function("%m: memref<?x?xindex>, %n: index", body))
    assert output.count("scf.parallel") == 1
    assert "mapping" not in output


def build_consecutive_accesses(memref_type, indices, mask="%lanes", attributes=""):
    """Return a function that gathers and scatters 4 consecutive elements at `indices`."""
    operand_types = f"{memref_type}, vector<4xindex>, vector<4xi1>, vector<4xf32>"
    body = f"""
      %c0 = arith.constant 0 : index
      %c2 = arith.constant 2 : index
      %all_lanes = arith.constant dense<true> : vector<4xi1>
      %step = vector.step : vector<4xindex>
      %loaded = vector.gather %m[{indices}] [%step], {mask}, %v {attributes}
          : {operand_types} into vector<4xf32>
      vector.scatter %m[{indices}] [%step], {mask}, %v {attributes} : {operand_types}
      return %loaded : vector<4xf32>"""
    return build_function(
        f"%m: {memref_type}, %lanes: vector<4xi1>, %v: vector<4xf32>", body, "vector<4xf32>"
    )


@pytest.mark.parametrize(("row_length", "is_converted"), [(5, False), (6, True)])
def test_consecutive_gather_and_scatter_may_span_two_rows(row_length, is_converted):
    text = build_consecutive_accesses(f"memref<2x{row_length}xf32>", "%c0, %c2")
    output = str(assert_preserves_values(text, "canonicalize"))
    assert ("vector.maskedload" in output) == ("vector.maskedstore" in output) == is_converted


@pytest.mark.parametrize("mask", ["%lanes", "%all_lanes"])
@pytest.mark.parametrize(("alignment", "expected_count"), [(1, 2), (8, 2), (16, 0)])
def test_simplified_access_keeps_reduced_alignment(mask, alignment, expected_count):
    output = apply_pipeline(
        build_consecutive_accesses("memref<8xf32>", "%c0", mask, f"{{alignment = {alignment}}}")
    )
    assert "vector.gather" not in output and "vector.scatter" not in output
    assert output.count(f"alignment = {alignment}") == expected_count


@pytest.mark.parametrize(("inner_minimum", "outer_minimum"), [("0.0", "-0.0"), ("-0.0", "0.0")])
def test_merged_clamps_keep_the_sign_of_zero(inner_minimum, outer_minimum):
    signature = "(tensor<1xf32>) -> tensor<1xf32>"
    body = f"""
      %inner = tosa.clamp %x {{min_val = {inner_minimum} : f32, max_val = 6.0 : f32}} : {signature}
      %outer = tosa.clamp %inner {{min_val = {outer_minimum} : f32, max_val = 6.0 : f32}} : {signature}
      return %outer : tensor<1xf32>"""
    output = apply_pipeline(build_function("%x: tensor<1xf32>", body, "tensor<1xf32>"))
    assert output.count("tosa.clamp") == 1
    assert not np.signbit(run_text(output, np.float32([-1]))).any()
