"""Where the property layout of an op in MLIR differs from what its declaration in pyopt implies.

Each table maps space-separated op names to space-separated property keys.
"""

from collections.abc import Mapping

_ALIAS_KEYS = "access_groups alias_scopes noalias_scopes tbaa"
_ARGUMENT_KEYS = "arg_attrs res_attrs"

OPTIONAL_KEYS = {
    "linalg.elementwise": "indexing_maps",
    "llvm.sdiv llvm.udiv llvm.lshr llvm.ashr": "isExact",
    "llvm.or": "isDisjoint",
    "llvm.zext llvm.uitofp": "nonNeg",
    "llvm.inttoptr": "dereferenceable",
    "llvm.alloca": "inalloca",
    "llvm.load": "dereferenceable invariant",
    "llvm.load llvm.store": f"{_ALIAS_KEYS} invariantGroup syncscope volatile_",
    "llvm.atomicrmw llvm.cmpxchg": _ALIAS_KEYS,
    "llvm.switch": "branch_weights",
    "llvm.invoke": f"{_ARGUMENT_KEYS} op_bundle_tags",
    "llvm.call_intrinsic": f"{_ARGUMENT_KEYS} op_bundle_tags",
    "llvm.intr.assume": "op_bundle_tags",
    "llvm.intr.memcpy llvm.intr.memmove llvm.intr.memset": f"{_ALIAS_KEYS} {_ARGUMENT_KEYS}",
    "llvm.intr.masked.load": "nontemporal",
    "llvm.intr.masked.expandload llvm.intr.masked.compressstore": _ARGUMENT_KEYS,
    "llvm.func": """alignment always_inline arm_in_za arm_inout_za arm_locally_streaming arm_new_za arm_out_za
        arm_preserves_za arm_streaming arm_streaming_compatible comdat convergent denormal_fp_math
        denormal_fp_math_f32 dso_local fp_contract frame_pointer function_entry_count garbageCollector
        inline_hint instrument_function_entry instrument_function_exit intel_reqd_sub_group_size
        memory_effects no_infs_fp_math no_inline no_nans_fp_math no_signed_zeros_fp_math no_unwind
        optimize_none passthrough personality prefer_vector_width reciprocal_estimates reqd_work_group_size
        section target_cpu target_features tune_cpu unnamed_addr uwtable_kind vec_type_hint visibility_
        vscale_range will_return work_group_size_hint""",
    "llvm.call": f"""{_ALIAS_KEYS} {_ARGUMENT_KEYS} TailCallKind always_inline convergent fastmathFlags
        inline_hint memory_effects no_inline no_unwind op_bundle_tags will_return""",
    "llvm.mlir.global": """comdat dbg_exprs dso_local externally_initialized section target_specific_attrs
        thread_local_ unnamed_addr visibility_""",
    "omp.parallel omp.wsloop": """private_needs_barrier private_syms reduction_byref reduction_mod
        reduction_syms""",
    "omp.parallel": "proc_bind_kind",
    "omp.wsloop": "linear_var_types nowait order order_mod ordered schedule_kind schedule_mod schedule_simd",
    "omp.loop_nest": "loop_inclusive tile_sizes",
    "omp.declare_reduction": "byref_element_type",
    "llvm.br llvm.cond_br": "loop_annotation",
}
"""Optional attributes that pyopt's op lacks or requires."""

REQUIRED_KEYS = {
    "llvm.intr.abs": "is_int_min_poison",
    "llvm.call llvm.call_intrinsic llvm.intr.assume llvm.invoke": "op_bundle_sizes",
}
"""Required attributes that have a default in pyopt."""

BOOLEAN_KEYS = {"affine.linearize_index": "disjoint"}
"""Flags that are stored as one byte."""

ENUM_KEYS = {
    "llvm.add llvm.sub llvm.mul llvm.shl llvm.trunc": "overflowFlags",
    "llvm.getelementptr": "noWrapFlags",
}
"""Enums that are stored as an integer."""

_CHANGES_IN_22 = {
    "transform.structured.pad": "-hoist_paddings",
    "shard.sharding": "-partial_axes -partial_type",
    "gpu.func": "-sym_name -sym_visibility",
}

_CHANGES_IN_19 = {
    "func.func": "-no_inline",
    "gpu.func": "-sym_name -sym_visibility",
    "transform.include": "-arg_attrs -res_attrs",
    "transform.structured.fuse": "-apply_cleanup -use_forall",
    "vector.transfer_read vector.transfer_write": "in_bounds",
    "llvm.intr.memcpy llvm.intr.memmove llvm.intr.memset llvm.call": "-arg_attrs -res_attrs",
    "llvm.intr.masked.expandload llvm.intr.masked.compressstore": "-arg_attrs -res_attrs",
    "llvm.sdiv llvm.udiv llvm.lshr llvm.ashr": "-isExact",
    "llvm.or": "-isDisjoint",
    "llvm.trunc": "-overflowFlags",
    "llvm.zext llvm.uitofp": "-nonNeg",
    "llvm.inttoptr llvm.load": "-dereferenceable",
    "llvm.load llvm.store": "-invariantGroup",
    "llvm.intr.masked.load": "-nontemporal",
    "llvm.inline_asm": "-tail_call_kind",
    "llvm.mlir.global": "dbg_expr? -dbg_exprs -externally_initialized -target_specific_attrs",
    "llvm.func": """approx_func_fp_math? memory? unsafe_fp_math? -inline_hint -instrument_function_entry
        -instrument_function_exit -intel_reqd_sub_group_size -memory_effects -prefer_vector_width
        -reciprocal_estimates -reqd_work_group_size -uwtable_kind -vec_type_hint -work_group_size_hint""",
}

_CHANGES_IN_24 = {
    "arith.addf arith.subf arith.mulf arith.divf math.fma": "roundingmode?",
    "arith.extui arith.uitofp arith.index_castui": "nonNeg?",
    "memref.load": "invariant?",
    "vector.contract": "fastmath?",
}

RELEASE_CHANGES = [
    (range(20), _CHANGES_IN_19),
    (range(20, 100), _CHANGES_IN_22),
    (range(23, 100), _CHANGES_IN_24),
]
"""The differences in a range of releases: `key` is required, `key?` is optional, and `-key` is absent."""

SEMANTIC_KEYS = ("roundingmode",)
"""Attributes that change results, so an op that does not declare one cannot keep it as discardable."""

UPSTREAM_DIALECTS = frozenset(
    """acc affine amdgpu amx arith arm_neon arm_sme arm_sve async bufferization builtin cf complex dlti
    emitc func gpu index irdl linalg llvm math memref ml_program mpi nvgpu nvvm omp pdl pdl_interp ptr
    quant rocdl scf shape shard smt sparse_tensor spirv tensor tosa transform ub vector wasmssa
    x86vector xegpu xevm""".split()  # noqa: SIM905
)
"""The dialects of mlir-opt. It decodes the properties of their ops by layout, never as one attribute."""


def get_keys(key_table: Mapping[str, str], op_name: str) -> list[str]:
    """Return the keys that `key_table` lists for the op `op_name`."""
    return [key for names, keys in key_table.items() if op_name in names.split() for key in keys.split()]
