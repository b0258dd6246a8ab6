"""Transform ops that bufferize and lower."""

from pyopt.dialects.transform.base import FUNCTIONAL_TYPE, Consumed, ConsumingOp, Produced, TransformOp
from pyopt.ir import OptionalProperty, Property, i32
from pyopt.ir.properties import BOOL, STRING, make_integer_enum_codec

LAYOUT_OPTION = make_integer_enum_codec("InferLayoutMap IdentityLayoutMap FullyDynamicLayoutMap", i32)


class OneShotBufferizeOp(TransformOp, name="transform.bufferization.one_shot_bufferize"):
    """Run One-Shot Bufferize on each target module or function."""

    target = Consumed()
    function_boundary_type_conversion = OptionalProperty(LAYOUT_OPTION)
    allow_return_allocs_from_loops = Property(BOOL, default=False)
    allow_unknown_ops = Property(BOOL, default=False)
    bufferize_function_boundaries = Property(BOOL, default=False)
    dump_alias_sets = Property(BOOL, default=False)
    test_analysis_only = Property(BOOL, default=False)
    print_conflicts = Property(BOOL, default=False)
    check_parallel_regions = Property(BOOL, default=True)
    memcpy_op = Property(STRING, default="memref.copy")
    transformed = Produced()
    format = f"(`layout` `{{` $function_boundary_type_conversion^ `}}`)? $target {FUNCTIONAL_TYPE}"

    def verify(self) -> None:
        if self.memcpy_op not in ("memref.copy", "linalg.copy"):
            raise self.error(
                f"expected 'memcpy_op' to be 'memref.copy' or 'linalg.copy', but got {self.memcpy_op!r}"
            )
        if (self.print_conflicts or self.dump_alias_sets) and not self.test_analysis_only:
            raise self.error(
                "'print_conflicts' and 'dump_alias_sets' require 'test_analysis_only'"
                f", but got print_conflicts={self.print_conflicts} and dump_alias_sets={self.dump_alias_sets}"
            )


class ConvertToLoopsOp(ConsumingOp, name="transform.structured.convert_to_loops"):
    """Lower each structured op to a nest of `scf.for` loops."""

    result = Produced()
