"""The attributes of the llvm dialect that older releases lack. Its ops have no legacy forms."""

from pyopt.releases.legacy_op import register_first_release

register_first_release(
    {
        17: "#llvm.access_group #llvm.alias_scope #llvm.loop_annotation #llvm.tbaa_tag",
        19: "#llvm.framePointerKind #llvm.overflow #llvm.poison #llvm.tailcallkind #llvm.target_features"
        " #llvm.undef #llvm.zero",
        22: "#llvm.address_space #llvm.constant_range #llvm.dereferenceable #llvm.uwtableKind",
    }
)
