"""The first releases of the transform ops on memrefs."""

from pyopt.releases.legacy_op import register_first_release

register_first_release(
    {
        19: """transform.memref.alloca_to_global transform.memref.erase_dead_alloc_and_stores
            transform.memref.make_loop_independent transform.apply_patterns.memref.alloc_to_alloca
            transform.apply_patterns.memref.expand_ops transform.apply_patterns.memref.expand_strided_metadata
            transform.apply_patterns.memref.extract_address_computations
            transform.apply_patterns.memref.fold_memref_alias_ops
            transform.apply_patterns.memref.resolve_ranked_shaped_type_result_dims"""
    }
)
